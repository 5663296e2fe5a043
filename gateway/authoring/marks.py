"""Where the stand-ins are in a protected text, so that they can be coloured by class."""

import re
from collections.abc import Iterator

from gateway.core.stand_ins import HIDDEN, TOKEN, hint_text
from gateway.policy.model import Mode, Policy

Piece = tuple[str, str]
"""A stretch of text, and its class if it is a stand-in."""

_MASKED = r"[\w@.+-]{0,3}(?<!\*)\*{3,}+[\w@.+-]{1,4}(?![\w*])"


class Marks:
    def __init__(self, policy: Policy) -> None:
        def label(mode: Mode) -> str:
            """Such a stand-in does not say which class it is of, unless only one has the mode."""
            names = [name for name, rule in policy.classes.items() if rule.mode == mode]
            return names[0] if len(names) == 1 else mode

        self._fixed = {hint_text(policy, name): name for name in policy.classes}
        self._fixed[HIDDEN] = label("hidden")
        self._masked = label("masked")
        masks = any(rule.mode == "masked" for rule in policy.classes.values())
        patterns = [TOKEN.pattern, *map(re.escape, self._fixed), *[_MASKED] * masks]
        self._any = re.compile("|".join(patterns))

    def pieces(self, text: str) -> Iterator[Piece]:
        done = 0
        for match in self._any.finditer(text):
            if match.start() > done:
                yield text[done : match.start()], ""
            yield match[0], match[1] or self._fixed.get(match[0], self._masked)
            done = match.end()
        if done < len(text):
            yield text[done:], ""
