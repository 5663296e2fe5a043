"""An Office file as a ZIP archive of parts: each is read, handed on as a file, or refused."""

import base64
import gc
import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from urllib.parse import unquote

from gateway.documents.model import MOST_UNPACKED_BYTES, Edits, Reading, Unreadable
from gateway.documents.office import markup
from gateway.documents.office.cells import Cells
from gateway.documents.office.formulas import Formulas
from gateway.documents.office.markup import TEXT, Element, Strings, name_of
from gateway.documents.office.numbers import displays_of
from gateway.documents.office.parts import PartReader
from gateway.documents.passages import Slot, printable_strings
from gateway.documents.pictures import is_blank

MOST_PARTS = 10_000
_MOST_DEPTH = 3
_MOST_KEPT_BYTES = 16 << 20
_CONTENT_TYPES = "[Content_Types].xml"
_XML_NAMES = (".xml", ".rels", ".vml", ".svg", ".psmdcp")
_FONT_NAMES = (".odttf", ".ttf", ".fntdata")
_USUAL_NAME = re.compile(
    r"\[Content_Types\]\.xml|(?:_rels/|[A-Za-z]++(?:_Excel_\w*?)?\d{0,4}[/.]?|\.)++"
)
_DATA_URL = re.compile(r"data:[\w/+.-]*;base64,")
_WORD = re.compile(rb"[\w.@+-]{9,}")
_DISTINCTIVE = re.compile(r"(?=.*[A-Za-z])(?=.*[\d@])[\w.@+-]{9,}", re.ASCII)


_last_read: dict[bytes, "_File"] = {}
"""The same process is usually asked to rebuild it next, and then need not parse it again."""


def read(data: bytes) -> Reading:
    _last_read.clear()
    file = _parsed(data)
    if file.unpacked_bytes < _MOST_KEPT_BYTES:
        _last_read[data] = file
    file.reading.texts, file.reading.wording = file.strings.texts, file.strings.wording
    return file.reading


def _parsed(data: bytes) -> "_File":
    gc.collect()
    gc.disable()  # a large sheet makes millions of objects, none of which is garbage
    try:
        return _File(data)
    finally:
        gc.enable()


def rebuild(data: bytes, edits: list[Edits], files: dict[str, bytes]) -> bytes:
    """`files` has the new bytes of those of the reading's files that changed."""
    file = _last_read.pop(data, None) or _parsed(data)
    file.strings.apply(edits)
    file.formulas.write_back()
    file.replaced = _distinctive(file.strings.write_back())
    file.cells.write_back()
    return file.package.write(files)


def _distinctive(slots: list[Slot]) -> set[bytes]:
    """Replaced strings that cannot stand anywhere else in the file by chance."""
    values = (slot.text[start:end] for slot in slots for start, end, new in slot.edits if new)
    return {value.encode() for value in values if _DISTINCTIVE.fullmatch(value)}


class _File:
    """What the outermost package shares with those inside it."""

    def __init__(self, data: bytes) -> None:
        self.reading = Reading()
        self.strings = Strings()
        self.formulas = Formulas(self.strings)
        self.cells = Cells(self.strings, self.formulas)
        self.replaced: set[bytes] = set()
        self._parts = self.unpacked_bytes = 0
        self.package = _Package(self, data, "", 0)

    def unpack(self, data: bytes) -> dict[str, bytes]:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            if _CONTENT_TYPES not in archive.namelist():
                raise Unreadable("it is an archive, and not a DOCX, XLSX or PPTX file")
            self._parts += len(entries)
            self.unpacked_bytes += sum(entry.file_size for entry in entries)
            if self._parts > MOST_PARTS:
                raise Unreadable(f"it has more than {MOST_PARTS:,} parts")
            if self.unpacked_bytes > MOST_UNPACKED_BYTES:
                raise Unreadable(f"it unpacks to more than {MOST_UNPACKED_BYTES >> 20} MB")
            if any(entry.flag_bits & 1 for entry in entries):
                raise Unreadable("it is locked with a password")
            parts = {}
            for entry in entries:
                with archive.open(entry) as part:  # no further than its header says
                    parts[entry.filename] = part.read(entry.file_size + 1)
                self.strings.alone(printable_strings(entry.comment + b"\n" + entry.extra))
            self.strings.alone(printable_strings(archive.comment))
            self.reading.has_residue |= len(parts) < len(entries) or _has_gaps(archive, data)
        return {name: part for name, part in parts.items() if not name.endswith("/")}


def _has_gaps(archive: zipfile.ZipFile, data: bytes) -> bool:
    """Whether there are bytes that belong to no entry, such as those of a deleted one."""
    position = 0
    for entry in sorted(archive.infolist(), key=lambda entry: entry.header_offset):
        start = entry.header_offset
        if not 0 <= start - position <= (24 if position else 0):  # an entry's sizes may follow it
            return True
        lengths = (int.from_bytes(data[at : at + 2], "little") for at in (start + 26, start + 28))
        position = start + 30 + sum(lengths) + entry.compress_size
    is_index_next = b"PK\1\2" in data[position : position + 28]
    return not is_index_next or not data[-22 - len(archive.comment) :].startswith(b"PK\5\6")


