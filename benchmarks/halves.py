"""Splits labelled data in two by a stable hash: one half to write rules with, one to measure."""

import json
import re
from hashlib import sha256
from pathlib import Path

HALVES = ("held-out", "tuning")
_CUSTOMER = re.compile(r'"(?:user_id|customer_id)": ?"([^"]+)"')


def rows_of(path: Path, half: str) -> list[dict]:
    """The rows of a JSON Lines file that are in `half`, which may also be "all"."""
    with path.open(encoding="utf-8-sig") as lines:
        rows = [json.loads(line) for line in lines if line.strip()]
    return [row for row in rows if half in ("all", half_of(row))]


def half_of(row: dict) -> str:
    """A text goes by itself, and a conversation with the others of its customer."""
    name = row["text"] if "text" in row else _customer(row)
    return HALVES[sha256(name.encode()).digest()[0] % 2]


def _customer(row: dict) -> str:
    results = (message["content"] for message in row["messages"] if message["role"] == "tool")
    found = _CUSTOMER.search("\n".join(results))
    return found[1] if found else row["id"]
