"""A batch: each line is protected as a request of its own."""

import codecs
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from gateway.core.cache import PartCache
from gateway.core.context import Context
from gateway.core.last_check import Cleared
from gateway.core.memos import Memo
from gateway.core.protect import too_deep
from gateway.core.shapes import at
from gateway.core.values import Value
from gateway.engine.forms import Written
from gateway.engine.retrieval import Index
from gateway.engine.rules import Guard
from gateway.engine.spool import Parcel
from gateway.engine.trip import Trip
from gateway.errors import Refusal
from gateway.outbound.members import string_at
from gateway.protocols.base import Notes, Protocol, Request
from gateway.protocols.inheritance import memo_of
from gateway.protocols.messages import MESSAGES
from gateway.protocols.routes import protocol_for
from gateway.text.document import Document
from gateway.text.exact_json import BadJson, Json, TooDeep
from gateway.text.json_size import spend_on_json
from gateway.work.counts import count_afresh

LINE = Memo[dict[str, Json]]("batch line")
"""By upload and the id as it was sent: the request's facts, and the id as it was given."""
_AROUND = "(batch line)"
"""Under this key, what a line has besides its body is protected together with it."""
_BATCHED = ("chat", "responses", "embeddings", "completions", "moderations", "images")
_PLAIN_PATH = re.compile(r"(?:/[\w-]+)+", re.ASCII).fullmatch
_CACHE_BYTES = 16 << 20

Line = tuple[int, bytes]
"""With its number, from 1."""


class Lines:
    """Cuts pieces into lines, and leaves out a byte order mark and the empty ones."""

    def __init__(self, longest: int, too_long: Callable[[int], Refusal]) -> None:
        self._longest, self._too_long = longest, too_long
        self._number = 0
        self._held = bytearray()

    def feed(self, piece: bytes) -> list[Line]:
        """An empty piece ends the last line."""
        *ended, rest = (piece or b"\n").split(b"\n")
        lines = []
        for end in ended:
            self._hold(end)
            self._number += 1
            # Files that were joined have a mark in the middle too.
            if line := bytes(self._held).removeprefix(codecs.BOM_UTF8).strip():
                lines.append((self._number, line))
            self._held.clear()
        self._hold(rest)
        return lines

    def _hold(self, piece: bytes) -> None:
        self._held += piece
        if len(self._held) > self._longest:
            raise self._too_long(self._number + 1)


def lines_in(pieces: Iterable[bytes], longest: int) -> Iterator[list[Line]]:
    def too_long(number: int) -> Refusal:
        message = f"Line {number} of the batch is over {longest} bytes (limits.body_bytes)."
        return Refusal("request_too_large", message)

    lines = Lines(longest, too_long)
    yield from filter(None, map(lines.feed, chain(pieces, [b""])))


class _MessageBatch(msgspec.Struct, forbid_unknown_fields=True):
    requests: list[msgspec.Raw]


def requests_in(body: bytes) -> list[Line]:
    """Of one of Anthropic's batches."""
    try:
        requests = msgspec.json.decode(body, type=_MessageBatch).requests
    except (ValueError, RecursionError):
        message = "A batch must be a JSON object with only `requests`, a list."
        raise Refusal("unscannable_content", message) from None
    return [(number, bytes(request)) for number, request in enumerate(requests, 1)]


class _Parsed(NamedTuple):
    protocol: Protocol
    request: Request
    document: Document
    body_key: str


