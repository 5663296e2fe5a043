"""Names and places that nobody declared, found by a local spaCy model."""

import re
import threading
from collections.abc import Iterator, Mapping

from gateway.errors import SetupError
from gateway.text.spans import Span

_PIECE = 10_000
"""The most characters that the model reads at once, which bounds its memory."""

_UNUSED = ("tagger", "morphologizer", "parser", "senter", "attribute_ruler", "lemmatizer")
_STAND_IN = re.compile(
    r"\[\[p:[a-z0-9_]+:[a-z0-9]+\]\]|\[[a-z][a-z0-9_ ]{0,40}\]|\w{0,3}\*{3,}\w{0,4}"
)
# The model was trained on prose: it reads data better without the syntax, and long runs slowly.
_SYNTAX = re.compile(r'[{}\[\]<>"|=`*\x00\ud800-\udfff]')
_LONG_RUN = re.compile(r"[!-~]{80,}|[^\w\s]{8,}")
_WORDS = re.compile(r"[^\W\d_]+(?:(?:[ '’·-]|\. ?)[^\W\d_]+)*")
_IN_IDENTIFIER = re.compile(r"[0-9_@]")
_POSSESSIVE = re.compile(r"['’]s$")


class Names:
    """Finds the entities whose label has a class. Safe to share between threads."""

    def __init__(self, model: str, class_by_label: Mapping[str, str]) -> None:
        try:
            import spacy
        except ImportError:
            raise SetupError(
                "`ner` needs spaCy. Install it with: pip install 'llm-egress-gateway[ner]'"
            ) from None
        try:
            self._model = spacy.load(model, exclude=_UNUSED)
        except (OSError, ValueError, AttributeError):
            raise SetupError(
                f"The spaCy model '{model}' can't be loaded. Install it with: "
                f"python -m spacy download {model}"
            ) from None
        labels = {label for labels in self._model.pipe_labels.values() for label in labels}
        if class_by_label and labels.isdisjoint(class_by_label):
            raise SetupError(
                f"The spaCy model '{model}' has none of the labels {', '.join(class_by_label)}. "
                f"Set a class's `entities` to some of: {', '.join(sorted(labels))}"
            )
        self._class_by_label = dict(class_by_label)
        self._lock = threading.Lock()

    def find(self, text: str) -> list[Span]:
        text = _STAND_IN.sub(lambda match: "\0" * len(match[0]), text)
        prose = _LONG_RUN.sub(lambda match: " " * len(match[0]), _SYNTAX.sub(" ", text))
        return [
            name
            for offset, piece in _pieces(prose)
            for start, end, cls in self._entities(piece)
            for name in _names_in(text, Span(offset + start, offset + end, cls))
        ]

    def _entities(self, piece: str) -> list[Span]:
        # Outside a memory zone the model's vocabulary would keep every word that it has read.
        with self._lock, self._model.memory_zone():
            return [
                Span(entity.start_char, entity.end_char, self._class_by_label[entity.label_])
                for entity in self._model(piece).ents
                if entity.label_ in self._class_by_label
            ]


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """Each piece that has a letter, with its offset. Pieces end where a name is least likely."""
    start = 0
    while start < len(text):
        end = start + _PIECE
        if end < len(text):
            breaks = (text.rfind(mark, end - _PIECE // 2, end) for mark in ("\n", "。", ", ", " "))
            end = next((found + 1 for found in breaks if found >= 0), end)
        if _WORDS.search(text, start, end):
            yield start, text[start:end]
        start = end


def _names_in(text: str, entity: Span) -> Iterator[Span]:
    """The parts of an entity that read as a name, so that no syntax or stand-in is replaced."""
    for words in _WORDS.finditer(text, entity.start, entity.end):
        name, start = _POSSESSIVE.sub("", words[0]), words.start()
        end = start + len(name)
        neighbours = text[start - 1 : start] + text[end : end + 1]
        plain_word = name.islower() and " " not in name
        if len(name) > 1 and not plain_word and not _IN_IDENTIFIER.search(neighbours):
            yield Span(start, end, entity.cls)
