"""Walking one XML part: paragraphs, tables and sheets are read as their reader sees them."""

import re
from collections.abc import Callable
from urllib.parse import quote

from gateway.documents.office.cells import Cells
from gateway.documents.office.formulas import Formulas
from gateway.documents.office.markup import (
    Element,
    Strings,
    attribute,
    is_without_text,
    name_of,
    remove,
)
from gateway.documents.office.numbers import Display
from gateway.documents.passages import Run, Slot, joined
from gateway.text.spans import splice

_BREAKS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n"}
_TRACKED = {"ins": "inserted", "moveTo": "inserted", "del": "deleted", "moveFrom": "deleted"}
_FORMULAS = frozenset(
    "f formula formula1 formula2 definedName calculatedColumnFormula totalsRowFormula".split()
)
_MARGINS = re.compile("(?:odd|even|first)(?:Header|Footer)")
_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|K[\dA-F+-]{6}|\d{1,3}|[A-Za-z])')
_SHEET_NAMES = {"sheet": "name", "sheetName": "val", "worksheetSource": "sheet"}
_RANGE_NAMES = {
    "definedName": ("name",),
    "table": ("name", "displayName"),
    "worksheetSource": ("name",),
}
_MEANINGFUL = frozenset(
    "sheetData si t delText instrText delInstrText v binData p text tbl sdt noBreakHyphen fldChar"
    " Relationship Override s n d hyperlink name".split()
).union(_BREAKS, _TRACKED, _FORMULAS, _SHEET_NAMES, _RANGE_NAMES)
"""The elements that may matter for their name or their place, whatever text they have."""
_MOST_REMEMBERED = 20_000


class Paragraph:
    def __init__(self) -> None:
        self.now: list[Slot | str] = []
        self.before: list[Slot | str] = []
        """As it read before its tracked changes."""
        self.codes: list[Slot | str] = []
        """Those of its fields, such as a link's target."""
        self.change = ""

    def add(self, piece: Slot | str) -> None:
        if self.change != "deleted":
            self.now.append(piece)
        if self.change != "inserted":
            self.before.append(piece)


