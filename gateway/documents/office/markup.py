"""The strings of any XML part. What is not known to be structure is scanned."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from lxml import etree

from gateway.documents.model import Unreadable
from gateway.documents.passages import Passages, Slot

Element: TypeAlias = Any

TEXT, TAIL = "#text", "#tail"
_PARSER = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False, huge_tree=True)
_OFFICE = re.compile(
    r"https?://(?:schemas\.(?:openxmlformats\.org|microsoft\.com)|purl\.(?:oclc\.)?org|www\.w3\.org)/"
    r"|urn:schemas-microsoft-com:"
)
# A number, a keyword, a colour, an id, a range of cells, or the name of a schema.
_SETTING = re.compile(
    r"[\w.:$%{}#+-]{0,40}|[-\d.,;% ]*|(?:\$?[A-Z]{1,3}\$?\d+[: ]?)+"
    rf"|(?:(?:{_OFFICE.pattern})|application/)[\w./:#+-]*",
    re.ASCII,
)
_FREE_ATTRIBUTES = frozenset(
    "author initials userId userName displayName name descr title alt tooltip display string instr"
    " prompt promptTitle error errorTitle caption comment text v value displayText refreshedBy"
    " href user altText altTextSummary totalsRowLabel email".split()
)
_WITH_FREE_VALUE = frozenset(
    "alias tag docVar default listEntry statusText helpText name filter customFilter tblCaption"
    " tblDescription lvlText attr query connectString".split()
)
_FORMATTING_ATTRIBUTES = frozenset(
    "typeface panose ascii hAnsi cs eastAsia Ignorable Requires style path fmla eqn formula adj"
    " connectlocs textboxrect d points transform viewBox hashValue saltValue hash salt".split()
)
_FORMATTING = frozenset("lsdException font rFont altName compatSetting gd".split())
_WITH_SETTING_AS_TEXT = frozenset(
    "posOffset pctWidth pctHeight align col colOff row rowOff Anchor Row Column sqref tableStyleId"
    " created modified lastPrinted revision TotalTime Pages Words Characters CharactersWithSpaces"
    " Lines Paragraphs Slides Notes AppVersion DocSecurity HiddenSlides MMClips attrName"
    " ScaleCrop LinksUpToDate SharedDoc HyperlinksChanged formatCode".split()
)
_NAMED_BY_ATTRIBUTE = frozenset(("property", "docVar", "tag"))
_PEOPLE = frozenset(("creator", "lastModifiedBy", "author", "Manager"))


def parse(data: bytes) -> Element:
    try:
        root = etree.fromstring(data, _PARSER)
    except etree.XMLSyntaxError as error:
        if error.code == etree.ErrorTypes.ERR_NO_MEMORY:  # type: ignore[attr-defined]
            raise MemoryError from None
        raise Unreadable("it is damaged") from None
    declarations: Any = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise Unreadable("its XML declares entities")
    return root


def serialize(root: Element) -> bytes:
    """Without what stands outside the root, which means nothing to an office program."""
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True)


@cache
def _split(tag: object) -> tuple[bool, str]:
    if not isinstance(tag, str):  # a comment or a processing instruction
        return False, ""
    namespace, _, name = tag.rpartition("}")
    return _OFFICE.match(namespace, 1) is not None, name


def name_of(element: Element) -> str:
    """Its name without the namespace, if it is an element of the Office formats."""
    is_office, name = _split(element.tag)
    return name if is_office else ""


def attribute(element: Element, name: str) -> str:
    """In whatever namespace."""
    items = element.items() if element is not None else ()
    return next((value for key, value in items if _split(key)[1] == name), "")


def is_without_text(element: Element) -> bool:
    """Whether nothing but white space stands in it before its first child, or after it."""
    text, tail = element.text, element.tail
    return (not text or text.isspace()) and (not tail or tail.isspace())


def remove(element: Element) -> None:
    if (parent := element.getparent()) is not None:
        parent.remove(element)


def rename(element: Element, name: str) -> None:
    element.tag = etree.QName(etree.QName(element).namespace, name).text


def write(element: Element, where: str, text: str) -> None:
    if where == TAIL:
        element.tail = text
    elif where != TEXT:
        element.set(where, text)
    else:
        element.text = text
        name, tag = name_of(element), element.tag
        if name in ("t", "delText", "instrText") and "drawingml" not in tag:
            element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
        elif name and tag.partition("}")[0].endswith("VTypes"):
            rename(element, "lpwstr")  # it may have been a number or a date


class Strings(Passages):
    """Passages whose slots know how to write themselves back into XML."""

    def __init__(self) -> None:
        super().__init__()
        self._writers: list[tuple[Slot, Callable[[Slot], object]]] = []

    def on_edit(self, slot: Slot, writer: Callable[[Slot], object]) -> Slot:
        self._writers.append((slot, writer))
        return slot

    def bound(self, slot: Slot, element: Element, where: str = TEXT) -> Slot:
        return self.on_edit(slot, lambda _: write(element, where, slot.edited()))

    def fixed(self, text: str, what: str) -> None:
        """A string that the file cannot do without."""

        def refuse(_: Slot) -> None:
            raise Unreadable(f"{what} holds a sensitive value")

        self.on_edit(self.alone(text), refuse)

    def write_back(self) -> list[Slot]:
        """Gives the slots that changed."""
        changed = [(slot, writer) for slot, writer in self._writers if slot.edits]
        for slot, writer in changed:
            writer(slot)
        return [slot for slot, _ in changed]

    def add_attributes(self, element: Element, but: tuple[str, ...] = ()) -> bool:
        """Gives whether any of them is a text."""
        (is_office, name), count = _split(element.tag), len(self._writers)
        if not name or (is_office and name in _FORMATTING):
            return False
        for key, value in element.items():
            short = _split(key)[1]
            if not value or short in but:
                continue
            if not is_office:
                label = "" if short == "name" else short
            elif short == "val" and name in _WITH_FREE_VALUE:
                if name == "name" and name_of(element.getparent()) == "font":
                    continue
                label = attribute(element, "name") if name in _NAMED_BY_ATTRIBUTE else ""
            elif short in _FREE_ATTRIBUTES:
                label = short if short in _PEOPLE else ""
            elif short in _FORMATTING_ATTRIBUTES or _SETTING.fullmatch(value):
                continue
            else:
                label = ""
            self.bound(self.alone(value, label), element, key)
        return len(self._writers) > count

    def add_text(self, element: Element) -> None:
        is_office, name = _split(element.tag)
        text = element.text
        if not text or text.isspace():
            return
        if is_office and name in _WITH_SETTING_AS_TEXT and _SETTING.fullmatch(text.strip()):
            return
        label = name if name in _PEOPLE or not is_office else ""
        if (parent := element.getparent()) is not None:
            if name == "i4" and name_of(parent) == "variant" and len(text) < 6:
                return  # how many sheets or slides there are
            if name_of(parent) in _NAMED_BY_ATTRIBUTE:
                label = attribute(parent, "name")
            elif name and not is_office:
                self.bound(self.alone(text, f"{_split(parent.tag)[1]}.{name}"), element)
        self.bound(self.alone(text, label), element)

    def add_tail(self, element: Element) -> None:
        if element.tail and not element.tail.isspace():
            self.bound(self.alone(element.tail), element, TAIL)

    def add_surroundings(self, root: Element) -> None:
        """What stands outside the root, and the names of namespaces."""
        for sibling in (*root.itersiblings(preceding=True), *root.itersiblings()):
            self.alone(sibling.text or "")
        for namespace in root.nsmap.values():
            if not _OFFICE.match(namespace):
                self.fixed(namespace, "the name of an XML namespace in it")
