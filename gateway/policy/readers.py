"""A policy's name models and its own detectors: their mistakes, and where their files are."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gateway.policy.document import Problem, suggest
from gateway.policy.model import Policy

_FUNCTION = re.compile(r"(?:.+\.py|[\w.]+):\w+")


def reader_problems(policy: Policy) -> Iterator[Problem]:
    if policy.ner and not policy.ner.model:
        yield Problem(("ner", "model"), "`ner` names no model. Name one, or remove `ner`.")
    for name, detector in policy.detectors.items():
        if not _FUNCTION.fullmatch(detector.function):
            message = "`function` should be `FILE.py:NAME` or `MODULE:NAME`."
            yield Problem(("detectors", name, "function"), message)
        for cls in detector.classes:
            if cls not in policy.classes:
                message = f"there is no class `{cls}`. {suggest(cls, policy.classes)}"
                yield Problem(("detectors", name, "classes"), message)


def with_paths(policy: Policy, folder: Path) -> dict[str, Any]:
    """The two keys, with the files and folders that lie beside the policy named in full."""

    def beside(name: str) -> str:
        path = folder / os.path.expanduser(name)
        return str(path.absolute()) if path.exists() else name

    detectors = {}
    for name, detector in policy.detectors.items():
        place, _, function = detector.function.rpartition(":")
        place = beside(place) if place.endswith(".py") else place
        detectors[name] = detector.model_copy(update={"function": f"{place}:{function}"})
    ner = policy.ner and policy.ner.model_copy(update={"model": (*map(beside, policy.ner.model),)})
    return {"ner": ner, "detectors": detectors}
