"""Writing released values into a longer argument, so that none breaks out of its place."""

import re
from urllib.parse import quote

from gateway.core.values import Plaintext
from gateway.errors import UnsafeValue
from gateway.inbound import patches
from gateway.text.exact_json import utf8
from gateway.text.literals import spelled_at
from gateway.text.spans import Edit

_SAFE_IN_SHELL = re.compile(r"[A-Za-z0-9_@.+][A-Za-z0-9_@.+-]*")
_SAFE_IN_SQL = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_UNSAFE_IN_JS = re.compile("[\\\\\"'`$<\x00-\x1f\u2028\u2029]")
_UNSAFE_IN_RAW_JS = re.compile(r"[`\r]|\$\{|\A\{|[$\\]\Z")
_BEFORE_BARE_VALUE = re.compile(r"""[:,=\[(]\s*(\\*["'])\Z""")
_NO_QUOTING = "the value has characters that no quoting makes safe in {}"


def edits_for(
    text: str, values: list[tuple[int, int, Plaintext]], within: str | None, path: tuple[str, ...]
) -> list[Edit]:
    """The edits that put each value in its token's span of the argument at `path`.

    Raises `UnsafeValue`. It is not asked about a token that is a whole argument with no `within`.
    """
    return [_as_edit(value, text, start, end, within) for start, end, value in values]


def _as_edit(value: Plaintext, text: str, start: int, end: int, within: str | None) -> Edit:
    """For a token in a longer text: what stood there, so that a file is written as it was read."""
    if within in ("patch", "patch_script"):
        return start, end, _for_patch(value, text, start, in_script=within == "patch_script")
    if within == "sql":
        return start, end, _for_sql(value.text, is_quoted=text.count("'", 0, start) % 2 == 1)
    if within:
        return start, end, _escaped(value.text, within)
    if value.literal:
        opening = _BEFORE_BARE_VALUE.search(text, max(start - 64, 0), start)
        if opening and text.startswith(opening[1], end):  # the quotes came with the token
            return start - len(opening[1]), end + len(opening[1]), value.spelling or value.text
    return start, end, spelled_at(text, start, value.text, value.spelling)


def _for_patch(value: Plaintext, text: str, start: int, *, in_script: bool) -> str:
    escaped = in_script and not patches.is_raw_at(text, start)
    spelled = patches.in_patch(value, text, start, escaped=escaped)
    if in_script and not escaped and _UNSAFE_IN_RAW_JS.search(spelled):
        raise UnsafeValue("unsafe_in_shell", _NO_QUOTING.format("`String.raw`"))
    return _escaped(spelled, "js") if escaped else spelled


def _for_sql(text: str, *, is_quoted: bool) -> str:
    """Databases disagree on what a backslash means."""
    if "\\" in text or not (is_quoted or _SAFE_IN_SQL.fullmatch(text)):
        reason = "in SQL a value needs single quotes around it, and cannot hold a backslash"
        raise UnsafeValue("unsafe_in_sql", reason)
    return text.replace("'", "''")


def _escaped(text: str, within: str) -> str:
    if within == "url":
        return quote(utf8(text), safe="")
    if within == "js":
        return _UNSAFE_IN_JS.sub(lambda unsafe: f"\\u{ord(unsafe[0]):04x}", text)
    if not _SAFE_IN_SHELL.fullmatch(text):
        raise UnsafeValue("unsafe_in_shell", _NO_QUOTING.format("a shell command"))
    return text
