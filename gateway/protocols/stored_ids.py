"""Containers, approval requests and generated files, which a provider keeps under an id.

Where `clients` share one key, the provider cannot tell whose they are, so the gateway must.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from gateway.core.shapes import at
from gateway.outbound.members import string_at
from gateway.text.exact_json import Json

_MUST_OWN = {
    "code_interpreter": "container",
    "container_reference": "container_id",
    "mcp_approval_response": "approval_request_id",
}
"""By an object's type: only a reply makes these."""
_MAY_BE_UPLOADED = frozenset(
    """file_id file_ids fileUri file_uri container_id approval_request_id previous_message_id
    comparison_response_id continuation_id vector_store_ids cachedContent cached_content""".split()
)
_GEMINI_NAME = re.compile(r"\b(?:files|cachedContents)/[\w-]+").search
"""It may be given as a URL, or under a project."""
_MADE = {"mcp_approval_request": "id"} | dict.fromkeys(
    "container_file_citation file_path code_execution_output bash_code_execution_output".split(),
    "file_id",
)
_WRITTEN_BY_PROVIDER = """response output item part annotation annotations content content_block
    environment choices message delta candidates parts""".split()
"""Arguments and echoes are not among them, or a client could claim any id through the model."""

may_make_ids = re.compile(
    rb'"container_id"|"file_?(?:id|Uri)"|"mcp_approval_request"|"audio"'
).search


def named_in(body: Json) -> tuple[set[str], set[str]]:
    """The ids that must be the caller's, and those that must only be no other caller's."""
    own: set[str] = set()
    cited: set[Json] = set()
    waiting = [body]
    while waiting:
        if isinstance(value := waiting.pop(), list):
            waiting += value
        elif isinstance(value, dict):
            waiting += value.values()
            own.add(string_at(value, _MUST_OWN.get(string_at(value, "type"), "")))
            found = [at(value, "audio", "id")]
            for key in value.keys() & _MAY_BE_UPLOADED:
                found += value[key] if isinstance(value[key], list) else [value[key]]
            cited.update(each for each in found if isinstance(each, str))
    cited.update(name[0] for each in list(cited) if (name := _GEMINI_NAME(unquote(each))))
    return own - {""}, cited - own - {""}


def made_in(reply: Json) -> set[str]:
    """Of a whole reply, or of one event. A compaction repeats what the client sent."""
    return set() if at(reply, "object") == "response.compaction" else {*_made_below(reply)} - {""}


def _made_below(value: Json) -> Iterator[str]:
    for key in _WRITTEN_BY_PROVIDER:
        inner = at(value, key)
        for each in inner if isinstance(inner, list) else [inner] if inner else ():
            yield string_at(each, _MADE.get(string_at(each, "type"), ""))
            yield string_at(each, "container_id")
            yield string_at(each, "audio", "id") or string_at(each, "fileData", "fileUri")
            yield from _made_below(each)
