"""Pydantic's validation errors, which name a field in one place and quote its value in another."""

import re

from gateway.finding.fields.literals import CLOSED_STRING, read_value
from gateway.finding.fields.model import Path, Reading

# A missing field has no value, so its error quotes the record around it.
_PRINTED = re.compile(r"\r?\n[^\n]{0,2000}? \[type=(?!missing)\w++, input_value=")
_LOCATION = re.compile(r"""loc["']: ?[\[(][^\[\]()]*+\Z""")
_SERIALIZED = re.compile(
    rf"""loc["']: ?[\[(](?P<path>[^\[\]()]{{1,400}}+)[\])],\s*+["']msg["']: ?(?!.Field required)"""
    rf"""{CLOSED_STRING},\s*+(?P<quote>["'])input["']: ?"""
)


def read_printed(text: str, key_end: int) -> Reading | None:
    """`str(error)`: the field has a line to itself, and the next quotes the input."""
    complaint = _PRINTED.match(text, key_end)
    return read_value(text, complaint.end(), "'") if complaint else None


def read_serialized(text: str, position: int) -> tuple[Path, Reading] | None:
    """`error.errors()`, if `position` lies in its `loc`: that path, and the input."""
    location = _LOCATION.search(text, max(0, position - 300), position)
    complaint = _SERIALIZED.match(text, location.start()) if location else None
    if not complaint:
        return None
    path = tuple(key[1:-1] for key in re.findall(CLOSED_STRING, complaint["path"]))
    return path, read_value(text, complaint.end(), complaint["quote"])
