"""Habits from other notations. The rule would load, and then not do what it says."""

import re
from collections.abc import Container, Iterator
from typing import Any

from gateway.policy.document import Place, Problem
from gateway.policy.shape import dotted

Slips = dict[str, str]
"""A pattern that gives a slip away, and what to say of it."""

_AS_TYPED = ("equals", "env", "command", "arguments")
_IN_ANY_TEXT: Slips = {
    r"\A\s*\Z": "has an empty value. Fill it in or remove it.",
    r"\A[“‘][^“”]*[”’]\Z": "is in typographic quotes, which YAML keeps. Use straight ones.",
    r"\A\$[A-Z]+(?:_[A-Z0-9]+)+\Z": "has a variable without braces. Write `'${NAME}'`.",
}
IN_A_PATH: Slips = {
    r"\A\$\.|\[[\d*]*\]": "is JSONPath. Write keys and dots alone: lists need no index.",
    r"\A\.|\.\.|\.\Z": "has an empty step. Write keys with one dot between them.",
    r"[^.*]\*|\*[^.*]": "has `*` within a key, but `*` stands for a whole key. List each key.",
}
IN_A_LISTED_PATH: Slips = IN_A_PATH | {
    r"[,，、;]": "has a comma. Put several fields in square brackets, with `, ` between them.",
    r"\A-\S.* -\S": "is read as one name. Put a space after each dash of the list.",
}
IN_A_FIELD: Slips = IN_A_LISTED_PATH | {
    r"\*\*": "needs no `**`: a field is found at any depth, with all that is under it.",
}
IN_A_PATTERN: Slips = {
    r"\A/.+/[gimsu]{0,4}\Z": "is between slashes. Leave them out, or write `[/]` for a real one.",
    r"""\Ar(["']).+\1\Z""": "is a Python string. Leave out the `r`, and use single quotes.",
    "\x08": "has `\\b` in double quotes, where it is a backspace. Use single quotes.",
    r"(?<!\\)\\\\[dws][{+*]": "has a doubled backslash. In single quotes, write it once.",
    r"\A\^[^|]*(?<!\\)\$\Z|\A\^\(.*\)\$\Z": (
        "would miss a value within a text. Write `\\b` for `^` and `$`, or put `(?m)` in front "
        "to match whole lines."
    ),
}
IN_ALLOW: Slips = {
    r"\A@[\w.-]+\.(?:com|org|net|edu|gov|[a-z]{2})\Z": (
        "must match a whole value. Write `'*@example.com'`."
    ),
    r"\A\d+(?:\.\d+){3}/\d\d?\Z": "takes no CIDR range. Write `'10.*'`.",
}
IN_A_HINT: Slips = {
    r'["\\\[\],\n]': "would break the JSON or CSV around it. Use plain words, with no brackets.",
}
IN_AN_UPSTREAM: Slips = {
    r"/v1/(?:chat/completions|responses|messages)/?\Z": "is an endpoint. End the URL at `/v1`.",
}


def slips_in(text: str, slips: Slips, place: Place, subject: str = "") -> Iterator[Problem]:
    """The first that the text shows. Only `subject` may quote it."""
    for pattern, advice in slips.items():
        if re.search(pattern, text):
            yield Problem(place, f"{subject or dotted(place)} {advice}")
            return


def path_problems(path: str, place: Place, slips: Slips = IN_A_PATH) -> Iterator[Problem]:
    return slips_in(path, slips, place, f"`{path}`")


def text_problems(data: Any, place: Place, expanded: Container[Place]) -> Iterator[Problem]:
    """What came from the environment, at the places in `expanded`, is not how someone typed it."""
    if isinstance(data, dict | list):
        for step, inner in data.items() if isinstance(data, dict) else enumerate(data):
            if step not in _AS_TYPED:
                yield from text_problems(inner, (*place, step), expanded)
    elif isinstance(data, str) and not (place in expanded and data.strip()):
        yield from slips_in(data, _IN_ANY_TEXT, place)
        if place[-1:] == ("values",) and re.search(", |[，、]", data):
            yield Problem(
                place,
                f"{dotted(place)} has a comma. Put several values in square brackets, "
                "or one in quotes within them.",
            )
