"""A policy's own patterns. Whatever the pattern, it cannot hang a request."""

import time
from collections.abc import Iterator
from typing import Any

import re2
import regex

from gateway.errors import Refusal
from gateway.text.offsets import Span

_BASE_SECONDS = 0.25
_SECONDS_PER_CHARACTER = 2e-6
_SECONDS_PER_MATCH = 1e-5
_STREAM_SECONDS = 0.02

# The two engines read these differently, so they are left to `regex`: `$` before a final newline,
# `{,n}`, and fuzzy matching such as `{e<=1}`.
_READ_DIFFERENTLY = regex.compile(r"(?<!\\)(?:\\\\)*(?:\$|(?<!\\[pPx])\{(?!\d+(?:,\d*)?\}))")


class UserPattern:
    """Finds the matches of one pattern. `\\d`, `\\w`, `\\s` and `\\b` are ASCII."""

    def __init__(self, cls: str, pattern: str) -> None:
        self.cls = cls
        try:
            source = _with_ascii_classes(pattern)
            self._backtracking = regex.compile(source)
            # Failing after each match makes the engine try every other way to match, so a
            # complete match cannot hide a longer one that is still partial.
            end_of_comment = "\n" if self._backtracking.flags & regex.VERBOSE else ""
            self._unfinished = regex.compile(rf"(?:{source}{end_of_comment})[\s\S](*FAIL)")
        except (regex.error, RecursionError, OverflowError) as error:
            raise ValueError(f"not a valid regular expression: {error}") from None
        if self._backtracking.fullmatch(""):
            raise ValueError("the pattern matches the empty string; use + where it has * or ?")
        self._linear = _compile_linear(pattern)

    def find(self, text: str) -> list[Span]:
        seconds = _BASE_SECONDS + _SECONDS_PER_CHARACTER * len(text)
        try:
            extents = self._extents(text, seconds)
            return [Span(start, end, self.cls) for start, end in extents if start < end]
        except TimeoutError:
            raise Refusal(
                "unscannable_content",
                f"The pattern of class '{self.cls}' took too long on this text. Simplify it in "
                "the policy: bound its repeats, and avoid look-arounds and back-references.",
            ) from None

    def open_from(self, text: str) -> int:
        """The offset from which more text could still add or change a match."""
        if "$" in self._backtracking.pattern:
            text = text.removesuffix("\n")  # `$` matches before a newline only while it is last.
        try:
            match = self._unfinished.search(text, partial=True, timeout=_STREAM_SECONDS)
        except TimeoutError:
            return 0
        return match.start() if match else len(text)

    def _extents(self, text: str, seconds: float) -> Iterator[tuple[int, int]]:
        if self._linear is None:
            for found in self._backtracking.finditer(text, timeout=seconds, concurrent=True):
                yield found.span()
            return
        # One RE2 search is linear, but each of many may read to the end, as with `a.*z|a`.
        deadline = time.thread_time() + seconds
        # RE2 takes no lone surrogates; `?` keeps the offsets.
        searched = text.encode() if text.isascii() else text.encode("utf-8", "replace").decode()
        for match in self._linear.finditer(searched):
            yield match.span()
            deadline += _SECONDS_PER_MATCH
            if time.thread_time() > deadline:
                raise TimeoutError


_ASCII_RANGES = {
    "d": "0-9",
    "D": r"\x00-/:-\U0010ffff",
    "w": "_0-9A-Za-z",
    "W": r"\x00-/:-@\[-^`{-\U0010ffff",
    "s": r"\x20\t-\n\f-\r",
    "S": r"\x00-\x08\x0b\x0e-\x1f!-\U0010ffff",
}
_PIECE = regex.compile(r"(?s)\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]")
_ESCAPE = regex.compile(r"(?s)\\.")


def _with_ascii_classes(pattern: str) -> str:
    """Spell out RE2's meaning of `\\d`, `\\w`, `\\s` and `\\b` for `regex`.

    Its ASCII flag would also switch off `\\p{Han}` and the case folding of accented letters.
    """

    def in_set(escape: regex.Match[str]) -> str:
        return _ASCII_RANGES.get(escape[0][1], escape[0])

    def rewrite(piece: regex.Match[str]) -> str:
        if piece[0].startswith("["):
            return _ESCAPE.sub(in_set, piece[0])
        return f"(?a:{piece[0]})" if piece[0][1] in "dDwWsSbB" else piece[0]

    return _PIECE.sub(rewrite, pattern)


def _compile_linear(pattern: str) -> Any:
    if _READ_DIFFERENTLY.search(pattern):
        return None
    options = re2.Options()
    options.never_capture = True
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        return None
