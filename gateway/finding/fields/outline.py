"""Data that nests by indentation or by section: YAML, Markdown lists, INI and TOML."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from gateway.finding.fields.literals import bare_leaf, is_schema, read_value, string_leaf
from gateway.finding.fields.model import (
    DIFF_MARK,
    MAX_PATH,
    STAND_IN,
    Leaf,
    Path,
    Reading,
    extended,
    leaf,
    line_end,
    margin_like,
    skip,
    trimmed,
)

_INDENT = re.compile(rf"(?P<indent>(?:{DIFF_MARK})?[ \t]*+)(?:[-*•][ \t]++|-(?=\r?$))*+", re.M)
_KEY = re.compile(
    r"""[*"']{0,2}+(?P<key>[^\s:：="'\[{][^:：="\n]{0,80}?)[*"']{0,2}+"""
    r"(?::(?:\*\*)?(?=\s|\Z)|：| ?=(?!=|\s*$))[ \t]*+",
    re.M,
)
_BLOCK_KEY = re.compile(r"(?P<key>\w++) \{")  # as in protobuf's text
_SECTION = re.compile(r"\[\[?(?P<name>[\w. -]{1,200})\]\]?")
_PROPERTIES = re.compile(r"(?:(?:&\w+|![!\w/:.]+)(?:[ \t]+|(?=\r?$)))*+", re.M)
_BLOCK_SCALAR = re.compile(r"[|>][-+\d]{0,2}[ \t]*+\r?$", re.M)
_COMMENT = re.compile(r"(?<!\S)# +[^\W\d]")
_LONG_STRING = re.compile(
    r'''(?:"""\s*+(?P<double>(?:[^"\\]|\\.|"(?!""))*?)(?:\r?\n)?(?:"""|\Z)'''
    r"""|'''\s*+(?P<single>.*?)(?:\r?\n)?(?:'''|\Z))""",
    re.S,
)
_FOLDED_STRING = re.compile(
    r"""(?:"(?P<double>(?:[^"\\]++|\\.)*+)"|'(?P<single>(?:[^']++|'')*+)')(?=[ \t]*+\r?$)""",
    re.S | re.M,
)
_BRACKETED = re.compile(rf"(?!{STAND_IN})[\[{{]")
_FOLD = re.compile(r"\\\r?\n[ \t]*+(?:\\(?= ))?|\r?\n[ \t]++")


class Line(NamedTuple):
    indent: int
    column: int
    """Where the content starts: past the indent and any list dashes."""
    start: int
    end: int


def _lines(text: str, position: int, margin: re.Pattern[str]) -> Iterator[Line]:
    """The lines that aren't blank, from the one that starts at `position`."""
    while position < len(text):
        end = line_end(text, position)
        lead = _INDENT.match(text, skip(margin, text, position), end)
        if lead and (lead.end("indent") < lead.end() or text[lead.end() : end].strip()):
            yield Line(len(lead["indent"]), len(lead[0]), *trimmed(text, lead.end(), end))
        position = end + 1


def read_quoted(text: str, start: int) -> Reading:
    """A string in a notation that lets it run over several lines."""
    if match := _LONG_STRING.match(text, start):
        return Reading(string_leaf(match), match.end())
    match = _FOLDED_STRING.match(text, start)
    if not match or "\n" not in match[0]:
        return read_value(text, start, "")
    found = [
        (
            path,
            replace(value, value=_FOLD.sub(lambda fold: " " * (fold[0][0] != "\\"), value.value)),
        )
        for path, value in string_leaf(match)
    ]
    return Reading(found, match.end())


def without_comment(text: str, start: int, end: int) -> int:
    comment = _COMMENT.search(text, start, end)
    return trimmed(text, start, comment.start())[1] if comment else end


