"""Formulas, and the names of sheets and ranges that they refer to."""

import re

from gateway.documents.office.markup import TEXT, Element, Strings, write
from gateway.documents.passages import Slot

_LONGEST_SHEET_NAME = 31
_TOKEN = re.compile(
    r'''"(?P<string>(?:[^"]|"")*+)"'''
    r"|'(?P<sheets>(?:[^']|'')++)'(?=!)"
    r"|\[(?P<column>(?:[^\[\]'#]|'.)++)\]"
    r"|(?P<number>\d{5,}+)(?![\w.:])"
    r"|(?P<sheet>[\w.]++)(?=!)"
    r"|(?P<name>[\w.$]++)"
)
_ONE_SHEET = re.compile(r"[^:\[\]]+")
_REFERENCE = re.compile(r"(?<![\w.])(?:\$?[A-Z]{1,3}\$?\d+(?![\w(])|[A-Z]+:\$?[A-Z]+)|\[|!")


def refers_to_cells(formula: str) -> bool:
    return _REFERENCE.search(re.sub(r'"[^"]*"', "", formula)) is not None


class Formulas:
    """A value in a formula is replaced so that the formula still works."""

    def __init__(self, strings: Strings) -> None:
        self._strings = strings
        self._formulas: list[tuple[Element, str, str]] = []
        self._names: list[tuple[Element, str, Slot, bool]] = []
        self._slots: dict[str, Slot] = {}
        self._sheets: dict[str, str] = {}
        self._ranges: dict[str, str] = {}

    def add(self, element: Element, where: str = TEXT) -> None:
        formula = (element.text if where == TEXT else element.get(where)) or ""
        self._formulas.append((element, where, formula))
        for token in _TOKEN.finditer(formula):
            if (kind := token.lastgroup) in ("sheets", "sheet"):
                for name in _ONE_SHEET.findall(_content(token)):
                    self._slot(name)
            elif kind != "name":
                self._slot(_content(token))
        if "@" in formula and '"' not in formula:  # not a formula, whatever its place says
            self._strings.bound(self._strings.alone(formula), element, where)

    def add_name(self, element: Element, where: str, is_sheet: bool) -> None:
        if name := element.get(where):
            self._names.append((element, where, self._slot(name), is_sheet))

    def _slot(self, text: str) -> Slot:
        if text not in self._slots:
            self._slots[text] = self._strings.on_edit(self._strings.alone(text), id)
        return self._slots[text]

    def write_back(self) -> None:
        if not any(slot.edits for slot in self._slots.values()):
            return
        for element, where, slot, is_sheet in self._names:
            if slot.edits and is_sheet:
                element.set(where, self._sheet_name(slot.text))
            elif slot.edits:
                new = "_" + re.sub(r"\W", "_", slot.edited_as_name())
                element.set(where, _unique(new, slot.text, self._ranges))
        for element, where, formula in self._formulas:
            if (new := _TOKEN.sub(self._edited, formula)) != formula:
                write(element, where, new)

    def _sheet_name(self, name: str) -> str:
        if not (slot := self._slots[name]).edits:
            return self._sheets.get(name.lower(), name)
        return _unique(slot.edited_as_name()[:_LONGEST_SHEET_NAME], name, self._sheets)

    def _edited(self, token: re.Match[str]) -> str:
        kind, content = token.lastgroup, _content(token)
        if kind == "name":
            return self._ranges.get(content.lower(), content)
        if kind in ("sheets", "sheet"):
            new = _ONE_SHEET.sub(lambda name: self._sheet_name(name[0]), content)
            return token[0] if new == content else "'" + new.replace("'", "''") + "'"
        if not (slot := self._slots[content]).edits:
            return token[0]
        if kind == "column":
            return "[" + re.sub(r"[\[\]'#]", r"'\g<0>", slot.edited()) + "]"
        return '"' + slot.edited().replace('"', '""') + '"'


def _content(token: re.Match[str]) -> str:
    content = token[token.lastgroup or 0]
    if token.lastgroup == "string":
        return content.replace('""', '"')
    return re.sub("'(.)", r"\1", content) if "'" in content else content


def _unique(new: str, old: str, given: dict[str, str]) -> str:
    """Two names may have become the same `hidden`."""
    if old.lower() not in given:
        is_taken = new in given.values()
        given[old.lower()] = f"{new[: _LONGEST_SHEET_NAME - 5]}_{len(given)}" if is_taken else new
    return given[old.lower()]
