"""Any file, with the files inside it. Its kind is told by its bytes, whatever it claims to be."""

import re
import time
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import find_spec
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct, field

from gateway.documents import parsers, text
from gateway.documents.model import (
    MOST_INNER_FILES,
    Edits,
    Reading,
    Rebuilt,
    Unread,
    Unreadable,
)
from gateway.work.deadline import checkpoint
from gateway.work.isolated import MOST_CHILDREN, IsolatedFailure, run_isolated
from gateway.work.once import loaded_once

T = TypeVar("T")
Kind = Literal["text", "office", "pdf", "picture", "unread"]

PARSER_SECONDS = 20
PICTURE_SECONDS = 60
TOTAL_SECONDS = 180
_PARSER_MEMORY = 1 << 30
_PICTURE_MEMORY = 2 << 30
_PICTURES_AT_ONCE = 3
"""A child that reads pictures keeps about 700 MB."""
_MOST_DEPTH = 3

_PICTURE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*", re.DOTALL
)
_OTHER_MEDIA = re.compile(
    rb"RIFF|OggS\0|fLaC|ID3[\2-\4]|\xff[\xe2-\xfb]|\x1aE\xdf\xa3|....ftyp|FORM....AIF"
    rb"|.{40} EMF|\xd7\xcd\xc6\x9a|[\1\2]\0\t\0|II\xbc",
    re.DOTALL,
)
# These are text in name, but keep their content in encodings of their own.
_ENCODED_TEXT = re.compile(
    rb"\{\\rtf|%!PS|(?is:.{0,4000}?^content-transfer-encoding: *(?:base64|quoted))", re.MULTILINE
)
_PDF_OBJECT = re.compile(rb"obj(?<=[\d\s]obj)\s*+(?:<<|%)|endobj")
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_NO_OCR = "reading pictures takes the `ocr` extra, which is not installed"


@cache
def has_ocr() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


class _Pictures(NamedTuple):
    read: Callable[..., Reading]
    rebuild: Callable[..., Rebuilt]


@loaded_once
def _pictures() -> _Pictures:
    from gateway.documents import pictures  # Pillow is slow to import

    return _Pictures(pictures.read, pictures.rebuild)


class Document(Struct):
    kind: Kind
    data: bytes
    reading: Reading
    inner: dict[str, "Document"] = field(default_factory=dict)

    def _family(self) -> Iterator["Document"]:
        yield self
        for each in self.inner.values():
            yield from each._family()

    @property
    def texts(self) -> list[str]:
        return [one for each in self._family() for one in each.reading.texts]

    @property
    def has_residue(self) -> bool:
        return any(each.reading.has_residue for each in self._family())

    @property
    def size(self) -> int:
        """Roughly, the memory that it takes."""
        return sum(len(each.data) for each in self._family()) + 20 * sum(map(len, self.texts))

    @property
    def unread(self) -> list[Unread]:
        found = list(self.reading.unread)
        for name, each in self.inner.items():
            for kind, reason, is_spare in each.unread:
                what = "a picture or recording" if kind == "media" else "a file"
                inside = f"it holds {what} that was not read ({reason})"
                found.append(Unread(kind, inside, is_spare or name in self.reading.spare))
        return list(dict.fromkeys(found))

    def rebuild(self, edits: list[Edits]) -> Rebuilt:
        """The file with these edits to its `texts`, and without its spare parts and residue."""
        return self._rebuild(iter(edits), _Job())

    def _rebuild(self, all_edits: Iterator[Edits], job: "_Job") -> Rebuilt:
        edits = [next(all_edits) for _ in self.reading.texts]
        inner: dict[str, Rebuilt] = {}
        for name, each in self.inner.items():
            its_edits = [next(all_edits) for _ in each.texts]
            if name in self.reading.spare or each.kind == "unread":
                continue
            has_spare = any(unread.is_spare for unread in each.unread)
            if self.kind == "pdf" or any(its_edits) or each.has_residue or has_spare:
                inner[name] = each._rebuild(iter(its_edits), job)
        files = {name: each.data for name, each in inner.items()}
        match self.kind:
            case "text":
                return Rebuilt(text.rebuild(self.reading, edits[0], files))
            case "office":
                return job.run(parsers.rebuild_office, self.data, edits, files)
            case "pdf":
                return job.run(parsers.rebuild_pdf, self.reading.layout, edits, inner)
            case "picture":
                return job.run(_pictures().rebuild, self.data, self.reading.layout, edits)
        raise Unreadable("it was not read")