class Block:
    """What belongs to the key that starts a line."""

    def __init__(self, text: str, line_start: int) -> None:
        self._text = text
        self._margin = margin_like(text, line_start)
        self._column = len(text[skip(self._margin, text, line_start) : self._content(line_start)])

    def _content(self, line_start: int) -> int:
        return skip(_INDENT, self._text, skip(self._margin, self._text, line_start))

    def _below(self, position: int) -> Iterator[Line]:
        return _lines(self._text, line_end(self._text, position) + 1, self._margin)

    def read(self, start: int) -> Reading | None:
        """The block under the key, if the rest of its line, from `start`, announces one."""
        text = self._text
        start = skip(_PROPERTIES, text, start)
        if _BLOCK_SCALAR.match(text, start):
            return self._scalar(start, start, self._column, ())
        if without_comment(text, start, trimmed(text, start, line_end(text, start))[1]) > start:
            return None if text[start : line_end(text, start)].strip() else self._nested(start)
        return self._nested(start)

    def plain(self, start: int, end: int) -> Reading:
        """An unquoted value that reaches the end of its line, and the lines that continue it."""
        return self._scalar(start, end, self._column, ())

    def _scalar(self, start: int, end: int, column: int, path: Path) -> Reading:
        text = self._text
        is_block = start == end
        spans = [] if is_block else [(start, end)]
        for line in self._below(start):
            is_entry = line.column > line.indent or _KEY.match(text, line.start, line.end)
            if line.indent <= column or (not is_block and (is_entry or text[line.start] == "#")):
                break
            spans.append((line.start - (line.column - line.indent), line.end))
        if not spans:
            return Reading([], end)
        first, last = spans[0][0], spans[-1][1]
        if len(spans) == 1:
            return Reading(bare_leaf(first, text[first:last], "", path), last)
        if any(text[a[1] : b[0]].strip() for a, b in pairwise(spans)):
            # Line numbers stand between the lines, and they are not part of the value.
            return Reading([item for a, b in spans for item in leaf(a, b, text[a:b], path)], last)
        joint = "\n" if is_block and text[start] == "|" else " "
        return Reading(leaf(first, last, joint.join(text[a:b] for a, b in spans), path), last)

    def _nested(self, position: int) -> Reading:
        text = self._text
        found: list[Leaf] = []
        open_keys: list[tuple[int, Path]] = []
        for line in self._below(position):
            if line.start < position or text.startswith("# ", line.start):
                continue
            if line.indent < self._column or line.column <= self._column:
                break
            while open_keys and open_keys[-1][0] >= line.column:
                open_keys.pop()
            path = open_keys[-1][1] if open_keys else ()
            start, column = line.start, max(line.indent, self._column)
            if key := _KEY.match(text, line.start, line.end):
                start, column, path = key.end(), line.column, extended(path, key["key"])
                open_keys.append((column, path))
            elif line.column == line.indent:
                column = open_keys[-1][0] if open_keys else self._column
            reading = self._entry(start, line.end, column, path)
            found += reading.leaves
            position = reading.end
        declares_type = any(path == ("type",) and v.value in _TYPES for path, v in found)
        return Reading([] if declares_type and is_schema(found) else found, position)

    def _entry(self, start: int, end: int, column: int, path: Path) -> Reading:
        text = self._text
        start = min(skip(_PROPERTIES, text, start), end)
        if _BLOCK_SCALAR.match(text, start):
            return self._scalar(start, start, column, path)
        if text.startswith(("'", '"'), start, end):
            found, last = read_quoted(text, start)
        elif _BRACKETED.match(text, start, end):
            found, last = read_value(text, start, "")
        else:
            end = without_comment(text, start, end)
            return self._scalar(start, end, column, path) if start < end else Reading([], end)
        if last < without_comment(text, start, end) - 1:
            return self._scalar(start, end, column, path)  # It only began like one.
        return Reading([(path + inner, value) for inner, value in found], last)


_TYPES = frozenset({"string", "integer", "number", "boolean", "array", "object"})


def read_section(text: str, position: int) -> Reading:
    """The pairs of the INI or TOML section whose heading holds `position`."""
    found: list[Leaf] = []
    margin = margin_like(text, text.rfind("\n", 0, position) + 1)
    for line in _lines(text, line_end(text, position) + 1, margin):
        if line.start < position or text[line.start : line.end].startswith(("#", ";")):
            continue
        key = _KEY.match(text, line.start, line.end)
        if not key:
            break
        start, position = key.end(), without_comment(text, key.end(), line.end)
        if text.startswith(("'", '"'), start):
            inner, position = read_quoted(text, start)
        elif _BRACKETED.match(text, start):
            inner, position = read_value(text, start, "")
        else:
            inner = bare_leaf(start, text[start:position], "")
        found += [((key["key"], *path), value) for path, value in inner]
    return Reading(found, position)


class Outline:
    """The section and the keys above a position. Positions must not go back."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._open: list[tuple[int, str]] = []

    def at(self, position: int) -> Path:
        text = self._text
        while self._position <= position:
            start, self._position = self._position, line_end(text, self._position) + 1
            lead = _INDENT.match(text, skip(margin_like(text, start), text, start))
            if lead and (content := text[lead.end() : self._position].strip()):
                self._enter(len(lead[0]), content)
        return tuple(key for _, key in self._open[-MAX_PATH:])

    def _enter(self, column: int, content: str) -> None:
        if content[0] == "#":
            return
        if section := _SECTION.fullmatch(content):
            self._open = [(-1, section["name"])]
            return
        while self._open and self._open[-1][0] >= column:
            self._open.pop()
        key = _KEY.match(content) or _BLOCK_KEY.fullmatch(content)
        if key and without_comment(content, 0, len(content)) <= skip(
            _PROPERTIES, content, key.end()
        ):
            self._open.append((column, key["key"]))
