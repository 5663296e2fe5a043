"""Field patterns: which key paths they match, and where their names occur in a text."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import quote

import re2

from gateway.finding.fields.model import REMARK, Path
from gateway.policy.model import loose_key
from gateway.text.automata import Extent, Search
from gateway.text.offsets import ascii_shadow

_MEMO_ENTRIES = 4096
_MEMO_KEY_LENGTH = 200
_NOWHERE = rb"[^\x00-\xff]"
_LAST_REMARK = re.compile(rf"{REMARK}\Z")


def _spellings(character: str) -> str:
    """The character itself, and as JSON and query strings may escape it."""
    spellings = {re2.escape(character), re2.escape(quote(character))}
    spellings |= {rf"\\{{1,16}}u{ord(case):04x}" for case in (character, character.upper()[0])}
    return f"(?:{'|'.join(sorted(spellings))})"


def _name_pattern(name: str) -> str:
    boundary = r"_*\b" if name[-1].isascii() and name[-1].isalnum() else ""
    gap = r"(?:[ -]|\\?_){0,3}" if name.isascii() else r"(?:[ \x{3000}-]|\\?_){0,4}"
    return gap.join(map(_spellings, name)) + boundary


class Keys:
    """The declared patterns. Safe to share between threads: a memo only ever loses entries."""

    looks_at_values = False
    """Whether the search for a name takes in the first character of its value."""

    def __init__(self, class_by_field: Mapping[str, str], followed_by: str = "") -> None:
        self._is_followed = re.compile(followed_by).match if followed_by else None
        patterns = [
            (tuple(loose_key(part) for part in field.split(".")), cls)
            for field, cls in class_by_field.items()
        ]
        patterns.sort(key=lambda item: (item[0].count("*") - len(item[0]), -len(item[0])))
        self._by_last: dict[str, list[tuple[Path, str]]] = {
            last: [item for item in patterns if item[0][-1] in (last, "*")]
            for last in {"*", *(parts[-1] for parts, _ in patterns)}
        }
        self._longest = max((len(parts) for parts, _ in patterns), default=1)
        self._memo: dict[Path, str | None] = {}
        self.ends_in_wildcard = bool(self._by_last["*"])

        named = [
            (parts, [part for part in parts if part not in ("*", "")]) for parts, _ in patterns
        ]
        self.names = names = {words[-1] for _, words in named if words}
        self.has_dotted = self._longest > 1
        self._needing_parents = {parts[-1] for parts, _ in patterns if len(parts) > 1}
        self.class_without_parents = lru_cache(_MEMO_ENTRIES)(self._class_without_parents)
        self.has_marks = any(mark in name for name in names for mark in "\"'<>\\{(,:=\n")
        """Whether a name could reach across the marks that stand around a key."""
        self._ascii = all(name.isascii() for name in names)
        longest_first = sorted(names, key=lambda name: (-len(name), name))
        source = "(?i:" + "|".join(map(_name_pattern, longest_first)) + ")"
        self._any_name = Search(source.encode(), utf8=True, megabytes=64) if names else None
        self.prefilter = f"{source}|input_value=".encode() if names else _NOWHERE
        if self.ends_in_wildcard or not self._ascii:
            self.prefilter = b""  # which matches every text

    def class_of(self, path: Path) -> str | None:
        """The class of the most specific pattern that matches the end of a key path."""
        tail = path[-self._longest :]
        try:
            return self._memo[tail]
        except KeyError:
            cls = self._match(tail)
        if cls is None and tail and tail[-1].endswith((")", "）")):
            cls = self._match((*tail[:-1], _LAST_REMARK.sub("", tail[-1])))
        if sum(map(len, tail)) <= _MEMO_KEY_LENGTH:
            if len(self._memo) >= _MEMO_ENTRIES:
                self._memo.clear()
            self._memo[tail] = cls
        return cls

    def class_ending_in(self, ending: str) -> str | None:
        """The class of a key that may have lost its start, if a declared one ends that way."""
        patterns = (item for name in sorted(self.names) for item in self._by_last.get(name, ()))
        return next((cls for parts, cls in patterns if parts[-1].endswith(loose_key(ending))), None)

    def _class_without_parents(self, key: str) -> str | None:
        """The class of a key, if the keys above it cannot change the answer."""
        return None if loose_key(key) in self._needing_parents else self._match((key,))

    def _match(self, path: Path) -> str | None:
        # A flattened key such as `customer.email` counts as the keys that it is made of.
        keys = [loose_key(part) for key in path for part in key.rsplit(".", self._longest)]
        if not keys:
            return None
        for parts, cls in self._by_last.get(keys[-1], self._by_last["*"]):
            tail = keys[-len(parts) :]
            if len(tail) == len(parts) and all(
                part in ("*", key) for part, key in zip(parts, tail, strict=True)
            ):
                return cls
        return None

    def occurrences(self, text: str) -> Iterator[Extent]:
        """Every stretch that spells a declared name. What comes before it is not checked."""
        if self._any_name is None:
            return iter(())
        in_step = self._ascii or text.isascii()
        data = ascii_shadow(text) if in_step else text.encode("utf-8", "replace")
        spans = self._any_name.all(data)
        spans = spans if in_step else _in_characters(data, spans)
        is_followed = self._is_followed
        return (span for span in spans if is_followed(text, span[1])) if is_followed else spans


def _in_characters(data: bytes, spans: Iterator[Extent]) -> Iterator[Extent]:
    done = count = 0
    for start, end in spans:
        first = count + len(data[done:start].decode())
        done, count = end, first + len(data[start:end].decode())
        yield first, count
