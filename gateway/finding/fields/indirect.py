"""Notations that name a field in one place and give its value in another."""

import html
import re
from collections.abc import Iterator

from gateway.finding.fields.literals import CLOSED_STRING, NULLS, read_value
from gateway.finding.fields.markup import after_breaks
from gateway.finding.fields.model import Leaf, Path, Reading, leaf

# A missing field has no value, so its error quotes the record around it.
_PRINTED = re.compile(r"\r?\n[^\n]{0,2000}? \[type=(?!missing)\w++, input_value=")
_VIOLATED = re.compile(r"\)=\(([^\n]{1,500}?)\) (?:already exists|is not present|is still ref)")
_LOCATION = re.compile(r"""loc["']: ?[\[(][^\[\]()]*+\Z""")
_SERIALIZED = re.compile(
    rf"""loc["']: ?[\[(](?P<path>[^\[\]()]{{1,400}}+)[\])],\s*+["']msg["']: ?(?!.Field required)"""
    rf"""{CLOSED_STRING},\s*+(?P<quote>["'])input["']: ?"""
)
_NAMING = re.compile(r"""(?:(?i:name|key|field|label|path)["']?[:=] ?|textbox |combobox )["']\Z""")
_OTHER_MEMBER = rf"""[,\s]++["']?(?!name\b)\w[\w-]*+(?:["']?[:=] ?(?:{CLOSED_STRING}|[\w.]++))?"""
_NAMED = re.compile(
    rf"""["'](?:(?P<others>(?:{_OTHER_MEMBER}){{0,8}}?)"""
    r"""(?:[,\s]++(?P<quote>["']?)[Vv]alue["']?[:=] ?"""
    r"|>(?P<text>[^<\s][^<]{0,2000}+)<(?:/(?!a>|button)|br))"
    r"|(?:(?: \[[\w=]++\])*+: |\r?\n\r?\n(?=[^\n]*+\n--))(?P<line>[^\r\n]++))"
)
_FLAT = re.compile(r"""["']|[-\w.]++(?![\w.(])|\[[^\[\]{}()]*+\]|\{[^\[\]{}()]*+\}""")
_VALUE_FIRST = re.compile(
    rf"""(?<![\w-])[Vv]alue(?P<quote>["']?)[:=] ?"""
    rf"""(?={CLOSED_STRING}[,\s]++["']?\w++["']?[:=] ?.\Z)"""
)
_SHORTENED = re.compile(
    r"input_value=\[?(?:\{|\w++\()[^\n]{4,24}?(?P<rest>\.\.\.(?=[^\n]{15,24}, input_type=)"
    r"""(?:(?P<key>[\w -]*+)(?:'?: |=)(?:'[^'\n]*+|"[^"\n]*+|[^,})\n]*+)"""
    r"""|(?![, ]*+'[\w -]++': |'?[,})])[^\n]{1,24}?"""
    r"""(?=(?:\\*+["'])?(?:, '|, \w++='|[\]})]++, input_type=))))"""
)
_DUMPED_SCALAR = re.compile(
    r'string\(\d++\) "((?s:.*?))(?:"(?=\r?$)|\Z)|(?:int|float|bool)\(([-+.\w]++)\)', re.M
)
_DUMPED = re.compile(
    r'"(?::protected|:"[\w\\]++":private)?\]=>\r?\n( *+)'
    rf"(?:{_DUMPED_SCALAR.pattern}|(?:array|object)\([^\n]*+(?:\n\1 [^\n]*+)*+)",
    re.M,
)
_SERIES_END = re.compile(r", (?:Length: \d++, )?dtype: ")
_SERIES_ROW = re.compile(r"\S[^\n]{0,40}? {4,}+(\S[^\r\n]*+)\r?\n")


def read_named(text: str, start: int, end: int) -> Reading | None:
    """`{"name": "email", "value": …}`, JSON Patch or `<field name="email">`, around the name."""
    if not _NAMING.search(text, max(0, start - 12), start):
        return None
    if not (named := _NAMED.match(text, end)):
        first = _VALUE_FIRST.search(text, max(0, start - 200), start)
        return read_value(text, first.end(), first["quote"]) if first else None
    if named["line"]:
        return Reading(leaf(*named.span("line"), named["line"]), named.end())
    if named["text"]:
        found = leaf(*named.span("text"), html.unescape(named["text"]))
        return Reading(found + after_breaks(text, named.end("text")), end)
    spelled = text[start - 1 : end + 1].lower()
    if text[named.end() : named.end() + len(spelled)].lower() == spelled:
        return None  # An option of a menu: `{"label": "Email", "value": "email"}`.
    if not named["others"]:
        return read_value(text, named.end(), named["quote"])
    # The members in between are yet to be read, so a nested value would be read again and again.
    is_flat = _FLAT.match(text, named.end())
    return Reading(read_value(text, named.end(), named["quote"]).leaves, end) if is_flat else None


def read_dumped(text: str, key_end: int) -> Reading | None:
    """PHP's `var_dump`, which gives the value and its type on the line below the key."""
    if not (dumped := _DUMPED.match(text, key_end)):
        return None
    found: list[Leaf] = []
    for scalar in _DUMPED_SCALAR.finditer(text, *dumped.span()):
        group = scalar.lastindex or 0
        found += leaf(*scalar.span(group), scalar[group])
    return Reading(found, dumped.end())


def shortened_entries(text: str) -> Iterator[tuple[str, int, int]]:
    """Where Pydantic cut the middle out of a record: what is left of a key, and of its entry.

    The entry starts at the dots, so a value that was not declared after all is not learned.
    """
    for match in _SHORTENED.finditer(text):
        yield match["key"] or "", *match.span("rest")


def read_series(text: str, start: int, end: int) -> Reading | None:
    """One column as pandas prints it, which is named below its rows."""
    if not (text.endswith("\nName: ", 0, start) and _SERIES_END.match(text, end)):
        return None
    found: list[Leaf] = []
    position = start - len("Name: ")
    while position:
        position = text.rfind("\n", 0, position - 1) + 1
        row = _SERIES_ROW.match(text, position)
        if row and not row[0].startswith("Name: "):
            found += [] if row[1] in NULLS else leaf(*row.span(1), row[1])
        elif text[position : position + 200].split()[:1] != ["..."]:
            break
    return Reading(found, end)


def read_printed(text: str, key_end: int) -> Reading | None:
    """Pydantic's error, which quotes the input below the field, or PostgreSQL's for a key."""
    if violated := _VIOLATED.match(text, key_end):
        return Reading(leaf(*violated.span(1), violated[1]), violated.end())
    complaint = _PRINTED.match(text, key_end)
    return read_value(text, complaint.end(), "'") if complaint else None


def read_serialized(text: str, position: int) -> tuple[Path, Reading] | None:
    """Pydantic's `error.errors()`, if `position` lies in its `loc`: that path, and the input."""
    location = _LOCATION.search(text, max(0, position - 300), position)
    complaint = _SERIALIZED.match(text, location.start()) if location else None
    if not complaint:
        return None
    path = tuple(key[1:-1] for key in re.findall(CLOSED_STRING, complaint["path"]))
    return path, read_value(text, complaint.end(), complaint["quote"])
