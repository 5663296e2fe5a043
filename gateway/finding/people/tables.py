"""The phrases of every language, read from `languages/`, and the patterns made of them."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gateway.finding.lexicon import fold
from gateway.work.once import loaded_once

_HERE = Path(__file__).parent
UNSPACED = "\u3005-\u30ff\u3400-\u9fff"
"""Chinese and Japanese, as the inside of a character class."""
_ESCAPE = r"\\+u"
is_unspaced = re.compile(f"[{UNSPACED}]").match


def _split(entries: str) -> list[str]:
    return [entry.strip() for entry in entries.split(",")]


def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


@loaded_once
def _tables() -> dict[str, list[str]]:
    merged: dict[str, list[str]] = {}
    for path in sorted((_HERE / "languages").glob("*.toml")):
        for section, lists in _read(path).items():
            for name, entries in lists.items():
                merged.setdefault(f"{section}.{name}", []).extend(_split(entries))
    return merged


def phrases(*names: str) -> list[str]:
    """The phrases of lists such as `cues.title`, longest first."""
    found = {phrase for name in names for phrase in _tables()[name]}
    return sorted(found, key=lambda phrase: (-len(phrase), phrase))


def folded(*names: str) -> frozenset[str]:
    return frozenset(map(fold, phrases(*names)))


def well_known() -> frozenset[str]:
    lists = _read(_HERE / "well_known.toml").values()
    return frozenset(fold(name) for names in lists for name in _split(names))


def either(*names: str, gap: str = " ") -> str:
    """A pattern for the phrases, which RE2 can match on UTF-8 bytes and `re` on text."""
    return any_phrase(phrases(*names), gap)


def opening(*names: str, gap: str = " ") -> str:
    """The same where a phrase starts a word, as far as RE2 can tell: its `\\b` is for ASCII."""
    listed = phrases(*names)
    plain = [phrase for phrase in listed if phrase[0].isascii()]
    others = [phrase for phrase in listed if not phrase[0].isascii()]
    start = rf"\b{any_phrase(plain, gap)}"
    return f"(?:{start}|{any_phrase(others, gap)})" if others else start


def any_phrase(listed: Iterable[str], gap: str = " ", *, escaped: bool = False) -> str:
    """With `escaped`, a letter outside ASCII may also be written as JSON does: `\\u00e9`."""
    exact: list[list[str]] = []
    loose: list[list[str]] = []
    for phrase in listed:
        in_any_case = phrase == phrase.lower()
        units = [gap if c == " " else _spellings(c, in_any_case, escaped) for c in phrase]
        ways = [units]
        if escaped and not phrase[0].isascii():  # All then share the backslash, too.
            cases = _cases(phrase[0], in_any_case)
            ways = [
                [_spellings(phrase[0], in_any_case, escaped=False), *units[1:]],
                [_ESCAPE, _one_of([f"{ord(case):04x}" for case in cases]), *units[1:]],
            ]
        (loose if in_any_case else exact).extend(ways)
    if not (exact and loose):
        return f"(?:{_tree(exact)})" if exact else f"(?i:{_tree(loose)})" if loose else "(?:$.)"
    return f"(?:(?i:{_tree(loose)})|{_tree(exact)})"


def _cases(letter: str, in_any_case: bool) -> list[str]:
    cases = sorted({letter, letter.upper()[0] if in_any_case else letter})
    return [case for case in cases if not case.isascii()]


def _spellings(character: str, in_any_case: bool, escaped: bool) -> str:
    if character.isascii():
        return "(?:'|’)" if character == "'" else re.escape(character)
    cases = _cases(character, in_any_case)
    return _one_of(cases + [f"{_ESCAPE}{ord(case):04x}" for case in cases if escaped])


def _one_of(patterns: list[str]) -> str:
    return f"(?:{'|'.join(patterns)})"


def _tree(sequences: list[list[str]]) -> str:
    """Phrases share their beginnings, which keeps an automaton small. The longest matches."""
    rests: dict[str, list[list[str]]] = {}
    for units in sequences:
        if units:
            rests.setdefault(units[0], []).append(units[1:])
    # RE2 makes letters share their first byte as well, if they stand side by side.
    firsts = sorted(rests, key=lambda first: "" if first.isascii() else first)
    branches = [first + _tree(rests[first]) for first in firsts]
    if len(branches) == 1 and [] not in sequences:
        return branches[0]
    return f"(?:{'|'.join(branches)}){'?' * ([] in sequences)}" if branches else ""
