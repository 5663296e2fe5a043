"""A Hugging Face token-classification model, on onnxruntime."""

import json
import operator
from collections.abc import Iterator, Mapping
from pathlib import Path

import regex

from gateway.errors import SetupError
from gateway.finding.models import ONNX_FILE, missing_extra
from gateway.finding.models.sentences import scripts_of_vocabulary
from gateway.text.offsets import Span

try:
    import numpy as np
    import onnxruntime
    from tokenizers import Tokenizer
except ImportError:
    raise missing_extra("onnx", "A Hugging Face model needs onnxruntime") from None

_MOST_PIECES = 256
_THRESHOLD = 0.15
"""How likely a word must be to be of a class. A name that is missed costs more than a false one."""

_POSITION_IN_ENTITY = regex.compile(r"^[BIESLU]-")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Hangul}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_WITHIN_ENTITY = regex.compile(r"[ '’·.-]{0,2}|\.? \p{Lu}\.? ")


class Transformer:
    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # each worker has a core, and requests run side by side
        options.log_severity_level = 4
        try:
            labels = json.loads((folder / "config.json").read_bytes())["id2label"]
            self._labels = [_POSITION_IN_ENTITY.sub("", labels[str(n)]) for n in range(len(labels))]
            tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
            tokenizer.padding = tokenizer.truncation = None
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(
                str(folder / ONNX_FILE), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # both libraries raise plain ones
            raise SetupError(
                f"The model in {folder} can't be loaded ({type(error).__name__}). It needs"
                f" {ONNX_FILE}, tokenizer.json and config.json, as `gateway prepare-model` writes."
            ) from None
        marks = self._tokenizer.encode("").ids  # such as [CLS] and [SEP]
        self._opening, self._closing = marks[:-1], marks[-1:]
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.labels = set(self._labels) - {"O"}
        pieces = ([number] for number in range(self._tokenizer.get_vocab_size()))
        self.scripts = scripts_of_vocabulary(map(self._tokenizer.decode, pieces))

    def entities(self, sentence: str, class_by_label: Mapping[str, str]) -> list[Span]:
        found: list[Span] = []
        for word in self._words(sentence, class_by_label):
            last = found[-1] if found and found[-1].cls == word.cls else None
            if last and _WITHIN_ENTITY.fullmatch(sentence, last.end, word.start):
                word = word._replace(start=found.pop().start)
            found.append(word)
        return found

    def _words(self, text: str, class_by_label: Mapping[str, str]) -> Iterator[Span]:
        """Each word whose pieces are, on average, likely enough to be of a class."""
        if not (pieces := self._pieces(text)):
            return
        classes = sorted(set(class_by_label.values()))
        has_class = [
            [class_by_label.get(label) == cls for cls in classes] for label in self._labels
        ]
        windows = (pieces[at : at + _MOST_PIECES] for at in range(0, len(pieces), _MOST_PIECES))
        chances = np.concatenate([self._chances(window) for window in windows]) @ has_class
        for word in _WORD.finditer(text) if chances.max() >= _THRESHOLD else ():
            # The tokenizer gives no offsets, so the pieces up to each end of the word are counted.
            before = self._pieces(text[: word.start()].rstrip())
            first = sum(map(operator.eq, before, pieces))
            own = chances[first : max(len(self._pieces(text[: word.end()])), first + 1)]
            if len(own) and (mean := own.mean(axis=0)).max() >= _THRESHOLD:
                yield Span(*word.span(), classes[mean.argmax()])

    def _pieces(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _chances(self, pieces: list[int]) -> "np.typing.NDArray[np.float32]":
        """For each piece, how likely each label is."""
        ids = np.array([[*self._opening, *pieces, *self._closing]], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        inputs = {name: given.get(name, np.zeros_like(ids)) for name in self._inputs}
        logits = self._session.run(None, inputs)[0][0, len(self._opening) :][: len(pieces)]
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))
