"""Telling the kind of a model from its name."""

import os
from pathlib import Path

from gateway.errors import SetupError
from gateway.finding.models import ONNX_FILE, Model, is_hub_name, prepared_folder


def load_model(name: str) -> Model:
    """Nothing is ever downloaded here: a gateway may have no way out but to its provider."""
    for folder in (Path(name), prepared_folder(name)):
        if (folder / ONNX_FILE).is_file():
            from gateway.finding.models.transformer import Transformer

            return Transformer(folder)
    if (Path(name) / "config.json").is_file() or (is_hub_name(name) and not os.path.isdir(name)):
        raise SetupError(f"The model '{name}' is not ready. Run: gateway prepare-model {name}")
    from gateway.finding.models.pipeline import Pipeline

    return Pipeline(name)
