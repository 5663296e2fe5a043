"""What an inline attachment is, and the text that it holds."""

import base64
import io
import logging
import mimetypes
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from gateway.core.parts import PartReader, unscannable
from gateway.core.shapes import DATA, PLAIN, TEXT, Attachment
from gateway.core.tree import Leaf, Wrapped
from gateway.text.encoded import from_base64
from gateway.text.exact_json import utf8

MOST_PDF_PAGES = 2000
MOST_PDF_CHARACTERS = 32 << 20

_DATA_URL = re.compile(r"data:([\w.+/-]*)(?:;[\w-]+=[\w-]+)*;base64,", re.IGNORECASE)
_MEDIA = ("image/", "audio/", "video/")
_TEXT_TYPE = re.compile(r"^text/|[/+](?:json|jsonl|x-ndjson|xml|x?-?yaml|toml|csv|sql|javascript)$")
# These are text in name, but keep their content in encodings of their own.
_ENCODED_TEXT = (b"{\\rtf", b"%!PS", b"PK\x03\x04")


class Content(NamedTuple):
    kind: Literal["link", "media", "text", "pdf", "document"]
    """`link` is anything that is not base64, and `document` anything that cannot be read."""
    text: Wrapped | None = None
    problem: str = ""


def read_attachment(reader: PartReader, leaf: Leaf) -> None:
    assert isinstance(leaf.role, Attachment)
    if not isinstance(leaf.value, str):
        return reader.read(leaf.value, DATA, leaf.place)
    content, part = content_of(leaf.value, leaf.role), reader.part
    allowed = reader.context.policy.attachments
    if content.kind == "link":
        reader.read(leaf.value, TEXT, leaf.place)
    elif content.text and content.kind == "text":
        reader.read(content.text.inner, TEXT, (*leaf.place, content.text))
    elif content.text and content.text.inner.strip():
        reader.read(content.text.inner, TEXT, leaf.place, use="refuse")
    elif content.kind == "document" and allowed.other_documents == "refuse":
        reason = (
            f"an attachment cannot be inspected: {content.problem}. Send its text instead, or"
            " set `attachments: {other_documents: allow}` to pass such files unread"
        )
        part.refusals.append(unscannable(part.place, reason))
    elif content.kind != "document" and allowed.media == "refuse":
        reason = "the policy refuses images, audio and video. Remove it"
        part.refusals.append(unscannable(part.place, reason))
    else:
        part.uninspected.append("document" if content.kind == "document" else "media")
        if len(leaf.value) < 100:  # too short to be a picture, and it may be a key
            reader.read(leaf.value, PLAIN, leaf.place)
    return None


def content_of(value: str, role: Attachment) -> Content:
    header = _DATA_URL.match(value)
    prefix = header[0] if header else ""
    data = from_base64(value[len(prefix) :])
    if data is None:
        return Content("document", problem="it is not valid base64") if header else Content("link")
    media_type = (header and header[1]) or role.media_type
    media_type = (media_type or mimetypes.guess_type(role.file_name)[0] or "").lower()
    if b"%PDF-" in data[:1024]:
        return _pdf(data)
    if media_type.startswith(_MEDIA) and not _TEXT_TYPE.search(media_type):
        return Content("media")
    try:
        text = data.decode()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text or data.startswith(_ENCODED_TEXT):
        return Content("document", problem="it is neither UTF-8 text nor a PDF")
    encode = base64.urlsafe_b64encode if "_" in value[len(prefix) :] else base64.b64encode
    return Content("text", Wrapped(text, lambda new: prefix + encode(utf8(new)).decode()))


def _pdf(data: bytes) -> Content:
    import pypdf  # slow to import, and most gateways never meet a PDF

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # its warnings quote the file
    pieces, size = [], 0
    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        if len(reader.pages) > MOST_PDF_PAGES:
            return Content("document", problem=f"it has more than {MOST_PDF_PAGES} pages")
        if reader.attachments:
            return Content("document", problem="it is a PDF with other files inside")
        for piece in _pdf_texts(reader):
            pieces.append(piece)
            size += len(piece)
            if size > MOST_PDF_CHARACTERS:
                return Content("document", problem="it holds too much text")
    except Exception:  # a damaged file can make pypdf raise nearly anything
        return Content("document", problem="it is a damaged or locked PDF")
    return Content("pdf", Wrapped("\n".join(pieces), str))


def _pdf_texts(reader: Any) -> Iterator[str]:
    for page in reader.pages:
        yield page.extract_text()
        for reference in page.annotations or ():
            note = reference.get_object()
            yield from _strings(note, "/Contents", "/T", "/V", "/RC")
            yield from _strings(note["/A"], "/URI") if "/A" in note else ()
    for name, entry in (reader.get_fields() or {}).items():
        yield from (f"{name}: {value}" for value in _strings(entry, "/V"))
    yield from _strings(reader.metadata or {}, *(reader.metadata or ()))
    if "/Metadata" in reader.root_object:
        yield reader.root_object["/Metadata"].get_data().decode(errors="replace")


def _strings(entries: Any, *keys: str) -> Iterator[str]:
    return (entries[key] for key in keys if key in entries and isinstance(entries[key], str))
