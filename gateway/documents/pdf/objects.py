"""What a PDF holds beside its pages: metadata, outlines, scripts, attachments and leftovers.

PDFium shows only what a viewer would. This reads the file's bytes from first to last instead.
"""

import base64
import html
import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from gateway.documents.model import MOST_UNPACKED_BYTES, Unreadable
from gateway.documents.passages import printable_strings

_STREAM_START = re.compile(rb">>\s*stream(?:\r\n|\n|\r)")
_OBJECT_START = re.compile(rb"(?<!\d)(\d{1,9})\s+\d{1,5}\s+obj\b")
_LENGTH = re.compile(rb"/Length\s+(\d{1,10})\s*[/>]")
_STREAM_END = re.compile(rb"\s*endstream")
_FILTERS = re.compile(rb"/(\w+)Decode\b")
_TOKEN = re.compile(rb"\(|<<|<([\dA-Fa-f\s]*+)>|%([^\r\n]*+)|/([^\s/<>\[\]()%]*+)")
_IN_STRING = re.compile(rb"\\.|[()]", re.DOTALL)
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|\r\n|.)", re.DOTALL)
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"\n": b"", b"\r": b"", b"\r\n": b""}
_BINARY = re.compile(rb"[\0-\x08\x0e-\x17]")
_DATE = re.compile(r"D:\d{4}[-+\dZ']*")
_SETTINGS = frozenset(b"ID DA DS CharSet FontFamily FontName BaseFont Panose CheckSum".split())
# A `Name` is nobody's here, but that of a layer or a destination.
_NO_LABELS = frozenset(b"Name Names Limits Title Contents Subject Location".split())
_XML_STRING = re.compile(r"""<([\w:.-]++)[^<>]*+>([^<]++)|(?<=>)([^<]++)""")
_XML_ATTRIBUTE = re.compile(r"""\s(?!xmlns)([\w:.-]++)=(?:"([^"<]*+)"|'([^'<]*+)')""")
_XML_SETTING = re.compile(r"(?:Date|ID|:when|:about|Name|^begin|^id)$")


class Stream(NamedTuple):
    number: int
    dictionary: bytes
    raw: bytes


class Objects:
    def __init__(self, data: bytes) -> None:
        self.streams: list[Stream] = []
        self._room = MOST_UNPACKED_BYTES
        outside, position = [], 0
        while opening := _STREAM_START.search(data, position):
            before, start = data[position : opening.end()], opening.end()
            headers = list(_OBJECT_START.finditer(before))
            dictionary = before[headers[-1].end() :] if headers else before
            length = _LENGTH.search(dictionary)
            end = start + int(length[1]) if length else -1
            if not (length and _STREAM_END.match(data, end)):
                end = data.find(b"endstream", start) % (len(data) + 1)
            number = int(headers[-1][1]) if headers else 0
            self.streams.append(Stream(number, dictionary, data[start:end]))
            outside.append(before)
            position = end
        outside.append(data[position:])
        packed = [stream for stream in self.streams if b"/ObjStm" in stream.dictionary]
        self.dictionaries = [*outside, *(self.decoded(stream) or b"" for stream in packed)]

    def decoded(self, stream: Stream) -> bytes | None:
        """A JPEG stays a JPEG. None if the stream is damaged or packed in another way."""
        data = stream.raw
        try:
            for name in _FILTERS.findall(stream.dictionary):
                if name == b"Flate":
                    data = zlib.decompressobj().decompress(data, self._room + 1)
                elif name == b"ASCII85":
                    data = base64.a85decode(data.strip().removeprefix(b"<~").removesuffix(b"~>"))
                elif name != b"DCT":
                    return None
        except (zlib.error, ValueError):
            return None
        self._room -= len(data)
        if self._room < 0:
            raise Unreadable(f"it unpacks to more than {MOST_UNPACKED_BYTES >> 20} MB")
        return data

    def referred_to(self, keys: bytes) -> set[int]:
        """The numbers of the objects that stand under these keys."""
        pattern = re.compile(rb"/(?:%s)\s+(\d{1,9})\s+\d+\s+R" % keys)
        return {int(number) for each in self.dictionaries for number in pattern.findall(each)}

    def strings(self) -> Iterator[str]:
        for source in self.dictionaries:
            for key, string in strings_in(source):
                if key not in _SETTINGS and not _DATE.fullmatch(string):
                    is_label = key.isalnum() and len(key) > 2 and key not in _NO_LABELS
                    yield f"{key.decode()}: {string}" if is_label else string


def strings_in(source: bytes) -> Iterator[tuple[bytes, str]]:
    """Each string, comment and unusual name, with the name that came last before it."""
    position, key = 0, b""
    while token := _TOKEN.search(source, position):
        position = token.end()
        digits, comment, name = token.groups()
        if token[0] == b"(":
            end = _string_end(source, position)
            yield key, as_text(_ESCAPE.sub(_unescaped, source[position:end]))
            position = end + 1
        elif digits is not None:
            digits = b"".join(digits.split())
            yield key, as_text(bytes.fromhex((digits + b"0" * (len(digits) % 2)).decode()))
        elif comment:
            yield b"", printable_strings(comment)
        elif name is not None:
            if b"#" in name or b"@" in name:
                yield key, as_text(re.sub(rb"#([\dA-Fa-f]{2})", _from_hex, name))
            key = name


def _string_end(source: bytes, position: int) -> int:
    depth = 1
    for mark in _IN_STRING.finditer(source, position):
        depth += (mark[0] == b"(") - (mark[0] == b")")
        if not depth:
            return mark.start()
    return len(source)


def _unescaped(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 8) & 255]) if code[0] in b"01234567" else _ESCAPED.get(code, code)


def _from_hex(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 16)])


def as_text(string: bytes) -> str:
    if string.startswith((b"\xfe\xff", b"\xff\xfe")):
        return string.decode("utf-16", "replace")
    if _BINARY.search(string):
        return printable_strings(string)
    try:
        return string.decode("utf-8-sig")
    except UnicodeDecodeError:
        return string.decode("latin-1")


def xml_strings(xml: str) -> Iterator[str]:
    """Of XMP metadata or an XFA form, well-formed or not."""
    xml = xml.replace("<![CDATA[", "").replace("]]>", "")
    for name, *values in (*_XML_STRING.findall(xml), *_XML_ATTRIBUTE.findall(xml)):
        value = html.unescape("".join(values)).strip()
        is_setting = ":" in name and _XML_SETTING.search(name) and "@" not in value
        if value and not (is_setting and name.startswith(("xmp", "st", "rdf"))):
            # In a name with a prefix, as in `pdfaProperty:name`, the last word is no label.
            yield f"{name}: {value}" if name.isalnum() and name != "name" else value
