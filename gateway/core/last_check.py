"""The last check: a second, separate search of all that is about to be sent.

It knows no shapes and keeps nothing between requests. A hit means a bug in what came before.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import unquote_plus

from ahocorasick_rs import BytesAhoCorasick, Implementation

from gateway.core.context import Context
from gateway.core.protect import Protected
from gateway.core.stand_ins import TOKEN
from gateway.core.values import CONVERSATION, REGISTERED, TO_SEARCH, UNSPACED, Value, looks_common
from gateway.errors import Refusal
from gateway.text.exact_json import BadJson, Json, Number, parse, utf8
from gateway.work.deadline import checkpoint

# The exemptions. Beyond these, only the values that `reach.py` spared on purpose are left out.
EXEMPT_NAMES = frozenset(
    """model models name namespace tool_name toolset_name allowedFunctionNames server_label
    server_name mcp_server_name connector_id allowed_function_names id call_id tool_call_id
    tool_use_id tool_id caller_id tab_id download_id approval_request_id previous_response_id
    previous_message_id conversation container container_id file_id file_ids vector_store_ids
    fileSearchStoreNames file_search_store_names cachedContent cached_content signature
    thoughtSignature thought_signature fingerprint encrypted_content encrypted_index
    encrypted_stdout continuationToken continuation_token apiKey api_key type role status
    tool_choice include format mimeType mime_type media_type seed random_seed expires_at max_tokens
    max_completion_tokens max_output_tokens toolUseId serverName redactedContent bucketOwner
    guardrailIdentifier projectIdentifier""".split()
)
"""Under these keys, a single word or number: ids, signatures and parameters."""
EXEMPT_MEMBERS = frozenset(
    """authorization authorization_token authentication headers domain_secrets authConfig apiAuth
    auth_config api_auth resumption fallback_credit_token logit_bias""".split()
)
"""Under these keys, anything: credentials that are meant for the provider."""
_TOOL_DATA = ("input", "args", "arguments", "response")
"""An object under one of these keys, beside a `name`, is a tool's. Nothing in it is exempt."""
_ENCRYPTED = (("data", "redacted_thinking"), ("data", "reasoning.encrypted"))
EXEMPT_HEADERS = frozenset(
    "openai-organization openai-project chatgpt-account-id x-codex-turn-state content-type"
    " anthropic-version ocp-apim-subscription-key x-goog-user-project"
    " x-stainless-runtime-version x-stainless-package-version".split()
)
EXEMPT_PARAMETERS = frozenset({"key", "api-version", "alt", "beta", "client_version"})

_ONE_WORD = re.compile(r"[\w./:+=-]+|[\w./-]+@\d+").fullmatch
_INSIDE_WORD = re.compile(rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f]){{2}}").match
_NEEDS_ESCAPES = re.compile(r'[^ -~]|["\\]').search
_AFTER_ESCAPE = re.compile(rb"\\(?:[bfnrt]|u....)([0-9A-Za-z]+)")
_WORDS = bytes(code if bytes([code]).isalnum() else 32 for code in range(256))
_ONE_BY_ONE, _FEW = 12, 64
_START, _AT_A_TIME, _SECTION = 40, 3000, 1 << 14
_SECTIONS = re.compile(rb'(?s).{1,%d}[^ ,"]*' % _SECTION).finditer
_SEAL = object()


class Cleared:
    """All of a request that may be sent. The client of the provider takes nothing else."""

    __slots__ = ("body", "headers", "path", "query")

    def __init__(
        self, seal: object, path: str, query: str, headers: list[tuple[str, str]], body: bytes
    ) -> None:
        if seal is not _SEAL:
            raise TypeError("only the last check clears a request")
        self.path, self.query, self.headers, self.body = path, query, headers, body


class LastCheck:
    def __init__(self, registered: Iterable[Value]) -> None:
        """Of a long list, only those are searched for that share a word with the request."""
        self._by_word: dict[bytes, list[str]] = {}
        self._always: list[str] = []
        for value in registered:
            if not looks_common(text := value.text(TO_SEARCH).strip()):
                if len(self._always) < _FEW or not (words := _own_words(text)):
                    self._always.append(text)
                else:
                    word = min(words, key=lambda w: (len(self._by_word.get(w, ())), -len(w)))
                    self._by_word.setdefault(word, []).append(text)

    def cleared(
        self,
        context: Context,
        protected: Protected,
        body: bytes,
        path: str = "",
        query: str = "",
        headers: Iterable[tuple[str, str]] = (),
    ) -> Cleared | Refusal:
        if protected.refusals:
            return protected.refusals[0]
        headers = list(headers)
        parameters = (pair.partition("=") for pair in query.split("&"))
        around = "\n".join(
            [unquote_plus(path)]
            + [unquote_plus("".join(p)) for p in parameters if p[0] not in EXEMPT_PARAMETERS]
            + [f"{name}: {value}" for name, value in headers if name.lower() not in EXEMPT_HEADERS]
        )
        everything = b"%b\n%b" % (utf8(around), body)
        wanted = _learned(context, protected, everything, unquote_plus(path))
        if present := _present(wanted | self._registered_in(everything), everything):
            text = TOKEN.sub("\n", f"{around}\0{_text_of(body)}")
            for stand_in in context.scanner.fixed_stand_ins:
                text = text.replace(stand_in, "\n")
            if _stands_in(map(_with_letters, present), _with_letters(text)):
                return Refusal("last_check_failed", _FAILED)
        return Cleared(_SEAL, path, query, headers, body)

    def _registered_in(self, everything: bytes) -> set[str]:
        words = self._by_word.keys() & _words_in(everything) if self._by_word else ()
        return set(self._always).union(*(self._by_word[word] for word in words))


