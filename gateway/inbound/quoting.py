"""Writing released values into a longer argument, so that none breaks out of its place."""

import re
from urllib.parse import quote

from gateway.core.values import Plaintext
from gateway.errors import UnsafeValue
from gateway.inbound import breakouts, patches, sql
from gateway.text.exact_json import utf8
from gateway.text.languages import language_of
from gateway.text.literals import spelled_at
from gateway.text.spans import Edit

_SAFE_IN_SHELL = re.compile(r"[A-Za-z0-9_@.+][A-Za-z0-9_@.+-]*")
_UNSAFE_IN_JS = re.compile("[\\\\\"'`$<\x00-\x1f\u2028\u2029]")
_UNSAFE_IN_RAW_JS = re.compile(r"[`\r]|\$\{|\A\{|[$\\]\Z")
_BEFORE_BARE_VALUE = re.compile(r"""[:,=\[(]\s*(\\*["'])\Z""")
_NO_QUOTING = "the value has characters that no quoting makes safe in {}"
_BREAKS_OUT = {"shell": breakouts.in_shell, "code": breakouts.in_code, "url": breakouts.in_url}
_NOUNS = {"sql": "a query", "shell": "a command", "code": "a query or code", "url": "a URL"}


def edits_for(
    text: str, values: list[tuple[int, int, Plaintext]], within: str | None, path: tuple[str, ...]
) -> list[Edit]:
    """The edits that put each value in its token's span of the argument at `path`.

    Raises `UnsafeValue`. It is not asked about a token that is a whole argument with no `within`.
    """
    if within == "sql":
        return _for_sql(text, values)
    edits = [_as_edit(value, text, start, end, within) for start, end, value in values]
    if within is None and edits:
        _refuse_breakouts(text, edits, path)
    return edits


def within_for(text: str, start: int, end: int, path: tuple[str, ...]) -> str | None:
    """The `within` that a binding needs for the token at `text[start:end]`, if it needs one."""
    if end - start == len(text):
        return None
    if text.startswith(("*** Begin Patch", "diff --git ")):
        return "patch"
    if "tools.apply_patch" in text and patches.literals_of(text):
        return "patch_script"
    language = language_of(text, path[-1] if path else "")
    if language == "code":
        return "js" if breakouts.is_in_string(text, start) else None
    return None if language == "url" and start == 0 else language


def _refuse_breakouts(text: str, edits: list[Edit], path: tuple[str, ...]) -> None:
    """Nothing is escaped on a guess: a wrong guess would change the value."""
    language = language_of(text, path[-1] if path else "")
    if language == "sql":
        culprits = [] if sql.stay_data(text, edits, any_quotes=True) else edits
    elif language:
        culprits = [edit for edit in edits if _BREAKS_OUT[language](text, edit[0], edit[2])]
    if language and culprits:
        within = within_for(text, *culprits[0][:2], path)
        advice = f"Add `within: {within}` to the binding" if within else "Put the token in quotes"
        raise UnsafeValue(
            "needs_within",
            f"it seems to be {_NOUNS[language]}, and the value would break out of its place"
            f" there. {advice}, or set `within: text` if the argument is plain text",
        )


def _as_edit(value: Plaintext, text: str, start: int, end: int, within: str | None) -> Edit:
    """For a token in a longer text: what stood there, so that a file is written as it was read."""
    if within in ("patch", "patch_script"):
        return start, end, _for_patch(value, text, start, in_script=within == "patch_script")
    if within and within != "text":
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


def _for_sql(query: str, values: list[tuple[int, int, Plaintext]]) -> list[Edit]:
    edits = [(start, end, value.text.replace("'", "''")) for start, end, value in values]
    # Databases disagree on what a backslash means.
    if any("\\" in value.text for *_, value in values) or not sql.stay_data(query, edits):
        raise UnsafeValue(
            "unsafe_in_sql",
            "in SQL a value needs single quotes around it that every database reads alike, and"
            f" cannot hold a backslash. The query may have {sql.LONGEST_QUERY:,} characters",
        )
    return edits


def _escaped(text: str, within: str) -> str:
    if within == "url":
        return quote(utf8(text), safe="")
    if within == "js":
        return _UNSAFE_IN_JS.sub(lambda unsafe: f"\\u{ord(unsafe[0]):04x}", text)
    if not _SAFE_IN_SHELL.fullmatch(text):
        raise UnsafeValue("unsafe_in_shell", _NO_QUOTING.format("a shell command"))
    return text
