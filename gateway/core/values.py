"""A sensitive value, and how far it is looked for."""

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
    """Too short to hunt for, or another spelling of a value that is hunted already."""
    CONVERSATION = 1
    SESSION = 2
    REGISTERED = 3


NOWHERE, CONVERSATION, SESSION, REGISTERED = Reach
"""An enum's attributes are slow to read."""


class Value(Struct, eq=False, gc=False):
    """Hidden from the garbage collector, which would stall every stream to walk a million."""

    cls: str
    text: str
    reach: Reach
    literal: bool = False
    """`text` is the JSON of a number or a boolean."""
    spelling: str = ""
    """How it stood inside a quoted string, where escapes made that differ from `text`."""
    expires: float = inf

    def __repr__(self) -> str:
        return f"<Value of {self.cls}>"


class Plaintext(Struct, frozen=True):
    """A value that a decision has released."""

    cls: str
    text: str
    literal: bool = False
    spelling: str = ""


def looks_common(text: str) -> bool:
    return len(text) <= 16 and _COMMON.fullmatch(text) is not None


def learned_reach(text: str) -> Reach:
    """How far to look for a value that nobody registered."""
    text = text.strip()
    if len(text) > 16:
        return SESSION if any(map(str.isalnum, text)) else NOWHERE
    if len(utf8(text)) < 4 or _SHORT_NUMBER.fullmatch(text) or text.lower() in _FILLERS:
        return NOWHERE
    if len(set(text)) == 1 and not text.isalnum():  # a ruler such as `----`
        return NOWHERE
    return CONVERSATION if looks_common(text) else SESSION