def read(data: bytes, is_media: bool = False, ocr: bool = True) -> Document:
    """Never fails: what cannot be read is listed in `unread`.

    `is_media` says that the file claims to be a picture or a recording.
    """
    return _read(data, is_media, _Job(ocr and has_ocr()), 0)


def kind_of(data: bytes) -> Kind:
    if data.startswith(b"PK\3\4"):
        return "office"
    if _PICTURE.match(data):
        return "picture"
    # A PDF may start after other bytes, and a text may merely speak of its mark.
    if data.startswith(b"%PDF-") or (b"%PDF-" in data[:1024] and _PDF_OBJECT.search(data)):
        return "pdf"
    try:
        return "unread" if "\0" in data.decode() or _ENCODED_TEXT.match(data) else "text"
    except UnicodeDecodeError:
        return "unread"


def _read(data: bytes, is_media: bool, job: "_Job", depth: int) -> Document:
    checkpoint()
    kind = kind_of(data)
    is_media = kind == "picture" or (kind == "unread" and (is_media or _is_other_media(data)))
    try:
        if depth > _MOST_DEPTH:
            raise Unreadable(f"it has files within files, more than {_MOST_DEPTH} deep")
        reading = _reading(kind, data, is_media, job)
        files, reading.files = reading.files, {}
        if len(files) > MOST_INNER_FILES and job.ocr:
            reason = f"it holds more than {MOST_INNER_FILES} pictures and other files"
            reading.unread.append(Unread("media", reason))
            files = {name: file for name, file in files.items() if not _PICTURE.match(file)}
    except Unreadable as problem:
        unread = Unread("media" if is_media else "document", str(problem))
        return Document("unread", b"", Reading(unread=[unread]))
    distinct = {file: _read(file, False, job, depth + 1) for file in dict.fromkeys(files.values())}
    return Document(kind, data, reading, {name: distinct[file] for name, file in files.items()})


def _is_other_media(data: bytes) -> bool:
    return _OTHER_MEDIA.match(data) is not None


def _reading(kind: Kind, data: bytes, is_media: bool, job: "_Job") -> Reading:
    if kind == "text":
        return text.read(data.decode())
    if kind == "office":
        return job.run(parsers.read_office, data)
    if kind == "pdf":
        return job.run(parsers.read_pdf, data, job.ocr)
    if kind == "picture" and job.ocr:
        return job.run(_pictures().read, data)
    if kind == "picture":
        raise Unreadable("OCR is turned off" if has_ocr() else _NO_OCR)
    if is_media:
        raise Unreadable("it is a recording, or a picture in a format that cannot be read")
    if _ENCODED_TEXT.match(data):
        raise Unreadable("it is RTF, PostScript or a mail, whose text is encoded")
    if data.startswith(_OLD_OFFICE):
        is_locked = "EncryptedPackage".encode("utf-16-le") in data
        raise Unreadable(
            "it is locked with a password" if is_locked else "it is in an old Office format"
        )
    raise Unreadable("it is not UTF-8 text, a PDF, a picture, or a DOCX, XLSX or PPTX file")


class _Job:
    """Runs parsers in a child process, within the time that one file has with all that it holds."""

    def __init__(self, ocr: bool = False) -> None:
        self.ocr = ocr
        self._end = time.monotonic() + TOTAL_SECONDS

    def run(self, function: Callable[..., T], *arguments: object) -> T:
        if time.monotonic() > self._end:
            raise Unreadable(f"the whole file takes more than {TOTAL_SECONDS} seconds to read")
        seconds, memory, at_once = PICTURE_SECONDS, _PICTURE_MEMORY, _PICTURES_AT_ONCE
        if function.__module__ == parsers.__name__:
            seconds, memory, at_once = PARSER_SECONDS, _PARSER_MEMORY, MOST_CHILDREN
        try:
            return run_isolated(
                function, *arguments, seconds=seconds, memory=memory, at_once=at_once
            )
        except Unreadable:
            raise
        except IsolatedFailure as failure:
            is_parser_error = "failed with" in str(failure)
            raise Unreadable("it is damaged" if is_parser_error else str(failure)) from None
        except Exception:  # a parser may raise nearly anything, and its message quotes the file
            raise Unreadable("it is damaged") from None
