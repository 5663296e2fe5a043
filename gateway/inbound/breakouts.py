"""Whether a value, written as it is, would become part of a command, code or URL around it."""

import re
from bisect import bisect_right
from functools import lru_cache

from gateway.text.languages import is_statement

_SHELL_STRINGS = re.compile(r"""\\.|(?<!\S)#[^\n]*+|('[^']*+'|"(?:[^"\\]|\\.)*+")""", re.DOTALL)
# An apostrophe after a word opens nothing, unless the word is a prefix such as Python's `f`.
_CODE_STRINGS = re.compile(
    r"""(?<!\w)[bfruBFRU]{0,2}("{3}.*?(?:"{3}|\Z)|'{3}.*?(?:'{3}|\Z)|`(?:[^`\\]|\\.)*+`?"""
    r"""|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?)""",
    re.DOTALL,
)
_ONE_WORD = re.compile(r"[\w@.+][\w@.+:/,-]*")
_WORDS = re.compile(r"[\w@.+][\w@.+:/, -]*")
_ENDS_SHELL_STRING = {"'": re.compile(r"['\0]"), '"': re.compile(r'["$`\\\0]')}
_RUN_AGAIN = re.compile(r"(?:\s-[a-z]*[ce]|--command|--eval|\beval|\bssh\s.*)[ =]+\Z|\$\Z")
_OPERATOR = re.compile(r"(?:[=!<>]=|\s[=<>]|\s(?:eq|ne))\s*\Z")
_ENDS_URL_PART = re.compile(r"[&#?/\\]")
_LOOK_BACK = 200


def in_shell(command: str, start: int, value: str) -> bool:
    string = _string_at(_SHELL_STRINGS, command, start)
    if string is None:
        return not _ONE_WORD.fullmatch(value)
    opening, quote = string[0], command[string[0]]
    inside = command[max(opening + 1, start - _LOOK_BACK) : start]
    if is_statement(command[opening + 1 : min(string[1], opening + 1000)]):
        return not (_WORDS if inside.rstrip("%").endswith("'") else _ONE_WORD).fullmatch(value)
    is_read_again = _RUN_AGAIN.search(command, max(opening - _LOOK_BACK, 0), opening)
    if is_read_again or re.search(r"""[`\\]|\$\(|(?<!\w)["']""", inside):
        return not _WORDS.fullmatch(value)
    return bool(_ENDS_SHELL_STRING[quote].search(value))


def in_code(code: str, start: int, value: str) -> bool:
    string = _string_at(_CODE_STRINGS, code, start)
    if string is None:
        is_operand = _OPERATOR.search(code, max(start - 8, 0), start)
        return bool(is_operand) and not _ONE_WORD.fullmatch(value)
    opening, quote = string[0], code[string[0]]
    ends = {quote, "\\"}
    if quote != "`" and not code.startswith(quote * 3, opening):
        ends |= {"\n", "\r"}
    if quote == "`" or "f" in code[max(opening - 2, 0) : opening].lower():
        ends.add("{")
    if start - 1 > opening and code[start - 1] in "'\"":  # a string in the string, such as SQL's
        ends.add(code[start - 1])
    return not ends.isdisjoint(value)


def in_url(url: str, start: int, value: str) -> bool:
    return start > 0 and bool(_ENDS_URL_PART.search(value))


def is_in_string(code: str, position: int) -> bool:
    return _string_at(_CODE_STRINGS, code, position) is not None


def _string_at(strings: re.Pattern[str], text: str, position: int) -> tuple[int, int] | None:
    spans = _strings_in(strings, text)
    index = bisect_right(spans, (position, 0)) - 1
    return spans[index] if index >= 0 and position < spans[index][1] else None


@lru_cache(maxsize=1)
def _strings_in(strings: re.Pattern[str], text: str) -> list[tuple[int, int]]:
    return [found.span(1) for found in strings.finditer(text) if found[1]]
