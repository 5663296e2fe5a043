"""A plain PDF of text and pictures, with one page for each page of the original."""

import io
import re
import textwrap
import zlib
from typing import NamedTuple

from PIL import Image

_FONT_SIZE, _LEADING, _MARGIN = 9, 11, 36
_WIDTH, _HEIGHT, _TALLEST = 612, 792, 14400
_COLUMNS = 110
_LATIN = re.compile("([ -~\xa1-\xff]+)")
_TO_UNICODE = b"""/CIDInit /ProcSet findresource begin 12 dict begin begincmap
/CMapName /Same def 1 begincodespacerange <0000> <FFFF> endcodespacerange
%s endcmap CMapName currentdict /CMap defineresource pop end end"""
# Neither font is embedded: every viewer has the first, and most have the second.
_FONTS = b"""<< /Latin << /Type /Font /Subtype /Type1 /BaseFont /Helvetica
/Encoding /WinAnsiEncoding >> /Other %d 0 R >>"""
_OTHER_FONT = b"""<< /Type /Font /Subtype /Type0 /BaseFont /STSong-Light /Encoding /UniGB-UCS2-H
/ToUnicode %d 0 R /DescendantFonts [<< /Type /Font /Subtype /CIDFontType0 /BaseFont /STSong-Light
/CIDSystemInfo << /Registry (Adobe) /Ordering (GB1) /Supplement 4 >> /FontDescriptor
<< /Type /FontDescriptor /FontName /STSong-Light /Flags 6 /FontBBox [0 -200 1000 900]
/ItalicAngle 0 /Ascent 880 /Descent -120 /CapHeight 880 /StemV 90 >> >>] >>"""


class Sheet(NamedTuple):
    text: str
    pictures: list[bytes]


class _Objects:
    def __init__(self) -> None:
        self.bodies = [b"<< /Type /Catalog /Pages 2 0 R >>", b""]
        self._pictures: dict[bytes, tuple[int, int, int]] = {}

    def add(self, body: bytes) -> int:
        self.bodies.append(body)
        return len(self.bodies)

    def stream(self, data: bytes, entries: bytes = b"") -> int:
        if not entries:
            data, entries = zlib.compress(data, 1), b"/Filter /FlateDecode"
        return self.add(b"<< %s /Length %d >>\nstream\n%s\nendstream" % (entries, len(data), data))

    def picture(self, data: bytes) -> tuple[int, int, int]:
        """Its number, width and height."""
        if data not in self._pictures:
            picture = Image.open(io.BytesIO(data)).convert("RGBA")
            flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
            flat.convert("RGB").save(out := io.BytesIO(), "JPEG", quality=85)
            entries = b"/Subtype /Image /Width %d /Height %d /ColorSpace /DeviceRGB" % picture.size
            entries += b" /Type /XObject /BitsPerComponent 8 /Filter /DCTDecode"
            self._pictures[data] = (self.stream(out.getvalue(), entries), *picture.size)
        return self._pictures[data]

    def as_file(self) -> bytes:
        out, offsets = bytearray(b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n"), []
        for number, body in enumerate(self.bodies, 1):
            offsets.append(b"%010d 00000 n \n" % len(out))
            out += b"%d 0 obj\n%s\nendobj\n" % (number, body)
        size, start = len(offsets) + 1, len(out)
        out += b"xref\n0 %d\n0000000000 65535 f \n%s" % (size, b"".join(offsets))
        out += b"trailer\n<< /Size %d /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n" % (size, start)
        return bytes(out)


def write(sheets: list[Sheet]) -> bytes:
    objects = _Objects()
    blocks = sorted({ord(letter) >> 8 for sheet in sheets for letter in set(sheet.text)})
    ranges = b"1 beginbfrange <%02X00> <%02XFF> <%02X00> endbfrange\n"
    same = b"".join(ranges % (block, block, block) for block in {*blocks, 255} if block < 256)
    other = objects.add(_OTHER_FONT % objects.stream(_TO_UNICODE % same))
    fonts = objects.add(_FONTS % other)
    pages = b" ".join(b"%d 0 R" % _page(objects, sheet, fonts) for sheet in sheets)
    objects.bodies[1] = b"<< /Type /Pages /Kids [%s] /Count %d >>" % (pages, len(sheets))
    return objects.as_file()


def _page(objects: _Objects, sheet: Sheet, fonts: int) -> int:
    """It is as tall as its content needs, so that page numbers stay what they were."""
    drawn, names, used = [], [], float(_MARGIN)
    for number, width, height in map(objects.picture, sheet.pictures):
        scale = min(0.75, (_WIDTH - 2 * _MARGIN) / width)
        used += height * scale + _LEADING
        place = (width * scale, height * scale, _MARGIN, _LEADING - used, number)
        drawn.append(b"q %.2f 0 0 %.2f %d %.2f cm /P%d Do Q" % place)
        names.append(b"/P%d %d 0 R" % (number, number))
    lines = [part for line in sheet.text.expandtabs(4).splitlines() for part in _wrapped(line)]
    drawn.append(b"BT %d TL %d %.2f Td" % (_LEADING, _MARGIN, -used))
    drawn += [*map(_shown, lines), b"ET"]
    height = max(_HEIGHT, round(used) + len(lines) * _LEADING + _MARGIN)
    scale = min(1, _TALLEST / height)
    top = min(height, _TALLEST)
    content = objects.stream(b"%.4f 0 0 %.4f 0 %d cm\n" % (scale, scale, top) + b"\n".join(drawn))
    width = max([_WIDTH, *(2 * _MARGIN + _width(line) for line in lines)])
    return objects.add(
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 %d %d] /Contents %d 0 R"
        b" /Resources << /Font %d 0 R /XObject << %s >> >> >>"
        % (min(width, _TALLEST), top, content, fonts, b" ".join(names))
    )


def _wrapped(line: str) -> list[str]:
    """Only at spaces, so that no stand-in is cut."""
    if len(line) <= _COLUMNS:
        return [line]
    return textwrap.wrap(line, _COLUMNS, break_long_words=False, break_on_hyphens=False)


def _width(line: str) -> int:
    return round(len(line) * _FONT_SIZE * (0.54 if line.isascii() else 1))


def _shown(line: str) -> bytes:
    operators = [b"T*"]
    for index, piece in enumerate(_LATIN.split(line)):
        font, encoding = (b"Latin", "latin-1") if index % 2 else (b"Other", "utf-16-be")
        if piece:
            codes = re.sub("[^\0-\uffff]", "\ufffd", piece).encode(encoding, "replace")
            operators.append(b"/%s %d Tf <%s> Tj" % (font, _FONT_SIZE, codes.hex().encode()))
    return b" ".join(operators)