class PartReader:
    """Reads the parts of one package."""

    def __init__(
        self,
        strings: Strings,
        formulas: Formulas,
        cells: Cells,
        take_files: Callable[[Element], tuple[str, ...]],
    ) -> None:
        """`take_files` reads the files that an element holds, and names the places that had one."""
        self._strings = strings
        self._formulas = formulas
        self._cells = cells
        self._take_files = take_files
        self.displays: dict[str, Display] = {}
        self._shared: list[Run] = []
        self._shown: set[int] = set()
        self._lines: list[Run] = []
        self._paragraph: Paragraph | None = None
        self._formatting: set[tuple[object, ...]] = set()
        """Tags with attributes that hold nothing to read. They are most of a file, and recur."""

    def read(self, root: Element) -> None:
        self._strings.add_surroundings(root)
        self._strings.add(self._lines_in([root]), is_wording=True)

    def finish(self) -> None:
        """A shared string that no cell shows is still in the file."""
        for index, run in enumerate(self._shared):
            if index not in self._shown:
                self._strings.add(run)

    def _lines_in(self, elements: list[Element]) -> Run:
        outer = self._lines, self._paragraph
        self._lines, self._paragraph = [], None
        for element in elements:
            self._read(element)
        lines = self._lines
        self._lines, self._paragraph = outer
        return joined(lines, "\n")

    def _read(self, element: Element) -> None:
        opening = element.tag, *element.items()
        if opening in self._formatting and is_without_text(element):
            return self._read_all(element) if len(element) else None
        name, strings, paragraph = name_of(element), self._strings, self._paragraph
        strings.add_tail(element)
        taken = self._take_files(element)
        but = taken + self._read_references(element, name) if element.attrib else taken
        is_idle = not (strings.add_attributes(element, but) or but or name in _MEANINGFUL)
        if is_idle and len(self._formatting) < _MOST_REMEMBERED:
            self._formatting.add(opening)
        if name == "sheetData":
            shown, others = self._cells.add_sheet(element, self._shared, self.displays)
            self._shown |= shown
            return self._read_all(others)
        if name == "si":
            return self._shared.append(self._cells.rich_text(element))
        if paragraph and name in ("t", "delText", "instrText", "delInstrText"):
            slot = strings.bound(Slot(element.text or ""), element)
            (paragraph.codes.append if name.endswith("nstrText") else paragraph.add)(slot)
        elif name in _FORMULAS:
            self._formulas.add(element)
        elif name == "v" and name_of(element.getparent()) == "pt":
            self._cells.add_chart_value(element)
        elif element.text and _MARGINS.fullmatch(name):
            strings.add_split(strings.bound(Slot(element.text), element), _MARGIN_CODE)
        elif "#text" not in taken:
            strings.add_text(element)
        return self._read_children(element, name)

    def _read_all(self, elements: Element) -> None:
        for element in elements:
            self._read(element)

    def _read_children(self, element: Element, name: str) -> None:
        paragraph = self._paragraph
        if name in ("p", "text"):
            self._read_paragraph(element)
        elif name == "tbl":
            self._read_table(element)
        elif name == "sdt":
            self._read_control(element)
        elif paragraph and name in _TRACKED:
            outer = paragraph.change
            paragraph.change = "deleted" if outer == "deleted" else _TRACKED[name]
            self._read_all(element)
            paragraph.change = outer
        else:
            if paragraph and name in _BREAKS and name_of(element.getparent()) in ("r", "p"):
                paragraph.add(_BREAKS[name])
            elif paragraph and name == "noBreakHyphen":
                paragraph.add(self._strings.on_edit(Slot("-"), lambda _: remove(element)))
            elif paragraph and name == "fldChar":
                paragraph.codes.append("\n")
            self._read_all(element)

    def _read_paragraph(self, element: Element) -> None:
        outer, paragraph = self._paragraph, Paragraph()
        self._paragraph = paragraph
        self._read_all(element)
        self._paragraph = outer
        self._lines.append(paragraph.now)
        if paragraph.before != paragraph.now:
            self._strings.add(paragraph.before)
        self._strings.add(paragraph.codes)

    def _read_table(self, table: Element) -> None:
        rows: list[dict[int, Run]] = []
        for row in self._within(table, "tr"):
            rows.append(cells := {})
            column = int(attribute(row.find("{*}trPr/{*}gridBefore"), "val") or 0)
            for cell in self._within(row, "tc"):
                if run := self._lines_in([cell]):
                    cells[column] = run
                column += max(1, int(attribute(cell.find("{*}tcPr/{*}gridSpan"), "val") or 1))
        self._strings.add_table(rows, is_wording=True)

    def _within(self, parent: Element, name: str) -> list[Element]:
        """The rows of a table or the cells of a row. Whatever else it has is read on the way."""
        found = []
        for child in parent:
            if name_of(child) == name:
                found.append(child)
            elif name_of(child) in ("sdt", "sdtContent", "customXml"):
                self._strings.add_attributes(child)
                found += self._within(child, name)
            else:
                self._read(child)
        return found

    def _read_control(self, control: Element) -> None:
        """The title of a form's control is the label of what was typed into it."""
        paragraph = self._paragraph
        start = len(paragraph.now if paragraph else self._lines)
        self._read_all(control)
        typed = paragraph.now[start:] if paragraph else joined(self._lines[start:], "\n")
        if control.find("{*}sdtPr/{*}showingPlcHdr") is None:
            for title in ("alias", "tag"):
                if label := attribute(control.find("{*}sdtPr/{*}" + title), "val"):
                    self._strings.add_labelled(label, typed)

    def _read_references(self, element: Element, name: str) -> tuple[str, ...]:
        """Attributes that must stay a valid name or address. Gives those that it has dealt with."""
        if name == "Relationship" and element.get("TargetMode") == "External":
            slot = self._strings.alone(element.get("Target", ""))
            self._strings.on_edit(slot, lambda _: element.set("Target", _as_address(slot)))
        if name in ("Relationship", "Override"):
            return "Target", "PartName"
        if name in ("s", "n", "d") and name_of(element.getparent()) in ("r", "sharedItems"):
            return ("v",)  # read with the pivot cache's headings
        if name == "hyperlink" and element.get("location"):
            self._formulas.add(element, "location")
            return ("location",)
        taken = _RANGE_NAMES.get(name, ())
        for where in taken:
            self._formulas.add_name(element, where, is_sheet=False)
        if sheet := _SHEET_NAMES.get(name):
            self._formulas.add_name(element, sheet, is_sheet=True)
            return (*taken, sheet)
        return taken


def _as_address(slot: Slot) -> str:
    edits = [(start, end, quote(new, safe=":@*")) for start, end, new in slot.merged_edits()]
    return splice(slot.text, edits)
