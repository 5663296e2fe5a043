"""What a test needs from outside the checkout. Without it the test skips, except in CI."""

import json
import os
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED_DATA = ROOT.parent / "shared" / "data"


def require(condition, reason):
    if condition:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide this: {reason}")
    pytest.skip(reason, allow_module_level=True)


@cache
def shared_rows(name):
    """The rows of a JSON Lines file in ../shared/data."""
    path = SHARED_DATA / name
    require(path.exists(), f"needs ../shared/data/{name}")
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
