"""What is too slow for replies: names and places found by local models, and users' detectors."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from gateway.core.hits import Hit
from gateway.errors import SetupError
from gateway.finding import lexicon
from gateway.finding.models.loading import load_model
from gateway.finding.models.sentences import recased, scripts_in, scripts_with_names, sentences
from gateway.finding.plugins import UserDetector
from gateway.policy.model import Policy
from gateway.text.offsets import Span
from gateway.work.blocking import waiting
from gateway.work.deadline import checkpoint

_STAND_IN = re.compile(
    r"\[\[p:[a-z0-9_]+:[a-z0-9]+\]\]|\[[a-z][a-z0-9_ ]{0,40}\]|(?<!\*)\w{0,3}\*{3,}\w{0,4}"
)
# The models were trained on prose: they read data better without the syntax, and long runs slowly.
_SYNTAX = re.compile(r'[{}\[\]<>"|=`*\x00\ud800-\udfff]')
_LONG_RUN = re.compile(r"[!-~]{80,}|[^\w\s]{8,}")
_LINE_END = re.compile(r"(?<=\w)[\r\n](?=\W*[^\Wa-z])")
_WORDS = re.compile(r"[^\W\d_]+(?:(?:[ '’·-]|\. ?)[^\W\d_]+)*")
_IN_IDENTIFIER = re.compile(r"[0-9_@]")
_MISTAKEN_FOR = {("person", "address"), ("place", "address"), ("place", "person")}
_CAMEL_CASE = re.compile(r"[a-z]{3}[A-Z]|[A-Z]{3}[a-z]{2}")
_PROPER_NOUNS = frozenset(("PERSON", "PER", "GPE", "LOC", "FAC"))
"""The labels that the filter was made for."""
_POSSESSIVE = re.compile(r"['’]s$")


class SlowReaders:
    """All that a policy's `ner` and `detectors` name. False if that is nothing."""

    def __init__(self, policy: Policy) -> None:
        labels = {label: name for name, rule in policy.classes.items() for label in rule.entities}
        self._readers: list[Names | UserDetector] = [
            *([Names(policy.ner.model, labels)] if policy.ner else ()),
            *(UserDetector(name, rule) for name, rule in policy.detectors.items()),
        ]

    def __bool__(self) -> bool:
        return bool(self._readers)

    def find(self, text: str) -> list[Span]:
        return [span for reader in self._readers for span in reader.find(text)]


class Names:
    """Finds the entities whose label has a class. Safe to share between threads."""

    def __init__(self, models: str | Sequence[str], class_by_label: Mapping[str, str]) -> None:
        names = [models] if isinstance(models, str) else models
        self._models = [load_model(name) for name in names]
        self._class_by_label = dict(class_by_label)
        self._wants_only_names = _PROPER_NOUNS.issuperset(class_by_label)
        for name, model in zip(names, self._models, strict=True):
            if class_by_label and model.labels.isdisjoint(class_by_label):
                raise SetupError(
                    f"The model '{name}' has none of the labels {', '.join(class_by_label)}. "
                    f"Set a class's `entities` to some of: {', '.join(sorted(model.labels))}"
                )

    def find(self, text: str) -> list[Span]:
        text = _STAND_IN.sub(lambda match: "\0" * len(match[0]), text)
        found: list[Span] = []
        read: dict[str, list[Span]] = {}  # a list of records repeats its keys, and many values
        for offset, end in sentences(text) if self._class_by_label else ():
            if (sentence := text[offset:end]) not in read:
                read[sentence] = self._names(sentence)
            found += (Span(offset + start, offset + end, cls) for start, end, cls in read[sentence])
        return found

    def _names(self, sentence: str) -> list[Span]:
        checkpoint()
        sentence = recased(sentence)
        prose = _LONG_RUN.sub(lambda match: " " * len(match[0]), _SYNTAX.sub(" ", sentence))
        prose = _LINE_END.sub(",", prose)
        scripts = scripts_with_names(prose) if self._wants_only_names else scripts_in(prose)
        models = [model for model in self._models if scripts & model.scripts]
        if not models:
            return []
        found = waiting(lambda: [model.entities(prose, self._class_by_label) for model in models])
        return sorted({name for each in found for e in each for name in _names_in(sentence, e)})


def deferring_to(ruled: list[Hit], detected: list[Hit]) -> list[Hit]:
    """A model takes a street for a person and a person for a place. The rules know which it is.

    `ruled` is in order. What overlaps one of them is still hidden, under that one's class.
    """
    ends = [hit.end for hit in ruled]
    settled = []
    for hit in detected:
        other = ruled[min(bisect_right(ends, hit.start), len(ruled) - 1)]
        overlaps = other.start < hit.end and hit.start < other.end
        is_mistaken = overlaps and (hit.cls, other.cls) in _MISTAKEN_FOR
        settled.append(replace(hit, cls=other.cls) if is_mistaken else hit)
    return settled


def _names_in(text: str, entity: Span) -> Iterator[Span]:
    """The parts of an entity that read as a name, so that no syntax or stand-in is replaced."""
    for words in _WORDS.finditer(text, entity.start, entity.end):
        name, start = _POSSESSIVE.sub("", words[0]), words.start()
        end = start + len(name)
        neighbours = text[start - 1 : start] + text[end : end + 1]
        plain_word = " " not in name and (
            name.islower() or (entity.cls == "person" and _is_only_a_word(name))
        )
        if len(name) > 1 and not plain_word and not _IN_IDENTIFIER.search(neighbours):
            yield Span(start, end, entity.cls)


def _is_only_a_word(word: str) -> bool:
    is_word = lexicon.is_english(word) or _CAMEL_CASE.search(word)
    return bool(is_word) and not lexicon.is_name(word)
