"""The one place where a token is exchanged for its real value."""

import re
from collections.abc import Collection
from urllib.parse import quote

from msgspec.structs import replace

from gateway.finding.hits import is_secret
from gateway.finding.stand_ins import Token
from gateway.finding.values import Value
from gateway.guard import patches
from gateway.guard.scope import Scope
from gateway.text.exact_json import Json, parse, utf8
from gateway.text.literals import spelled_at
from gateway.text.spans import Edit

_SAFE_IN_SHELL = re.compile(r"[A-Za-z0-9_@.+][A-Za-z0-9_@.+-]*")
_SAFE_IN_SQL = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_UNSAFE_IN_JS = re.compile("[\\\\\"'`$<\x00-\x1f\u2028\u2029]")
_UNSAFE_IN_RAW_JS = re.compile(r"[`\r]|\$\{|\A\{|[$\\]\Z")
_BEFORE_BARE_VALUE = re.compile(r"""[:,=\[(]\s*(\\*["'])\Z""")


class UnknownToken(Exception):
    """The session doesn't hold the token, or no longer does."""


class UnsafeValue(Exception):
    """The value cannot be written safely where its token stands."""


def release(scope: Scope, token: Token, classes: Collection[str]) -> Value | None:
    """For an argument: a token's value, if the session holds that under one of the classes."""
    value = _look_up(scope, token)
    return value if is_held_as(scope, value, classes) else None


def reveal(scope: Scope, token: Token, classes: Collection[str]) -> Value | None:
    """For a reader: a token's value, if it is of one of the classes and holds no other."""
    value = _look_up(scope, token)
    if value.cls not in classes:
        return None
    hits = scope.hits(scope.scanner.read(value.text))
    shown = {hit[:2] for hit in hits if hit.cls in classes}
    for hit in hits:
        if hit.cls in classes:
            continue
        is_built_in = not is_secret(hit) and scope.policy.classes[hit.cls].built_in
        # A customer's address is an `email` too, and a declared note may quote one.
        if not (is_built_in and (value.reach or hit[:2] in shown)):
            return None
    return value


def _look_up(scope: Scope, token: Token) -> Value:
    value = scope.session.value_of(token.cls, token.id)
    rule = scope.policy.classes.get(token.cls)
    if value is None or rule is None or rule.mode != "token":
        raise UnknownToken
    return value


def is_held_as(scope: Scope, value: Value, classes: Collection[str]) -> bool:
    if value.cls in classes or not classes:
        return bool(classes)
    twins = scope.session.known.same_as(value.text) + scope.scanner.registered.same_as(value.text)
    if any(twin.cls in classes and scope.is_live(twin) for twin in twins):
        return True
    return any(scope.session.holds(replace(value, cls=cls)) for cls in classes)


def as_argument(value: Value) -> Json:
    """For a token that is a whole argument: the value in its own JSON type."""
    return parse(value.text) if value.literal else value.text


def as_edit(value: Value, text: str, token: Token, within: str | None = None) -> Edit:
    """For a token in a longer text: what stood there, so that a file is written as it was read."""
    start, end = token.start, token.end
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


def _for_patch(value: Value, text: str, start: int, *, in_script: bool) -> str:
    escaped = in_script and not patches.is_raw_at(text, start)
    spelled = patches.in_patch(value, text, start, escaped=escaped)
    if in_script and not escaped and _UNSAFE_IN_RAW_JS.search(spelled):
        raise UnsafeValue
    return _escaped(spelled, "js") if escaped else spelled


def _for_sql(text: str, *, is_quoted: bool) -> str:
    """Databases disagree on what a backslash means."""
    if "\\" in text or not (is_quoted or _SAFE_IN_SQL.fullmatch(text)):
        raise UnsafeValue
    return text.replace("'", "''")


def _escaped(text: str, within: str) -> str:
    if within == "url":
        return quote(utf8(text), safe="")
    if within == "js":
        return _UNSAFE_IN_JS.sub(lambda unsafe: f"\\u{ord(unsafe[0]):04x}", text)
    if not _SAFE_IN_SHELL.fullmatch(text):
        raise UnsafeValue
    return text
