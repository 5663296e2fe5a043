"""Pictures: their text is read by OCR, and a value in it is painted over."""

import io
import math
import re
from functools import cache
from typing import Any

from PIL import Image, ImageDraw, ImageFont, ImageOps

from gateway.documents.layout import Box, Layout, edited_lines
from gateway.documents.model import MOST_PIXELS, Cover, Edits, Reading, Rebuilt, Unreadable
from gateway.documents.passages import Passages, Slot, last_word

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_PLAIN_PNG_CHUNKS = frozenset(b"IHDR PLTE IDAT IEND tRNS gAMA cHRM sRGB pHYs sBIT bKGD".split())
_SMALLEST_LABEL, _LARGEST_LABEL = 10, 48
_WORD_CHARACTER = re.compile(r"[A-Za-z0-9]")
Line = Any  # `ocr.Line`, whose module is slow to import


def read(data: bytes) -> Reading:
    from gateway.documents.ocr import lines_in

    original = _open(data)
    picture = _pixels(original)
    # Neither black nor white letters vanish on grey.
    flat = Image.alpha_composite(Image.new("RGBA", picture.size, "grey"), picture.convert("RGBA"))
    rows = [] if _is_even(flat) else _in_rows(lines_in(flat.convert("RGB")))
    passages = Passages()
    _slots(passages, rows)
    has_residue = _has_metadata(original, data) or _hides_pixels(picture)
    layout = [[tuple(line) for line in row] for row in rows]
    return Reading(passages.texts, passages.wording, has_residue=has_residue, layout=layout)


def rebuild(data: bytes, rows: list[list[Line]], edits: list[Edits]) -> Rebuilt:
    """The same size and format, with nothing but pixels in it."""
    original = _open(data)
    picture = _pixels(original)
    if picture.mode == "RGBA":
        picture.paste(0, mask=_clear_pixels(picture))
    passages = Passages()
    slots = _slots(passages, rows)
    passages.apply(edits)
    covers = [
        _paint(picture, line, *edit)
        for row, its_slots in zip(rows, slots, strict=True)
        for line, slot in zip(row, its_slots, strict=True)
        for edit in slot.merged_edits()
    ]
    form = "JPEG" if original.format == "MPO" else original.format or "PNG"
    is_lossless = form == "WEBP" and b"VP8L" in data[:64]
    options = {"JPEG": {"quality": 92}, "WEBP": {"quality": 92, "lossless": is_lossless}}
    picture.info = {}
    picture.save(out := io.BytesIO(), form, **options.get(form, {}))
    covers = [cover for cover in covers if cover.stand_in]
    return Rebuilt(out.getvalue(), covers=covers, text=edited_lines(slots))


def is_blank(data: bytes) -> bool:
    try:
        return _is_even(_pixels(_open(data)))
    except (OSError, Unreadable):
        return False


def _is_even(picture: Any) -> bool:
    return all(high - low < 8 for low, high in picture.getextrema())


def _open(data: bytes) -> Image.Image:
    too_large = Unreadable(f"it has more than {MOST_PIXELS:,} pixels")
    try:
        picture = Image.open(io.BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    if picture.width * picture.height > MOST_PIXELS:
        raise too_large
    # A camera's further frames are previews and depth maps, which are dropped.
    if getattr(picture, "is_animated", False) and picture.format != "MPO":
        raise Unreadable("it has more than one frame")
    return picture


def _pixels(original: Image.Image) -> Image.Image:
    """The right way up, as a viewer shows it."""
    picture = ImageOps.exif_transpose(original)
    if picture.mode.startswith("I"):  # 16 bits, which converting would clip
        picture = picture.convert("I").point(lambda value: value / 256)
    return picture.convert("RGBA" if picture.has_transparency_data else "RGB")


def _clear_pixels(picture: Image.Image) -> Image.Image:
    return picture.getchannel("A").point(lambda alpha: 255 * (alpha < 16))


def _hides_pixels(picture: Image.Image) -> bool:
    """What is transparent shows again wherever the alpha channel is dropped."""
    if picture.mode != "RGBA":
        return False
    return sum(map(bool, picture.convert("L").histogram(_clear_pixels(picture)))) > 1


def _has_metadata(picture: Any, data: bytes) -> bool:
    """Anything but pixels, such as a position, a thumbnail, or what was cropped off."""
    if picture.format == "JPEG":
        is_plain = all(name == "APP0" and len(body) <= 14 for name, body in picture.applist)
        return not is_plain or data.find(b"\xff\xd9") != len(data) - 2
    if picture.format != "PNG":
        return True
    position, name = 8, b""
    while name != b"IEND":
        if (name := data[position + 4 : position + 8]) not in _PLAIN_PNG_CHUNKS:
            return True
        position += 12 + int.from_bytes(data[position : position + 4])
    return position != len(data)


def _in_rows(lines: list[Line]) -> list[list[Line]]:
    def middle(line: Line) -> float:
        return float(sum(y for _, y in line.corners)) / 4

    rows: list[list[Line]] = []
    for line in sorted(lines, key=middle):
        height = math.dist(line.corners[0], line.corners[3])
        if rows and middle(line) - middle(rows[-1][0]) < 0.45 * height:
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row, key=lambda line: line.corners[0]) for row in rows]


def _slots(passages: Passages, rows: list[list[Line]]) -> list[list[Slot]]:
    boxes = [[Box(text, min(at)[0], max(at)[0]) for text, at, _ in row] for row in rows]
    return Layout(passages).add_page(boxes)


def _paint(picture: Image.Image, line: Line, start: int, end: int, stand_in: str) -> Cover:
    text, (top_left, top_right, _, bottom_left), middles = line
    while start and _WORD_CHARACTER.match(text, start - 1):
        start -= 1
    while _WORD_CHARACTER.match(text, end):
        end += 1
    length, height = math.dist(top_left, top_right), math.dist(top_left, bottom_left)
    # A letter's place is known only roughly, so the box reaches most of the way to the next.
    edge = 0.15 * height / length
    before, after = len(text[:start].rstrip()), len(text) - len(text[end:].lstrip())
    first = (2 * middles[before - 1] + middles[start]) / 3 if before else -edge
    last = (middles[end - 1] + 2 * middles[after]) / 3 if after < len(text) else 1 + edge

    def point(along: float, down: float) -> tuple[float, float]:
        x, y = (
            origin + along * (right - origin) + down * (below - origin)
            for origin, right, below in zip(top_left, top_right, bottom_left, strict=True)
        )
        return x, y

    draw = ImageDraw.Draw(picture)
    corners = [point(first, 0), point(last, 0), point(last, 1), point(first, 1)]
    draw.polygon(corners, fill="black")
    x, y = point((first + last) / 2, 0.5)
    if abs(top_right[1] - top_left[1]) < height / 2:
        _write_label(draw, (x, y), (last - first) * length, height, stand_in)
    return Cover(stand_in, round(x), round(y))


def _write_label(
    draw: ImageDraw.ImageDraw, middle: tuple[float, float], width: float, height: float, text: str
) -> None:
    """The stand-in, or only its id if no more fits. The next box may overlap this one's end."""
    for label, smallest in ((text, _SMALLEST_LABEL + 2), (last_word(text), _SMALLEST_LABEL - 1)):
        for size in range(min(int(0.8 * height), _LARGEST_LABEL), smallest - 1, -1):
            if _font(size).getlength(label) <= width - 0.4 * height:
                draw.text(middle, label, "white", _font(size), anchor="mm")
                return


_font = cache(ImageFont.load_default)
