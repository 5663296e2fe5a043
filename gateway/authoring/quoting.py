"""Keeping text from traffic and samples as text, on a terminal and in YAML."""

import json
import re
from collections.abc import Iterable

_CONTROLS = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)"
)
_PLAIN = re.compile(r"[^\W\d][\w.-]*")
_YAML_WORDS = ("null", "true", "false", "yes", "no", "on", "off")


def printable(text: str) -> str:
    """With JSON's escape for each character that a terminal would obey and not show."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def yaml_text(text: str) -> str:
    """One line that a policy reads back as this key."""
    if _PLAIN.fullmatch(text) and text.lower() not in _YAML_WORDS:
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())


def yaml_list(texts: Iterable[str]) -> str:
    """In a value, unlike in a key, `${NAME}` would read the environment."""
    items = ", ".join(map(yaml_text, texts))
    return "[" + re.sub(r"\$\{[^{}]*\}", r"$\g<0>", items) + "]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
