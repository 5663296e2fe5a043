"""Making a Hugging Face model ready to run: fetched, as ONNX, with 8-bit weights."""

import json
import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gateway.errors import SetupError
from gateway.finding.models import ONNX_FILE, is_hub_name, missing_extra

try:
    import huggingface_hub
    import onnx
    from onnxruntime.quantization import quantize_dynamic
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

    from gateway.finding.models import bert
    from gateway.finding.models.transformer import Transformer
except ImportError:
    raise missing_extra("onnx", "Preparing a model needs onnxruntime") from None

Fetch = Callable[[str], Path | None]
"""One of the model's files by name, if it has it."""


def prepare(source: str, folder: Path) -> Transformer:
    """Only data is read: no pickle, and none of the model's own code."""
    fetch = _fetcher(source)
    config = _settings(fetch("config.json"))
    if not any("TokenClassification" in name for name in config.get("architectures") or ()):
        raise SetupError(f"'{source}' has no config.json of a token-classification model.")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:
        staged = Path(scratch)
        (staged / "config.json").write_text(json.dumps(config, indent=2))
        _write_tokenizer(source, fetch, staged / "tokenizer.json")
        _quantize(_graph(source, fetch, config), staged / ONNX_FILE)
        model = Transformer(staged)
        for name in ("config.json", "tokenizer.json", ONNX_FILE):
            (staged / name).replace(folder / name)
    return model


def _fetcher(source: str) -> Fetch:
    if Path(source).is_dir():
        return lambda name: path if (path := Path(source, name)).is_file() else None
    if not is_hub_name(source):
        raise SetupError(f"'{source}' is neither a folder nor a name such as dslim/distilbert-NER.")

    def from_hub(name: str) -> Path | None:
        try:
            return Path(huggingface_hub.hf_hub_download(source, name)) if name in names else None
        except OSError as error:
            raise _unreachable(source, error) from None

    try:
        names = huggingface_hub.list_repo_files(source)
    except Exception as error:  # the hub's own, or those of its HTTP client
        raise _unreachable(source, error) from None
    return from_hub


def _unreachable(source: str, error: Exception) -> SetupError:
    return SetupError(
        f"'{source}' cannot be fetched from the Hugging Face hub ({type(error).__name__})."
        " Check its name and your network, or download it elsewhere and give its folder."
    )


def _settings(path: Path | None) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path else {}
    except (ValueError, TypeError):
        raise SetupError(f"{path}: is not a JSON object.") from None


def _write_tokenizer(source: str, fetch: Fetch, target: Path) -> None:
    if path := fetch("tokenizer.json"):
        shutil.copyfile(path, target)
    elif path := fetch("vocab.txt"):
        lowercase = _settings(fetch("tokenizer_config.json")).get("do_lower_case", True)
        _bert_tokenizer(path, lowercase=lowercase).save(target)
    else:
        raise SetupError(f"'{source}' has neither tokenizer.json nor vocab.txt.")


def _bert_tokenizer(vocabulary: Path, *, lowercase: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece(vocabulary))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    first, last = map(tokenizer.compile().token_to_id, ("[CLS]", "[SEP]"))
    template: list[dict[str, object]] = [{"ids": [first]}, {"seq": "A"}, {"ids": [last]}]
    tokenizer.post_processor = processors.TemplateProcessing(template)
    return tokenizer


def _graph(source: str, fetch: Fetch, config: dict[str, Any]) -> onnx.ModelProto:
    try:
        if bert.can_build(config) and (path := fetch("model.safetensors")):
            return bert.build(config, load_file(path))
        if path := fetch(ONNX_FILE) or fetch(f"onnx/{ONNX_FILE}"):
            return onnx.load(path)
    except SetupError:
        raise
    except Exception as error:  # a damaged file, or weights under other names
        raise SetupError(f"The weights of '{source}' can't be read: {error!r}.") from None
    raise SetupError(
        f"'{source}' has no {ONNX_FILE}, and is no BERT or RoBERTa in model.safetensors. Export it"
        f" with `optimum-cli export onnx --model {source} FOLDER`, then prepare that folder."
    )


def _quantize(graph: onnx.ModelProto, target: Path) -> None:
    logging.disable(logging.WARNING)  # it advises a step that is for calibrated models
    try:
        # With the whole range, sums overflow on processors that lack VNNI.
        quantize_dynamic(
            graph,
            target,
            per_channel=True,
            reduce_range=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
    finally:
        logging.disable(logging.NOTSET)
