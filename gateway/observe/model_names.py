"""A model's name as a log may have it. Traffic chooses the name, and it is sent on unchanged."""

import re
from weakref import WeakKeyDictionary

from gateway.core.context import Context
from gateway.core.interfaces import Reading, Scanner

_NAME = re.compile(r"[\w@./:+-]{0,200}", re.ASCII)
_MOST_KEPT = 256
_readings: WeakKeyDictionary[Scanner, dict[str, Reading]] = WeakKeyDictionary()
"""The same few names come again and again. Only what a session knows changes in between."""


def safe_model(name: str, *contexts: Context) -> str:
    """`*` for one that holds a value, or is no name at all."""
    is_safe = _NAME.fullmatch(name) and not any(c.hits(_read(c.scanner, name)) for c in contexts)
    return name if is_safe else "*"


def _read(scanner: Scanner, name: str) -> Reading:
    kept = _readings.get(scanner)
    if kept is None or len(kept) > _MOST_KEPT:
        kept = _readings[scanner] = {}
    if name not in kept:
        kept[name] = scanner.read(name, None)
    return kept[name]
