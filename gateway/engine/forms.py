"""A multipart form as JSON, so that it takes the same trip as any other body.

What is sent is written anew from what was read, so no byte goes that the engine has not seen.
"""

import base64
import logging
import re
import secrets
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

from python_multipart.multipart import MultipartParser, parse_options_header

from gateway.engine.spool import Spool
from gateway.errors import Refusal
from gateway.text.exact_json import Json, utf8

MOST_PARTS = 200
_PREFIX = "data:;base64,"
_UNKNOWN_TYPE = "application/octet-stream"
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+", re.ASCII)
_ENDS_A_NAME = {ord('"'): "%22", ord("\r"): "%0D", ord("\n"): "%0A", ord("\\"): "%5C"}

logging.getLogger("python_multipart.multipart").disabled = True  # it quotes what it cannot parse


class Written(NamedTuple):
    """A body that is not JSON: its members, and how to write them once they are protected."""

    value: dict[str, Json]
    write: Callable[[Json], bytes]
    content_type: str = ""
    """If it is not the one that the client gave."""


class Part(NamedTuple):
    name: str
    filename: str | None
    media_type: str
    content: Spool


class FormReader:
    """Takes a form piece by piece. Its parts last as long as `spools`."""

    def __init__(self, content_type: str, spools: ExitStack) -> None:
        self._parts: list[Part] = []
        self._spools = spools
        self._headers: list[list[bytes]] = []
        self._is_whole = False
        self._problem: Refusal | None = None
        try:
            self._parser = MultipartParser(
                parse_options_header(content_type)[1][b"boundary"],
                {
                    "on_header_begin": lambda: self._headers.append([b"", b""]),
                    "on_header_field": lambda data, a, b: self._on_header(0, data[a:b]),
                    "on_header_value": lambda data, a, b: self._on_header(1, data[a:b]),
                    "on_headers_finished": self._on_part,
                    "on_part_data": lambda data, a, b: self._parts[-1].content.write(data[a:b]),
                    "on_end": self._on_end,
                },
            )
        except (KeyError, ValueError):
            self._problem = _malformed("its Content-Type names no usable boundary")

    def feed(self, piece: bytes) -> None:
        """What is wrong with the form is told by `parts`, once the client has sent it all."""
        try:
            if not self._problem:
                self._parser.write(piece)
        except ValueError:
            self._problem = _malformed("it is not well-formed")
        except Refusal as refusal:
            self._problem = refusal

    def parts(self) -> list[Part]:
        if self._problem or not self._is_whole:
            raise self._problem or _malformed("it is cut short")
        return self._parts

    def _on_header(self, side: int, piece: bytes) -> None:
        self._headers[-1][side] += piece

    def _on_end(self) -> None:
        self._is_whole = True

    def _on_part(self) -> None:
        headers = {name.lower(): value for name, value in self._headers}
        self._headers = []
        options = parse_options_header(headers.get(b"content-disposition"))[1]
        encoding = headers.get(b"content-transfer-encoding", b"binary").strip().lower()
        if b"name" not in options:
            raise _malformed("a part has no name")
        if encoding not in (b"binary", b"8bit", b"7bit") or b"content-encoding" in headers:
            raise _malformed("a part is encoded")
        if len(self._parts) == MOST_PARTS:
            raise Refusal("request_too_large", f"The form has more than {MOST_PARTS} parts.")
        name = options[b"name"].decode(errors="replace")
        filename = options.get(b"filename", b"upload" if name == "file" else None)
        self._parts.append(
            Part(
                name,
                None if filename is None else filename.decode(errors="replace"),
                headers.get(b"content-type", b"").decode(errors="replace"),
                self._spools.enter_context(Spool()),
            )
        )


def as_upload(filename: str, media_type: str, content: bytes) -> dict[str, Json]:
    """See `protocols.transfers.upload`."""
    return {
        "filename": filename,
        "media_type": _plain_type(media_type),
        "content": _PREFIX + base64.b64encode(content).decode(),
    }


def content_of(upload: dict[str, Json]) -> bytes:
    return base64.b64decode(upload["content"].partition(",")[2])


def as_members(parts: list[Part], apart: Part | None = None, marker: bytes = b"") -> Written:
    """The content of the part that is set `apart` is not read, and `marker` is written for it."""
    fields: dict[str, list[Json]] = {}
    for part in parts:
        content = b"" if part is apart else b"".join(part.content)
        if part.filename is not None:
            value: Json = as_upload(part.filename, part.media_type, content)
        else:
            try:
                value = content.decode()
            except UnicodeDecodeError:
                raise _malformed("a field is not UTF-8 text, and has no file name") from None
        fields.setdefault(part.name, []).append(value)
    members = {name: values if values[1:] else values[0] for name, values in fields.items()}
    boundary = secrets.token_hex(20).encode()

    def write(sent: Json) -> bytes:
        written = [
            _part(boundary, name, value, marker if apart and name == apart.name else None)
            for name, values in sent.items()
            for value in (values if isinstance(values, list) else [values])
        ]
        return b"".join(written) + b"--%b--\r\n" % boundary

    return Written(members, write, f"multipart/form-data; boundary={boundary.decode()}")


def _part(boundary: bytes, name: str, value: Json, instead: bytes | None) -> bytes:
    head = f'Content-Disposition: form-data; name="{name.translate(_ENDS_A_NAME)}"'
    if isinstance(value, dict):
        head += f'; filename="{value["filename"].translate(_ENDS_A_NAME)}"'
        head += f"\r\nContent-Type: {_plain_type(value['media_type'])}"
    content = instead or (content_of(value) if isinstance(value, dict) else utf8(value))
    return b"--%b\r\n%b\r\n\r\n%b\r\n" % (boundary, utf8(head), content)


def _plain_type(media_type: str) -> str:
    plain = _MEDIA_TYPE.match(media_type.strip())
    return plain[0] if plain else _UNKNOWN_TYPE


def _malformed(why: str) -> Refusal:
    message = f"The form cannot be inspected: {why}. Send plain multipart/form-data."
    return Refusal("unscannable_content", message)
