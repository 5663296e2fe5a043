"""Where in a reply a position lies: in a link, in JSON, in a string of that JSON."""

import re

_URL_ATTRIBUTE = "href|src|srcset|action|formaction|poster|data|background|style|ping|content"
_MARK = re.compile(
    r"(?P<url>:\\?/\\?/|\bwww\.|\bmailto:|\btel:|\w\.[a-z]{2,}(?::[0-9]+)?\\?[/?#]"
    r"|^ {0,3}\[[^\[\]\n]{1,200}\]:\s*)"
    rf"|(?P<attribute>\b(?:{_URL_ATTRIBUTE})\s*=\s*(?P<quote>\\?[\"'])?)"
    r"|(?P<target>(?:\]|\burl)\(\s*<?)"
    r"|\\.|[\s\"'()>\[\]{}]",
    re.IGNORECASE | re.MULTILINE | re.DOTALL | re.ASCII,
)
_JSON_START = re.compile(r'(?:\[\s*){0,8}(?:\{\s*"|\[\s*(?:"|(?:null|true|false|[-0-9.]+)\s*,))')
_LAST_KEY = re.compile(r'"([^"\\]{1,80})"\s*:[\s\[]*"?\Z')


class Surroundings:
    """Fed all the text up to each position that is asked about, and each piece only once."""

    def __init__(self) -> None:
        self.in_string = False
        self.key = ""
        """The key of the JSON member whose value starts here."""
        self._depth = 0
        self._in_url = False
        self._closers: list[str] = []

    @property
    def in_link(self) -> bool:
        return self._in_url or bool(self._closers)

    @property
    def between_strings(self) -> bool:
        """In JSON, where a number can stand."""
        return self._depth > 0 and not self.in_string

    def advance(self, text: str) -> None:
        for mark in _MARK.finditer(text):
            if self._depth:
                self._follow_json(mark[0])
            elif mark[0] in "[{" and not self.in_link and _JSON_START.match(text, mark.start()):
                self._depth = 1
            self._follow_links(mark)
        if self._depth and (key := _LAST_KEY.search(text[-100:])):
            self.key = key[1]

    def _follow_json(self, written: str) -> None:
        if written.endswith('"') and not written.endswith('\\"'):
            self.in_string = not self.in_string
            self._in_url = False
        elif self.in_string:
            if written == "\n":  # so it was not JSON after all
                self._depth, self.in_string = 0, False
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
        elif written.isspace():
            self._in_url = False
        elif closers and written == closers[-1]:
            closers.pop()
            self._in_url = bool(closers)
        elif closers and closers[-1] == ")" and written == "(":
            closers.append(")")
