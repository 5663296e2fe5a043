"""Which classes a tool's argument seems to take, going by its schema alone."""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from gateway.authoring.risks import is_open_ended, within_named
from gateway.authoring.vocabulary import PEOPLE, class_named_by, words_of
from gateway.core.shapes import at
from gateway.outbound.members import list_at, string_at
from gateway.policy.model import Path
from gateway.text.exact_json import Json

_MOST_SCHEMA_NODES = 2000
_DEEPEST_ARGUMENT = 4
_BY_FORMAT = {"email": "email", "idn-email": "email", "ipv4": "ip_address", "ipv6": "ip_address"}
_RECIPIENTS = set("to cc bcc from recipient recipients sender attendee attendees invitees".split())
_PHONES = set("sms whatsapp call dial phone".split())
_PROSE = set(
    "body subject message note notes text comment comments content summary description reason"
    " details title html memo instructions question thought feedback reply".split()
)
_SEARCHES = set("query q search term terms keyword keywords filter".split())
_OF_AN_ADDRESS = set("city town state province region county".split())
_DESCRIBED = re.compile(
    r"\b(?:e-?mail(?: address(?:es)?)?|(?:tele)?phone(?: numbers?)?|(?:first|last|full) name"
    r"|date of birth|(?:street|postal|shipping|billing) address)\b",
    re.IGNORECASE,
)


class Argument(NamedTuple):
    tool: str
    path: Path
    schema: Json

    @property
    def within(self) -> str | None:
        return within_named(self.tool, ".".join(self.path))

    @property
    def is_open_ended(self) -> bool:
        """An argument that is itself a URL leaves the host to the model, whatever its tool."""
        return self.within == "url" or is_open_ended(self.tool, ".".join(self.path), self.within)

    @property
    def is_written(self) -> bool:
        """Prose, a search, a query or a command: the model may put any everyday value into it."""
        is_text = at(self.schema, "type") not in ("integer", "number")
        return is_text and bool(self.within or self._last_word in _PROSE | _SEARCHES)

    def classes(self, siblings: list[Path]) -> list[str]:
        """For one whose own name is not that of a sensitive field."""
        tool, word = {*words_of(self.tool)}, self._last_word
        beside = {class_named_by(path[-1]) for path in siblings if path[:-1] == self.path[:-1]}
        if format_ := string_at(self.schema, "format"):
            return [_BY_FORMAT[format_]] if format_ in _BY_FORMAT else []
        if word == "name":
            about = tool.union(*map(words_of, self.path))
            is_a_persons = about & PEOPLE or beside & {"email", "phone", "birth_date"}
            return ["person_name"] if is_a_persons else []
        if word in _OF_AN_ADDRESS and "address" in beside:
            return ["address"]
        # Only how a description begins says what the argument is.
        opening = re.split(r"[.;(]", string_at(self.schema, "description")[:80])[0]
        is_an_id = word in ("id", "ids")
        if not is_an_id and (named := _DESCRIBED.findall(opening)):
            return list(dict.fromkeys(map(class_named_by, named)))
        if word in _RECIPIENTS and tool & _PHONES:
            return ["phone"]
        if word in _RECIPIENTS and (tool & {"email", "mail"} or word not in ("to", "from")):
            return ["email"]
        if word == "to" and tool & {"send", "forward", "notify"}:
            return ["email", "phone"]
        return ["person_name", "email"] if word in PEOPLE else []

    @property
    def _last_word(self) -> str:
        return "".join(words_of(self.path[-1])[-1:])


def arguments_of(tool: str, root: Json) -> Iterator[Argument]:
    """Breadth first and bounded, since a schema may refer to itself."""
    queue: deque[tuple[Json, Path]] = deque([(root, ())])
    for _ in range(_MOST_SCHEMA_NODES):
        if not queue:
            return
        schema, path = queue.popleft()
        inner = [each for key in ("anyOf", "oneOf", "allOf") for each in list_at(schema, key)]
        if reference := string_at(schema, "$ref"):
            inner.append(at(root, *reference.split("/")[1:]))
        if items := at(schema, "items"):
            inner.append(items)
        told = {"description": string_at(schema, "description")}
        children = [(told | each, path) for each in inner if isinstance(each, dict)]
        if isinstance(properties := at(schema, "properties"), dict):
            children += ((member, (*path, key)) for key, member in properties.items())
        if children:
            if len(path) < _DEEPEST_ARGUMENT and len(queue) < _MOST_SCHEMA_NODES:
                queue += children
        elif path and at(schema, "type") not in ("boolean", "null") and not at(schema, "enum"):
            yield Argument(tool, path, schema)
