"""Text that lies inside quoted strings, which may lie inside one another."""

import json
import re

NUMBER = r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?"
"""What JSON calls a number."""

_LOOK_BACK = 2000
_OPENS_STRING = re.compile(r"(?:[:,\[{(=]\s*[bfru]?|\A\s*)\Z")


def string_depth(text: str, position: int) -> int:
    """How many layers of backslash escapes a position seems to lie under.

    Only the nearest quote is judged, since the text may be cut short or be prose.
    """
    line = text[max(position - _LOOK_BACK, 0) : position].rpartition("\n")[2]
    depth = int(line.endswith("'"))
    before, quote, _ = line.rpartition('"')
    if not quote:
        return depth
    bare = before.rstrip("\\")
    run = len(before) - len(bare) + 1
    level = (run & -run).bit_length()  # a quote has 0, 1, 3, 7... backslashes of its own
    opens = run == run & -run and _OPENS_STRING.search(bare[-40:])
    return depth + (level if opens else level - 1)


def layers_of(spelling: str, most: int) -> list[str]:
    """The spelling, and what it means after each layer of JSON escapes is undone."""
    layers = [spelling]
    while "\\" in layers[-1] and len(layers) <= most:
        try:
            layers.append(json.loads(f'"{layers[-1]}"', strict=False))
        except ValueError:
            break
    return layers


def spelled_at(text: str, position: int, meant: str, spelling: str) -> str:
    """A value as it must be written at a position, given how it was once spelled."""
    if not spelling:
        return meant
    depth = string_depth(text, position)
    if "\\" not in spelling:  # entities, or a table's doubled quotes
        return spelling if depth or text.endswith(">", 0, position) else meant
    layers = layers_of(spelling, most=8)
    escaped = layers[: layers.index(meant)] if meant in layers else layers
    return escaped[max(len(escaped) - depth, 0)] if depth and escaped else meant
