"""Where in a reply a position lies: in a link, in JSON, in a string of that JSON."""

import re

_URL_ATTRIBUTE = "href|src|srcset|action|formaction|poster|data|background|style|ping|content"
_MARK = re.compile(
    r"(?P<fence>```\w*)"
    r"|(?P<url>:\\?/\\?/|\bwww\.|\bmailto:|\btel:|\w\.[a-z]{2,}(?::[0-9]+)?\\?[/?#]"
    r"|^ {0,3}\[[^\[\]\n]{1,200}\]:\s*)"
    rf"|\b(?:{_URL_ATTRIBUTE})\s*=\s*(?P<attribute>\\?[\"'])?(?P<unquoted>)"
    r"|(?:\]|\burl)\(\s*(?P<target><?)"
    r"|(?P<space>\s|\\[nrt])|\\.|[\"'()>]",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_JSON_START = re.compile(r"\s*(?:\{\s*\"|\[(?:\s*\[)*\s*[{\"])")
_LAST_KEY = re.compile(r'"([^"\\]{1,80})"\s*:[\s\[]*"?\Z')


class Surroundings:
    """Fed all the text up to each position that is asked about, and each piece only once."""

    def __init__(self) -> None:
        self.in_json = False
        self.in_string = False
        self.key = ""
        """The key of the JSON member whose value starts here."""
        self._started = False
        self._in_url = False
        self._closers: list[str] = []

    @property
    def in_link(self) -> bool:
        return self._in_url or bool(self._closers)

    def advance(self, text: str) -> None:
        if not self._started:
            self._started = True
            self.in_json = _JSON_START.match(text) is not None
        for mark in _MARK.finditer(text):
            self._read(mark)
        if self.in_json and (key := _LAST_KEY.search(text[-100:])):
            self.key = key[1]

    def _read(self, mark: re.Match[str]) -> None:
        kind, written = mark.lastgroup, mark[0]
        closers = self._closers
        if kind == "fence" and not self.in_string:
            self.in_json = written.lower() == "```json"
        elif kind == "url" or (kind == "unquoted" and not mark["attribute"]):
            self._in_url = True
        elif kind == "unquoted":
            closers.append(mark["attribute"])
        elif kind == "target":
            closers.append(">" if mark["target"] else ")")
        elif kind == "space":
            self._in_url = False
        elif closers and written == closers[-1]:
            closers.pop()
            self._in_url = bool(closers)
        elif closers and closers[-1] == ")" and written == "(":
            closers.append(")")
        if self.in_json and written.endswith('"') and not written.endswith('\\"'):
            self.in_string = not self.in_string
            self._in_url = False
            closers.clear()