def _learned(context: Context, protected: Protected, everything: bytes, path: str) -> set[str]:
    """The distinctive values that were replaced, less those that were also left on purpose."""
    scanner, wanted = context.scanner, set()
    values = [value for value in protected.facts.replaced if value.reach > CONVERSATION]
    if len(values) > min(_AT_A_TIME, _FEW + len(everything) // 300):
        # So many are quicker to rule out by their words than to build a search for.
        has_all = _words_in(everything).issuperset
        values = [value for value in values if has_all(_own_words(value.text(TO_SEARCH)))]
    for value in values:
        text = value.text(TO_SEARCH).strip()
        if context.is_local(value) or looks_common(text):
            continue
        # An old token can bring a value that the policy has since let pass.
        is_protected = value.cls in scanner.modes and not scanner.allows(value.cls, text)
        if is_protected and (text not in path or value.reach is REGISTERED):
            wanted.add(text)
    return wanted - {value.text(TO_SEARCH).strip() for value in protected.spared}


def unprotected(
    context: Context,
    body: bytes,
    path: str = "",
    query: str = "",
    headers: Iterable[tuple[str, str]] = (),
) -> Cleared:
    """The one way past the check: the policy says `enforce: false`."""
    if context.enforcing:
        raise TypeError("only what is observed goes unprotected")
    return Cleared(_SEAL, path, query, list(headers), body)


_FAILED = (
    "The gateway's last check found a protected value in what was about to be sent, so nothing"
    " was sent. This is a fault of the gateway. Please report it, with the request's layout."
)


def _present(wanted: set[str], everything: bytes) -> set[str]:
    """Those whose start is somewhere in the bytes, as it is or as JSON escapes it."""
    forms = {text: text for text in wanted}
    for text in filter(_NEEDS_ESCAPES, wanted):
        for in_ascii in (True, False):
            once = json.dumps(text, ensure_ascii=in_ascii)[1:-1]
            forms[once] = text
            forms[json.dumps(once, ensure_ascii=in_ascii)[1:-1]] = once
    by_start: dict[bytes, list[str]] = {}
    for form, meaning in forms.items():
        by_start.setdefault(utf8(form)[:_START], []).append(meaning)
    if len(by_start) <= _ONE_BY_ONE:
        found = {start for start in by_start if start in everything}
    else:
        found = {start for _, start in _places(list(by_start), everything)}
    return {meaning for start in found for meaning in by_start[start]}


def _places(starts: list[bytes], data: bytes) -> Iterator[tuple[int, bytes]]:
    for first in range(0, len(starts), _AT_A_TIME):  # in steps, so that other callers get a turn
        some = starts[first : first + _AT_A_TIME]
        search = BytesAhoCorasick(some, implementation=Implementation.NoncontiguousNFA)
        for at in range(0, len(data), _SECTION):
            checkpoint()
            matches = search.find_matches_as_indexes(data[at : at + _SECTION + _START], True)
            yield from ((at + offset, some[index]) for index, offset, _ in matches)


def _stands_in(present: Iterable[str], text: str) -> bool:
    """As a whole word."""
    data, values, sizes = utf8(text), set(map(utf8, present)), defaultdict[bytes, set[int]](set)
    for value in values:
        sizes[value[:_START]].add(len(value))
    for at, start in _places(list(sizes), data):
        checkpoint()
        if data.endswith((b"\\n", b"\\r", b"\\t"), 0, at) or not _is_inside_word(data, at):
            ends = (at + size for size in sizes[start])
            if any(not _is_inside_word(data, end) and data[at:end] in values for end in ends):
                return True
    return False


def _is_inside_word(data: bytes, at: int) -> bool:
    before = data[max(at - 4, 0) : at].decode(errors="replace")[-1:]
    return bool(before and _INSIDE_WORD(before + data[at : at + 4].decode(errors="replace")))


def _with_letters(text: str) -> str:
    """JSON in a string may escape a letter, which is still part of its word."""
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)


def _text_of(body: bytes) -> str:
    try:
        return "\0".join(_unexempt(parse(body), "", in_data=False))
    except BadJson:
        return body.decode(errors="replace")


def _unexempt(value: Json, key: str, *, in_data: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for name, member in value.items():
            if not name.replace("_", "").isalpha():  # a protocol's own keys are words
                yield name
            if in_data or (name in _TOOL_DATA and "name" in value and isinstance(member, dict)):
                yield from _unexempt(member, name, in_data=True)
            elif name not in EXEMPT_MEMBERS and (name, value.get("type")) not in _ENCRYPTED:
                yield from _unexempt(member, name, in_data=False)
    elif isinstance(value, list):
        for item in value:
            yield from _unexempt(item, key, in_data=in_data)
    else:
        text = value.spelling if isinstance(value, Number) else str(value)
        if in_data or not (key in EXEMPT_NAMES and _ONE_WORD(text)):
            yield text


def _words_in(data: bytes) -> set[bytes]:
    """With those that follow an escape such as `\\n`."""
    words: set[bytes] = set()
    for section in _SECTIONS(data):
        checkpoint()
        words.update(section[0].translate(_WORDS).split(), _AFTER_ESCAPE.findall(section[0]))
    return words


def _own_words(text: str) -> list[bytes]:
    """Those that stand in JSON wherever the value does. A backslash may change them."""
    return [] if "\\" in text else utf8(text).translate(_WORDS).split()
