"""Notations that name a field in one place and give its value in another."""

import html
import re

from gateway.finding.fields.literals import CLOSED_STRING, NULLS, read_value
from gateway.finding.fields.model import Leaf, Path, Reading, leaf

# A missing field has no value, so its error quotes the record around it.
_PRINTED = re.compile(r"\r?\n[^\n]{0,2000}? \[type=(?!missing)\w++, input_value=")
_VIOLATED = re.compile(r"\)=\(([^\n]{1,500}?)\) (?:already exists|is not present|is still ref)")
_LOCATION = re.compile(r"""loc["']: ?[\[(][^\[\]()]*+\Z""")
_SERIALIZED = re.compile(
    rf"""loc["']: ?[\[(](?P<path>[^\[\]()]{{1,400}}+)[\])],\s*+["']msg["']: ?(?!.Field required)"""
    rf"""{CLOSED_STRING},\s*+(?P<quote>["'])input["']: ?"""
)
_NAMING = re.compile(r"""(?i:name|key|field|label)["']?[:=] ?["']\Z""")
_NAMED = re.compile(
    r"""["'](?:,?\s++(?P<quote>["']?)[Vv]alue["']?[:=] ?|>(?P<text>[^<\n]++)</(?!a>))"""
)
_SERIES_END = re.compile(r", (?:Length: \d++, )?dtype: ")
_SERIES_ROW = re.compile(r"\S[^\n]{0,40}? {4,}+(\S[^\r\n]*+)\r?\n")


def read_named(text: str, start: int, end: int) -> Reading | None:
    """`{"name": "email", "value": …}` and `<field name="email">`, from the name's extent."""
    named = _NAMED.match(text, end)
    if not named or not _NAMING.search(text, max(0, start - 12), start):
        return None
    if named["text"]:
        return Reading(leaf(*named.span("text"), html.unescape(named["text"])), named.end())
    return read_value(text, named.end(), named["quote"])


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
