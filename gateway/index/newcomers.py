"""The keys that an index has gained since some version, arranged to be ruled out of a text."""

from gateway.index.haystack import words_of
from gateway.index.shortened import SHORTEST_HEAD


class Newcomers:
    def __init__(self, keys: list[str]) -> None:
        self.by_word: dict[bytes, list[list[bytes]]] = {}
        """All the words of each key, under its longest."""
        self.numbers: list[str] = []
        """These may be written in groups."""
        self.wordless: list[str] = []
        self.heads = {key[:SHORTEST_HEAD] for key in keys}
        for key in keys:
            if key.isdigit() and key.isascii():
                self.numbers.append(key)
            elif words := words_of(key):
                self.by_word.setdefault(max(words, key=len), []).append(words)
            else:
                self.wordless.append(key)
        self.words = set(self.by_word)
        """Two sets are compared in as many steps as the smaller has members."""
        self.shortest_number = min(map(len, self.numbers), default=0)
