"""A spaCy pipeline as a name model."""

import threading
from collections.abc import Mapping

from gateway.errors import SetupError
from gateway.finding.models import missing_extra
from gateway.finding.models.sentences import scripts_of_language
from gateway.text.offsets import Span

_UNUSED = ("tagger", "morphologizer", "parser", "senter", "attribute_ruler", "lemmatizer")


class Pipeline:
    def __init__(self, name: str) -> None:
        try:
            import spacy
        except ImportError:
            raise missing_extra("ner", f"The model '{name}' needs spaCy") from None
        try:
            self._model = spacy.load(name, exclude=_UNUSED)
        except (OSError, ValueError, AttributeError, ImportError):
            raise SetupError(
                f"The spaCy model '{name}' can't be loaded. Install it with: "
                f"python -m spacy download {name}"
            ) from None
        self.labels = {label for labels in self._model.pipe_labels.values() for label in labels}
        self.scripts = scripts_of_language(self._model.lang or "xx")
        self._lock = threading.Lock()

    def entities(self, sentence: str, class_by_label: Mapping[str, str]) -> list[Span]:
        # Outside a memory zone the model's vocabulary would keep every word that it has read.
        with self._lock, self._model.memory_zone():
            return [
                Span(entity.start_char, entity.end_char, class_by_label[entity.label_])
                for entity in self._model(sentence).ents
                if entity.label_ in class_by_label
            ]
