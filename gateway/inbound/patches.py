"""Values in a patch, which may itself be a string in a script.

Codex has one JavaScript tool for both edits and shell commands. A script gets values only if it
plainly does nothing but apply patches, so no JavaScript has to be understood.
"""

import re
from bisect import bisect_right
from functools import lru_cache

from gateway.core.values import Plaintext
from gateway.text.literals import spelled_at

_LITERAL = re.compile(
    r""""(?:[^"\\\r\n]|\\.)*+"|'(?:[^'\\\r\n]|\\.)*+'"""
    r"|(?:String\.raw)?`(?:[^`\\$]|\\.|\$(?!\{))*+`|(?P<unclosed>[\"'`].*)",
    re.DOTALL,
)
_PRAGMA = re.compile(r'\s*// @exec: *\{[\w ":,]*\} *\r?\n', re.ASCII)
_APPLY = r"(?:await\s+)?tools\.apply_patch\(\s*(?:\0|\w+)\s*,?\s*\)"
_SHOWN = rf"(?:{_APPLY}|\0|\w+|JSON\.stringify\((?:{_APPLY}|\w+)\))"
_STATEMENT = rf"(?:(?:const|let)\s+\w+\s*=\s*(?:\0|{_APPLY})|{_APPLY}|text\(\s*{_SHOWN}\s*\))"
_ONLY_PATCHES = re.compile(rf"(?:[\s;]*+{_STATEMENT})++[\s;]*+", re.ASCII)
_ESCAPE = re.compile(r"\\(.)")
_LONGEST_LINE = 4000


@lru_cache(maxsize=1)
def literals_of(script: str) -> list[int]:
    """Where the strings of a script start. It has none if it may do more than apply patches."""
    pragma = _PRAGMA.match(script)
    start = pragma.end() if pragma else 0
    skeleton = _LITERAL.sub(lambda found: found["unclosed"] or "\0", script[start:])
    if not _ONLY_PATCHES.fullmatch(skeleton):
        return []
    return [literal.start() for literal in _LITERAL.finditer(script, start)]


def is_raw_at(script: str, position: int) -> bool:
    starts = literals_of(script)
    return script.startswith("String.raw", starts[bisect_right(starts, position) - 1])


def in_patch(value: Plaintext, text: str, position: int, *, escaped: bool) -> str:
    """The value as the file spells it, with the mark of its line on every further line."""
    before = text[max(position - _LONGEST_LINE, 0) : position]
    if escaped:
        before = _ESCAPE.sub(lambda escape: "\n" if escape[1] == "n" else escape[1], before)
    line = before.rpartition("\n")[2]
    spelled = spelled_at(line, len(line), value.text, value.spelling)
    return spelled.replace("\n", "\n" + line[0]) if line.startswith((" ", "+", "-")) else spelled
