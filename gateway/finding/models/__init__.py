"""What the kinds of name model share, and where a prepared one is kept."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from gateway.errors import SetupError
from gateway.text.offsets import Span

ONNX_FILE = "model.onnx"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class Model(Protocol):
    labels: set[str]
    scripts: set[str]
    """The writing systems that it was trained on, by their names in `sentences.SCRIPTS`."""

    def entities(self, sentence: str, class_by_label: Mapping[str, str]) -> list[Span]: ...


def is_hub_name(name: str) -> bool:
    return _HUB_NAME.fullmatch(name) is not None


def prepared_folder(name: str) -> Path:
    """Where `gateway prepare-model` puts a model of the hub, or of a folder, unless told."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    source = os.path.abspath(name) if os.path.isdir(name) else name
    return Path(cache, "llm-egress-gateway", "models", source.replace("/", "--"))


def missing_extra(extra: str, needs: str) -> SetupError:
    return SetupError(f"{needs}. Install it with: pip install 'llm-egress-gateway[{extra}]'")
