"""A program's notices of who wrote it. Its authors have published those themselves."""

import re

from gateway.text.automata import Search

_CREDIT = Search(
    r"(?i)(?:copyright|\(c\)|©|\b(?:author|maintainer)s?(?:-email:|: {4})"
    r"|\b(?:written|contributed|maintained|adapted|developed|documentation|patch|code|module) by)"
    r"""[^\n]*$|__(?:author|credits)__(?:[^\n]|\n *["'])*$""".encode(),
    utf8=True,
)
_COMMENT = re.compile(r"[ \t]*+(#(?!#)|//)")
# Anything else after `#` may be a heading in Markdown.
_ONLY_A_COMMENT = re.compile(r"[ \t]++#|.*(?i:\bauthors?\b|\bby\b|\bbased on\b)")


def is_credited(text: str, start: int) -> bool:
    before = text[max(0, start - 300) : start]
    if _CREDIT.first(before.encode("utf-8", "replace"))[0] >= 0:
        return True
    above, _, line = before.rpartition("\n")
    if not (mark := _COMMENT.match(line)):
        return False
    neighbours = above.rpartition("\n")[2], text[start : start + 200].partition("\n")[2]
    is_in_block = any(each.lstrip().startswith(mark[1]) for each in neighbours)
    return is_in_block or _ONLY_A_COMMENT.match(line) is not None
