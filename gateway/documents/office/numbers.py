"""A cell's number as its reader sees it, since that is the form in which a value is recognised."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta

from gateway.documents.office.markup import Element

_BUILT_IN_DATES = {*range(14, 18), 22, *range(27, 32), 36, *range(50, 55), 57, 58}
_REMARK = re.compile(r"\[[^\]]*\]|[_*].")
_LITERAL = re.compile(r'"[^"]*"|\\.')
_DIGIT_MASK = re.compile(r"[-0#() +/]*[0#][-0#() +/]*")

Display = Callable[[str], str]


def displays_of(styles: Element, counts_from_1904: bool) -> dict[str, Display]:
    """By a cell's style. Styles that show a plain number are left out."""
    codes = {
        each.get("numFmtId"): each.get("formatCode", "")
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    epoch = datetime(1904, 1, 1) if counts_from_1904 else datetime(1899, 12, 30)
    displays: dict[str, Display] = {}
    for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        number = style.get("numFmtId", "0")
        sections = _REMARK.sub("", codes.get(number, "")).split(";")
        masks = [re.sub(r'["\\]', "", section) for section in sections]
        is_date = re.search("[dy]", _LITERAL.sub("", sections[0]), re.IGNORECASE)
        if is_date or (number not in codes and int(number) in _BUILT_IN_DATES):
            displays[str(index)] = _as_date(epoch)
        elif len(masks[0].strip()) > 2 and all(map(_DIGIT_MASK.fullmatch, masks)):
            displays[str(index)] = _in_mask(masks)
    return displays


def plain(number: str) -> str:
    """With the 15 digits that a spreadsheet keeps, and a whole number without an exponent."""
    if number.isdigit() or (len(number) < 12 and "E" not in number.upper()):
        return number.removesuffix(".0")
    try:
        value = float(number)
    except ValueError:
        return number
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e21 else f"{value:.15g}"


def _as_date(epoch: datetime) -> Display:
    def show(number: str) -> str:
        try:
            moment = epoch + timedelta(seconds=round(float(number) * 86400))
        except (ValueError, OverflowError):
            return plain(number)
        return moment.isoformat(" ").removesuffix(" 00:00:00")

    return show


def _in_mask(masks: list[str]) -> Display:
    """Such as `000-00-0000`. Of several, the first with room for all the digits counts."""

    def show(number: str) -> str:
        digits = list(number := plain(number))
        fitting = (mask for mask in masks if mask.count("0") + mask.count("#") >= len(digits))
        if not number.isdigit() or not (mask := next(fitting, "")):
            return number
        shown = [
            (digits.pop() if digits else mark.strip("#")) if mark in "0#" else mark
            for mark in reversed(mask)
        ]
        return "".join(reversed(shown)).strip()

    return show
