"""The lines of text in a picture, and where each of their characters is."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import cv2
import numpy as np
from rapidocr import RapidOCR

Point = tuple[float, float]

_LINE_HEIGHT = 48
"""The recognition model's."""
_SQUEEZE = 0.8
"""Recognition takes time by the width of a line, and reads narrower letters as well."""
_TILE_PIXELS, _TALLEST_BAND, _BAND_OVERLAP = 1_100_000, 1200, 100
_FAINTEST_STEP, _MARGIN = 10, 24
_SURE = 0.85


class Line(NamedTuple):
    text: str
    corners: list[Point]
    """Clockwise from the top left, as the line is read."""
    middles: list[float]
    """Of each character, as a share of the line's length."""


@cache
def _engine() -> Any:
    """It is given the models that came with the package, so that it never downloads any."""
    models = sorted(str(path) for path in (files("rapidocr") / "models").iterdir())
    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.use_cls": False,
            "Global.use_preprocess_img": False,
            "Global.use_vertical_padding": False,
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "EngineConfig.onnxruntime.inter_op_num_threads": 1,
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
            "Det.model_path": next(path for path in models if "_det" in path.rpartition("/")[2]),
            "Det.limit_side_len": 32,
            "Det.max_candidates": 100_000,
            "Det.box_thresh": 0.4,
            "Rec.model_path": next(path for path in models if "_rec" in path.rpartition("/")[2]),
            "Rec.rec_img_shape": [3, _LINE_HEIGHT, _LINE_HEIGHT],
        }
    )


def lines_in(picture: Any) -> list[Line]:
    """`picture` is a Pillow image in RGB."""
    cv2.setNumThreads(1)
    pixels = np.ascontiguousarray(np.asarray(picture)[:, :, ::-1])
    lines = (_read(pixels, corners) for corners in _boxes(pixels))
    return [line for line in lines if line.text.strip()]


def _boxes(pixels: Any) -> Iterator[Any]:
    """Blank stretches are cut out first. They take time, and the model overlooks a lone line."""
    height, width = pixels.shape[:2]
    rows, columns = _busy(pixels), _busy(cv2.transpose(pixels))
    if not (len(rows) and len(columns)):
        return
    busy = pixels[rows][:, columns]
    # The wider a picture, the larger its print tends to be.
    scale = 1 if height * width < _TILE_PIXELS else min(0.75, max(0.5, 1450 / width), 2400 / width)
    for corners in _boxes_in_bands(busy, scale):
        # A box is larger than its letters, so its corners may lie beyond a cut. These points don't.
        inwards = np.sign(corners.mean(axis=0) - corners) * 0.35 * _sides(corners).min()
        xs, ys = np.clip(corners + inwards, 0, (len(columns) - 1, len(rows) - 1)).astype(int).T
        yield (corners + np.stack([columns[xs] - xs, rows[ys] - ys], axis=1)).astype(np.float32)


def _sides(corners: Any) -> Any:
    """Its length along the line, and across."""
    return np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)


def _busy(pixels: Any) -> Any:
    """The numbers of the rows that are near one that differs from the row above."""
    steps = cv2.absdiff(pixels[1:], pixels[:-1]) if len(pixels) > 1 else pixels * 0
    differs = steps.reshape(len(steps), -1).max(axis=1) > _FAINTEST_STEP
    near = np.convolve(differs, np.ones(2 * _MARGIN + 2))[_MARGIN : _MARGIN + len(pixels)]
    return np.flatnonzero(near)


def _boxes_in_bands(pixels: Any, scale: float) -> Iterator[Any]:
    size = max(1, round(pixels.shape[1] * scale)), max(1, round(len(pixels) * scale))
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    band = min(_TILE_PIXELS // size[0], _TALLEST_BAND)
    for top in range(0, max(1, size[1] - _BAND_OVERLAP), band):
        tile = small[top : top + band + _BAND_OVERLAP]
        # The model takes multiples of 32, and padding keeps the letters sharper than stretching.
        padded = cv2.copyMakeBorder(
            tile, 0, -len(tile) % 32, 0, -size[0] % 32, cv2.BORDER_REPLICATE
        )
        found = _engine()(padded, use_det=True, use_rec=False).boxes
        for corners in () if found is None else found:
            middle = corners[:, 1].mean() - _BAND_OVERLAP / 2
            if (middle >= 0 or not top) and (middle < band or top + len(tile) == size[1]):
                yield (corners + np.array([0, top])) / scale


def _read(pixels: Any, corners: Any) -> Line:
    """Sideways or upside down, if it reads better that way."""
    along, across = _sides(corners)
    if across > 1.5 * along:
        corners = np.roll(corners, -1, axis=0)
    line, score = _recognised(pixels, corners)
    if score < _SURE and max(along, across) > 2 * min(along, across):
        turned, turned_score = _recognised(pixels, np.roll(corners, 2, axis=0))
        if turned_score > score:
            return turned
    return line


def _recognised(pixels: Any, corners: Any) -> tuple[Line, float]:
    along, across = (max(1, round(side)) for side in _sides(corners))
    upright = np.array([[0, 0], [along, 0], [along, across], [0, across]], np.float32)
    strip = cv2.warpPerspective(
        pixels,
        cv2.getPerspectiveTransform(corners, upright),
        (along, across),
        flags=cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REPLICATE,
    )
    size = max(16, round(along / across * _LINE_HEIGHT * _SQUEEZE)), _LINE_HEIGHT
    method = cv2.INTER_AREA if across > _LINE_HEIGHT else cv2.INTER_CUBIC
    strip = cv2.resize(strip, size, interpolation=method)
    result = _engine()(strip, use_det=False, use_rec=True, return_word_box=True)
    text, words = result.txts[0], result.word_results[0]
    columns = (column for word in words.word_cols for column in word)
    middles: list[float] = []
    for letter in text:  # a space has no column, and takes that of the letter before it
        before = middles[-1] if middles else 0
        middles.append(before if letter.isspace() else (next(columns) + 0.5) / words.line_txt_len)
    return Line(text, [(float(x), float(y)) for x, y in corners], middles), result.scores[0]
