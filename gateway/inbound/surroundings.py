"""Where in a reply a position lies: in a link, in JSON, in a string of that JSON."""

import re

from gateway.text.literals import NUMBER

_URL_ATTRIBUTE = "href|src|srcset|action|formaction|poster|data|background|style|ping|content"
_MARK = re.compile(
    r"(?P<words>(?:\b\w++,? (?!\s*+=))++)"  # in one step, since they count as one space does
    r"|(?P<url>:\\?/\\?/|\bwww\.|\bmailto:|\btel:|\w\.[a-z]{2,}(?::[0-9]+)?\\?[/?#]"
    r"|^ {0,3}\[[^\[\]\n]{1,200}\]:\s*)"
    rf"|(?P<attribute>\b(?:{_URL_ATTRIBUTE})\s*=\s*(?P<quote>\\?[\"'])?)"
    r"|(?P<target>(?:\]|\burl)\(\s*<?)"
    r"|\\.|[\s\"'()>\[\]{}]",
    re.IGNORECASE | re.MULTILINE | re.DOTALL | re.ASCII,
)
_JSON_START = re.compile(
    rf'(?:\[\s*){{0,8}}(?:\{{\s*["}}]|\[\s*(?:["\]]|(?:null|true|false|{NUMBER})\s*[,\]]))'
)
_ANSWER_START = r"(?:\A\s*(?:```\s)?|```json\s|</think>)\s*"
_BEFORE_ANSWER = re.compile(rf"{_ANSWER_START}\Z")
_BEFORE_FIRST_ITEM = re.compile(rf"{_ANSWER_START}(?P<lists>(?:\[\s*)*)[-0-9.]*\Z")
_AFTER_ITEM = re.compile(r"[\s,]|\]+(?:[,\r\n]|\Z)")
_QUOTE_IN_PROSE = re.compile(r'(?:[!#-\[\]-~]|\\[!-~]){0,200}+"[^\r\n]')
"""Bounded, or each token of a list without spaces would read to the list's end."""
_NUMBER = re.compile(NUMBER)
_RECENT = 100
_LAST_KEY = re.compile(r'"([^"\\]{1,80})"\s*:[\s\[]*"?\Z')


def number_start(text: str, floor: int, inside: int) -> int:
    return floor + len(text[floor:inside].rstrip("0123456789.-"))


class Surroundings:
    """Fed all the text up to each position that is asked about, and each piece only once.

    It looks ahead only to the end of a run of ASCII, which is as far as a stream is sure to see.
    """

    def __init__(self) -> None:
        self.key = ""
        """The key of the JSON member whose value starts here."""
        self._recent = ""
        self._in_string = False
        self._depth = 0
        self._in_url = False
        self._closers: list[str] = []

    @property
    def in_link(self) -> bool:
        return self._in_url or bool(self._closers)

    @property
    def between_strings(self) -> bool:
        """In JSON, where a number can stand."""
        return self._depth > 0 and not self._in_string

    def in_string(self, text: str, position: int) -> bool:
        """An answer that opens with a quote is a string, unless words are seen to follow it."""
        return self._in_string and (self._depth > 0 or not _QUOTE_IN_PROSE.match(text, position))

    def bare_number(
        self, text: str, floor: int, start: int, end: int, *, is_json: bool
    ) -> tuple[int, int] | None:
        """The unquoted number of JSON that holds `text[start:end]`. `is_json`: it was asked for."""
        number = _NUMBER.match(text, number_start(text, floor, start))
        if not number or number.end() < end:
            return None
        if not self._depth and (opening := _BEFORE_FIRST_ITEM.search(self._recent)):
            if is_json and not opening["lists"]:
                return number.span()
            if _AFTER_ITEM.match(text, number.end()):
                self._depth = opening["lists"].count("[")
        return number.span() if self.between_strings else None

    def advance(self, piece: str) -> None:
        text = self._recent + piece
        for mark in _MARK.finditer(text, len(self._recent)):
            start = mark.start()
            if self._depth or self._in_string:
                self._follow_json(mark[0])
            elif mark[0] == '"':
                self._in_string = bool(_BEFORE_ANSWER.search(text, max(0, start - 40), start))
            elif mark[0] in "[{" and not self.in_link and _JSON_START.match(text, start):
                self._depth = 1
            self._follow_links(mark)
        self._recent = text if len(text) <= _RECENT else "…" + text[-_RECENT:]
        if self._depth and (key := _LAST_KEY.search(self._recent)):
            self.key = key[1]

    def _follow_json(self, written: str) -> None:
        if written.endswith('"') and not written.endswith('\\"'):
            self._in_string = not self._in_string
            self._in_url &= not self._depth
        elif self._in_string:
            if written == "\n":  # so it was not JSON after all
                self._depth, self._in_string = 0, False
            elif written in ("\\n", "\\r", "\\t"):
                self._in_url = False
        elif written[0] in "[{]}":
            self._depth += 1 if written[0] in "[{" else -1

    def _follow_links(self, mark: re.Match[str]) -> None:
        kind, written, closers = mark.lastgroup, mark[0], self._closers
        if kind == "url" or (kind == "attribute" and not mark["quote"]):
            self._in_url = True
        elif kind == "attribute":
            if not self.between_strings:
                closers.append(mark["quote"])
        elif kind == "target":
            closers.append(">" if written.endswith("<") else ")")
        elif kind == "words" or written.isspace():
            self._in_url = False
        elif closers and written == closers[-1]:
            closers.pop()
            self._in_url = bool(closers)
        elif closers and closers[-1] == ")" and written == "(":
            closers.append(")")
