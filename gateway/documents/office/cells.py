"""A workbook's cells, and the copies of them that pivot tables and charts keep."""

from functools import cache, partial

from lxml import etree

from gateway.documents.office import numbers
from gateway.documents.office.formulas import Formulas, refers_to_cells
from gateway.documents.office.markup import TEXT, Element, Strings, name_of, remove, rename, write
from gateway.documents.passages import Run, Slot, text_of

_CACHED_ITEMS = ("{*}s", "{*}n", "{*}d")


class Cells:
    """One for a file and the workbooks inside it, because a chart's data is such a workbook."""

    def __init__(self, strings: Strings, formulas: Formulas) -> None:
        self._strings = strings
        self._formulas = formulas
        self._shown: list[Run] = []
        self._numbers: list[tuple[str, Slot]] = []
        self._copies: list[tuple[Element, Slot]] = []

    def rich_text(self, holder: Element) -> Run:
        """A string that may be made of runs. Its pronunciation goes when it changes."""
        run = []
        for element in holder.iter("{*}t"):
            if name_of(element.getparent()) == "rPh":
                self._strings.add_text(element)
            elif element.text:
                write_run = partial(_write_run, holder, element)
                run.append(self._strings.on_edit(Slot(element.text), write_run))
        self._shown.append(run)
        return run

    def add_sheet(
        self, data: Element, shared: list[Run], displays: dict[str, numbers.Display]
    ) -> tuple[set[int], list[Element]]:
        """Gives the shared strings that it shows, and the elements that are no part of a grid."""
        namespace = data.tag.rpartition("}")[0] + "}"
        is_row, is_cell, is_value, is_formula, is_inline = (
            namespace + name for name in ("row", "c", "v", "f", "is")
        )
        rows: list[dict[int, Run]] = []
        used, others, last_row = set(), [], 0
        for row in data:
            if row.tag != is_row:
                others.append(row)
                continue
            if (number := int(row.get("r") or last_row + 1)) > last_row + 1:
                rows.append({})
            cells: dict[int, Run] = {}
            column, last_row = 0, number
            for cell in row:
                if cell.tag != is_cell and name_of(cell) != "cell":
                    others.append(cell)
                    continue
                column = _column(cell.get("r", "").rstrip("0123456789")) or column + 1
                for child in cell:
                    tag, run = child.tag, None
                    if tag == is_value and (text := child.text):
                        if (kind := cell.get("t", "n")) == "s":
                            used.add(index := int(text))
                            run = shared[index]
                        else:
                            run = self._value(cell, text, kind, displays)
                    elif tag == is_formula:
                        self._formulas.add(child)
                    elif tag == is_inline:
                        run = self.rich_text(child)
                    else:
                        others.append(child)
                    if run:
                        cells[column] = [*cells[column], " ", *run] if column in cells else run
            rows.append(cells)
        self._strings.add_table(rows, is_wording=True)
        return used, others

    def _value(
        self, cell: Element, text: str, kind: str, displays: dict[str, numbers.Display]
    ) -> Run:
        shown = displays.get(cell.get("s"), numbers.plain)(text) if kind == "n" else text
        slot = self._strings.on_edit(Slot(shown), partial(_write_cell, cell))
        self._numbers.append((text, slot))
        return [slot]

    def add_pivot_cache(self, definition: Element, records: Element | None) -> None:
        fields = definition.findall("{*}cacheFields/{*}cacheField")
        for field in fields:
            items = [{0: self._item(item, field), 1: "-"} for item in field.iter(*_CACHED_ITEMS)]
            self._strings.add_table([{0: [field.get("name", "")], 1: "-"}, *items])
        rows: list[dict[int, Run]] = [{n: [each.get("name", "")] for n, each in enumerate(fields)}]
        for record in records if records is not None else ():
            plain = (pair for pair in enumerate(record) if name_of(pair[1]) in ("s", "n", "d"))
            rows.append({column: self._item(item, fields[column]) for column, item in plain})
        self._strings.add_table(rows)

    def _item(self, item: Element, field: Element) -> Run:
        def write_item(slot: Slot) -> None:
            rename(item, "s")
            item.set("v", slot.edited())
            for summary in field.iterfind("{*}sharedItems"):  # it has the least and the greatest
                for key in set(summary.keys()) - {"count", "containsBlank"}:
                    del summary.attrib[key]

        slot = Slot(item.get("v", "").removesuffix("T00:00:00"))
        return [self._strings.on_edit(slot, write_item)]

    def add_chart_value(self, value: Element) -> None:
        series = next(value.iterancestors("{*}ser"), None)
        is_plotted = next(value.iterancestors("{*}val", "{*}yVal"), None) is not None
        label = series.findtext("{*}tx//{*}v", "") if series is not None and is_plotted else ""
        slot = self._strings.alone(numbers.plain(value.text or ""), label)
        self._copies.append((value, self._strings.on_edit(slot, id)))

    def write_back(self) -> None:
        """A chart's copy of a cell changes with the cell, though it has no heading above it."""
        if not self._copies:
            return
        changed = {numbers.plain(text): slot.edited() for text, slot in self._numbers if slot.edits}
        for run in self._shown:
            slots = [slot for slot in run if isinstance(slot, Slot)]
            if any(slot.edits for slot in slots):
                changed[text_of(run)] = "".join(slot.edited() for slot in slots)
        for value, slot in self._copies:
            if (new := slot.edited() if slot.edits else changed.get(slot.text)) is None:
                continue
            value.text = new
            if next(value.iterancestors("{*}numCache", "{*}numLit"), None) is not None:
                remove(value.getparent())


def _write_run(holder: Element, element: Element, slot: Slot) -> None:
    write(element, TEXT, slot.edited())
    for spelled in list(holder.iterchildren("{*}rPh")) if len(holder) > 1 else ():
        holder.remove(spelled)


def _write_cell(cell: Element, slot: Slot) -> None:
    value, formula = next(cell.iterchildren("{*}v")), next(cell.iterchildren("{*}f"), None)
    if formula is not None and formula.text and not refers_to_cells(formula.text):
        cell.remove(formula)  # it would only work the value out again
        formula = None
    if formula is not None or name_of(cell) == "cell":
        cell.set("t", "str")
        value.text = slot.edited()
    else:
        cell.set("t", "inlineStr")
        value.text = None
        rename(value, "is")
        etree.SubElement(value, value.tag[:-2] + "t").text = slot.edited()


@cache
def _column(letters: str) -> int:
    return _column(letters[:-1]) * 26 + ord(letters[-1].upper()) - 64 if letters else 0
