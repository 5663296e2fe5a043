"""A sensitive value, how far it is looked for, and the grant that it takes to read it."""

import re
from enum import IntEnum
from math import inf

from msgspec import Struct

from gateway.text.exact_json import utf8

UNSPACED = "\u0e00-\u0e7f\u1100-\u11ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
"""Scripts whose words run together: Chinese, Japanese, Korean and Thai."""

_FILLERS = frozenset(
    "none|null|nil|true|false|string|unknown|undefined|empty|redacted|not provided|not available"
    "|not set|not applicable|未知|暂无".split("|")
)
_SHORT_NUMBER = re.compile(r"[-+]?(?:[.,]?[0-9]){1,4}")
_COMMON = re.compile(rf"[^\W\d_{UNSPACED}]{{1,12}}|[-+]?(?:[.,]?[0-9]){{1,7}}|[{UNSPACED}]{{1,2}}")


class Reach(IntEnum):
    NOWHERE = 0
    """Too short to search for, or another spelling of a value that is searched for already."""
    CONVERSATION = 1
    SESSION = 2
    REGISTERED = 3


NOWHERE, CONVERSATION, SESSION, REGISTERED = Reach


class Grant(Struct, frozen=True):
    """Leave to read a value. Besides the two below, only `release.py` makes one."""

    purpose: str


TO_SEARCH = Grant("to compare it with a text, which gives spans or a yes or no")
TO_STORE = Grant("to encrypt it for the vault")


class Plaintext(Struct, frozen=True, gc=False):
    """A value in the open: just read from traffic, or released by a decision."""

    cls: str
    text: str
    literal: bool = False
    """`text` is JSON, such as a number."""
    spelling: str = ""
    """How it stood inside a quoted string, where escapes made that differ from `text`."""

    def __repr__(self) -> str:
        return f"<Plaintext of {self.cls}>"


class Value(Struct, eq=False, gc=False):
    """A value that is held. The garbage collector skips it, or a million would stall a stream."""

    cls: str
    _text: str
    reach: Reach
    literal: bool = False
    _spelling: str = ""
    expires: float = inf
    is_ordinary: bool | None = None
    """Judged when first asked: see `reach.py`."""

    def text(self, grant: Grant) -> str:
        return self._text

    def plaintext(self, grant: Grant) -> Plaintext:
        return Plaintext(self.cls, self._text, self.literal, self._spelling)

    def __repr__(self) -> str:
        return f"<Value of {self.cls}>"


def looks_common(text: str) -> bool:
    """One short word or number."""
    if text.isalnum() and text.isascii():
        return len(text) <= (12 if text.isalpha() else 7 if text.isdigit() else 0)
    return len(text) <= 16 and _COMMON.fullmatch(text) is not None


def learned_reach(text: str) -> Reach:
    """The furthest that a value can reach, if nobody registered it."""
    text = text.strip()
    if len(text) > 16:
        return SESSION if text[0].isalnum() or any(map(str.isalnum, text)) else NOWHERE
    if text.lower() in _FILLERS or ((len(text) <= 4 or not text.isalnum()) and _is_slight(text)):
        return NOWHERE
    return CONVERSATION if looks_common(text) else SESSION


def _is_slight(text: str) -> bool:
    """A letter or two, a small number, or a ruler such as `----`."""
    if len(utf8(text)) < 4 or _SHORT_NUMBER.fullmatch(text):
        return True
    return not (text.isalnum() or text.strip(text[0]))