class _Package:
    def __init__(self, file: _File, data: bytes, path: str, depth: int) -> None:
        if depth > _MOST_DEPTH:
            raise Unreadable(f"it has files within files, more than {_MOST_DEPTH} deep")
        self._file, self._path, self._depth = file, path, depth
        self._parts = file.unpack(data)
        self._trees: dict[str, Element] = {}
        self._packages: dict[str, _Package] = {}
        self._spare: set[str] = set()
        self._inline: list[tuple[Element, str, str, str]] = []
        self._copies: list[tuple[Element, str]] = []
        for name, part in self._parts.items():
            if not _USUAL_NAME.fullmatch(name):
                file.strings.fixed(name, "the name of one of its parts")
            self._sort(name, part)
        self._read_trees()

    def _sort(self, name: str, part: bytes) -> None:
        file, lowered = self._file, name.lower()
        is_thumbnail = lowered.startswith("docprops/thumbnail")
        if not part or (lowered.endswith(_FONT_NAMES) and _is_font(part)):
            return
        if lowered.endswith(_XML_NAMES):
            # Excel leaves line breaks in its VML unclosed.
            closed = part.replace(b"<br>", b"<br/>") if lowered.endswith(".vml") else part
            self._trees[name] = markup.parse(closed)
        elif "/printersettings/" in lowered or (is_thumbnail and is_blank(part)):
            self._spare.add(name)
            file.strings.alone(printable_strings(part))
        elif part.startswith(b"PK\3\4") and _CONTENT_TYPES.encode() in part:
            self._packages[name] = _Package(file, part, f"{self._path}{name}/", self._depth + 1)
        else:
            file.reading.files[self._path + name] = part
            if is_thumbnail:
                self._spare.add(name)
                file.reading.spare.add(self._path + name)

    def _read_trees(self) -> None:
        file = self._file
        reader = PartReader(file.strings, file.formulas, file.cells, self._take_files)
        roots = {name_of(root): root for root in self._trees.values()}
        if "styleSheet" in roots and "workbook" in roots:
            epoch = markup.attribute(roots["workbook"].find("{*}workbookPr"), "date1904")
            reader.displays = displays_of(roots["styleSheet"], epoch in ("1", "true"))
        unheaded = {name for name, root in self._trees.items() if _is_records(root)}
        for name, root in sorted(self._trees.items(), key=lambda item: name_of(item[1]) != "sst"):
            reader.read(root)
            if name_of(root) == "pivotCacheDefinition":
                linked = (target for source, _, target in self._links() if source == name)
                records = next((target for target in linked if target in unheaded), "")
                file.cells.add_pivot_cache(root, self._trees.get(records))
                unheaded.discard(records)
        reader.finish()
        if unheaded:
            raise Unreadable("it has a pivot table's records without their headings")

    def _take_files(self, element: Element) -> tuple[str, ...]:
        taken = []
        places = element.items() if element.attrib else []
        if name_of(element) == "binData":
            places.append((TEXT, element.text or ""))
        for where, value in places:
            if where.endswith("}gfxdata"):  # a copy of a shape, for newer versions of Office
                _Package(self._file, base64.b64decode(value), self._new_path(), self._depth + 1)
                self._copies.append((element, where))
            elif (header := _DATA_URL.match(value)) or where == TEXT:
                prefix, path = header[0] if header else "", self._new_path()
                self._file.reading.files[path] = base64.b64decode(value[len(prefix) :])
                self._inline.append((element, where, prefix, path))
            else:
                continue
            taken.append(where.rpartition("}")[2])
        return tuple(taken)

    def _new_path(self) -> str:
        return f"{self._path}#{len(self._inline) + len(self._copies)}/"

    def _links(self) -> Iterator[tuple[str, Element, str]]:
        """Each relationship, between the names of the parts that it leads from and to."""
        for name, root in self._trees.items():
            if name_of(root) == "Relationships":
                folder = posixpath.dirname(posixpath.dirname(name))
                source = posixpath.join(folder, posixpath.basename(name).removesuffix(".rels"))
                for link in root.findall("{*}Relationship"):
                    target = posixpath.join("/", folder, unquote(link.get("Target", "")))
                    yield source, link, posixpath.normpath(target).lstrip("/")

    def _drop_spare_parts(self) -> None:
        for source, link, target in list(self._links()):
            if target in self._spare:
                markup.remove(link)
                for setup in self._trees[source].iter("{*}pageSetup") if source else ():
                    for key in filter(partial(re.search, "}id$"), setup.keys()):
                        del setup.attrib[key]
        for declared in self._trees[_CONTENT_TYPES].findall("{*}Override"):
            if declared.get("PartName", "").lstrip("/") in self._spare:
                markup.remove(declared)
        for element, where in self._copies:
            del element.attrib[where]

    def write(self, files: dict[str, bytes]) -> bytes:
        self._drop_spare_parts()
        for element, where, prefix, path in self._inline:
            if path in files:
                markup.write(element, where, prefix + base64.b64encode(files[path]).decode())
        with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
            for name, part in self._parts.items():
                if name in self._spare:
                    continue
                if name in self._trees:
                    part = markup.serialize(self._trees[name])
                    self._check(part)
                elif name in self._packages:
                    part = self._packages[name].write(files)
                # With no time in it, the same file gives the same bytes, as prompt caches need.
                entry = zipfile.ZipInfo(name)
                archive.writestr(entry, files.get(self._path + name, part), zipfile.ZIP_DEFLATED, 3)
        return out.getvalue()

    def _check(self, part: bytes) -> None:
        """A second look, which knows nothing of where a format keeps its text."""
        if self._file.replaced and not self._file.replaced.isdisjoint(_WORD.findall(part)):
            raise Unreadable("it holds a sensitive value in a place where it cannot be replaced")


def _is_records(root: Element) -> bool:
    return name_of(root) == "pivotCacheRecords"


def _is_font(part: bytes) -> bool:
    """TrueType names its tables at the start, and Embedded OpenType has a mark of its own."""
    return b"maxp" in part[:1024] or part[34:36] == b"LP"