class Upload:
    """Every line is learned from before any is protected, so their order does not matter."""

    def __init__(self, guard: Guard, context: Context, is_anthropics: bool) -> None:
        self.id = secrets.token_hex(16)
        self.notes = Notes()
        """The stored ids that its lines name."""
        self.values: set[Value] = set()
        self.memo_ids: set[str] = set()
        self._guard = guard
        # Its lines come once, and would push every conversation out of the common cache.
        self._context = replace(context, cache=PartCache(_CACHE_BYTES))
        self._is_anthropics = is_anthropics

    def learn(self, lines: list[Line], index: Index | None = None, kind: type[Trip] = Trip) -> None:
        """With a `kind` of trip that only observes, this is all, and so it is counted."""
        context = self._context.uncounted() if kind is Trip else self._context
        for number, raw in lines:
            with self._naming(number):
                line = self._parsed(raw)
                if index and line.protocol.is_retrieval:
                    index.align(context, line.protocol.layout, line.request.body)
                notes = kind(self._guard, context, line.protocol, line.request).request.notes
            context.cache.senders.clear()  # no instructions have been sent yet
            self.notes.ids_used |= notes.ids_used
            self.notes.ids_cited |= notes.ids_cited

    def protect(self, lines: list[Line], parcel: Parcel) -> None:
        for number, raw in lines:
            with self._naming(number):
                cleared = self._protected(self._parsed(raw))
            parcel.add(cleared)

    def _protected(self, line: _Parsed) -> Cleared:
        given, session = line.document.value, self._context.session
        given_id = string_at(given, "custom_id")
        # A token is no valid id, and two ids could share one stand-in.
        other_id = f"line-{LINE.id(session, self.id, given_id)}"

        def is_changed(sent: Json) -> bool:
            return bool(at(sent, _AROUND, "custom_id") != at(given, "custom_id"))

        def write(sent: Json) -> bytes:
            body = {key: value for key, value in sent.items() if key != _AROUND}
            whole = sent[_AROUND] | {line.body_key: body}
            if is_changed(sent):
                if not given_id:
                    raise _unscannable("Its `custom_id` must be a string")
                whole["custom_id"] = other_id
            whole |= {"url": given["url"]} if "url" in given and not self._is_anthropics else {}
            written = line.document.write(
                {key: whole[key] for key in given if key in whole} | whole
            )
            return written if self._is_anthropics else written + b"\n"

        body = Written(line.request.body, write)
        trip = Trip(self._guard, self._context, line.protocol, line.request, body)
        self.values |= trip.context.facts.replaced
        memo = memo_of(trip.context) | ({"id": given_id} if is_changed(trip.sent) else {})
        if memo:
            subject = self.id, other_id if "id" in memo else given_id
            LINE.remember(session, *subject, content=memo)
            self.memo_ids.update((LINE.id(session, *subject), string_at(memo, "schemas")))
        return trip.cleared

    def _parsed(self, raw: bytes) -> _Parsed:
        count_afresh()
        if b"\0" in raw[:4]:
            raise _unscannable("The file is UTF-16 or UTF-32. Save it as UTF-8")
        spend_on_json(raw)
        try:
            document = Document(raw)
        except TooDeep:
            raise too_deep() from None
        except BadJson as problem:
            raise _unscannable(f"It is not JSON: {problem}. Put one request on each line") from None
        given = document.value
        key, path = ("params", "") if self._is_anthropics else ("body", string_at(given, "url"))
        if not isinstance(body := at(given, key), dict) or _AROUND in body:
            raise _unscannable(f"It must be a JSON object, with a request under `{key}`")
        protocol: Protocol | None = MESSAGES
        if not self._is_anthropics:
            protocol = protocol_for("POST", path, {}) if _PLAIN_PATH(path) else None
        if protocol is None or (protocol.name not in _BATCHED and not self._is_anthropics):
            raise _unscannable("Its `url` must be an inspected route, such as /v1/chat/completions")
        around = {k: v for k, v in given.items() if k != key and (k != "url" or not path)}
        return _Parsed(protocol, Request("POST", path, [], body | {_AROUND: around}), document, key)

    @contextmanager
    def _naming(self, number: int) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            what = "Request" if self._is_anthropics else "Line"
            message = f"{what} {number} of the batch cannot be protected, so nothing was sent."
            raise Refusal(refusal.code, f"{message} {refusal.message}", refusal.status) from None


def _unscannable(why: str) -> Refusal:
    return Refusal("unscannable_content", f"{why}.")
