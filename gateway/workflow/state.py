"""A session's raw state: one namespace for the input and one for each node, and who reads which."""

import re
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gateway.core.interfaces import Scanner, Session
from gateway.core.memos import Memo
from gateway.core.release import GLOBAL, namespaces_of
from gateway.core.shapes import DATA
from gateway.core.stand_ins import TOKEN
from gateway.core.tree import leaves_of, text_of
from gateway.core.values import Plaintext, Reach, Value, learned_reach
from gateway.policy.model import STATE_CLASS, Policy
from gateway.text.exact_json import Json, dump, parse

_STATE = Memo[dict[str, Json]]("state")
"""By namespace: its `json`, and when that was `written`."""
_SHORTEST_HUNTED = 3
_SCHEME = re.compile(r"\A(?:Bearer|Basic|Token) +(?=\S+\Z)", re.IGNORECASE)
"""A server that quotes a credential leaves this off."""


class State(NamedTuple):
    """As one node has it. Without `nodes` in the policy there is only the input."""

    policy: Policy
    scanner: Scanner
    session: Session
    node: str | None

    def write(self, namespace: str, value: dict[str, Json]) -> None:
        memo = {"written": time.time_ns(), "json": dump(value).decode()}
        _STATE.remember(self.session, namespace, content=memo)

    def readable(self, protect: Callable[[list[Json]], list[Json]]) -> dict[str, Json]:
        """The protected view of each namespace that has something in it."""
        stored = {name: self._read(name) for name in namespaces_of(self.policy, self.node)}
        stored = {name: value for name, value in stored.items() if value is not None}
        return dict(zip(stored, protect(list(stored.values())), strict=True))

    def value_at(self, path: str) -> Value | str:
        """Sealed: only `release.from_state` opens it."""
        namespace, *steps = path.split(".")
        value = _under(self._read(namespace), steps)
        if value is None:
            return "the session's state has nothing there"
        if any(map(self._is_stand_in, _scalars(value))):
            return "state holds a stand-in there. Store the real value, or bind its class"
        self._hunt(value)
        return Value(STATE_CLASS, dump(value).decode(), Reach.NOWHERE, literal=True)

    def hunt_bound_values(self, namespace: str) -> None:
        """Keep from the model, from now on, whatever a binding may fill from this namespace."""
        for source in (namespace, GLOBAL):
            paths = [steps for first, *steps in _bound_paths(self.policy) if first == source]
            stored = self._read(source) if paths else None
            for steps in paths:
                self._hunt(_under(stored, steps))

    def _read(self, namespace: str) -> Json:
        if namespace == GLOBAL:
            return self._published()
        memo = self._memo(namespace)
        return parse(memo["json"]) if memo else None

    def _memo(self, namespace: str) -> Json:
        return _STATE.recall(self.session, namespace)

    def _published(self) -> dict[str, Json]:
        """Worked out on reading, so it follows the policy. Of two nodes, the later write wins."""
        outputs = [
            (memo, node.publish)
            for name, node in (self.policy.nodes or {}).items()
            if node.publish and (memo := self._memo(name))
        ]
        published: dict[str, Json] = {}
        for memo, paths in sorted(outputs, key=lambda output: output[0]["written"]):
            output = parse(memo["json"])
            for path in paths:
                published = _with_copied(published, output, path.split("."))
        return published

    def _is_stand_in(self, scalar: Json) -> bool:
        text = text_of(scalar)
        return text in self.scanner.fixed_stand_ins or TOKEN.search(text) is not None

    def _hunt(self, value: Json) -> None:
        """A tool may echo what it was given, under any key or in an error's text."""
        for scalar in _scalars(value):
            text = _SCHEME.sub("", text_of(scalar))
            if _tells_something(text) and not (self._is_hunted(text) or self._is_stand_in(scalar)):
                literal = not isinstance(scalar, str)
                self.session.hold(Plaintext(STATE_CLASS, text, literal), Reach.SESSION)

    def _is_hunted(self, text: str) -> bool:
        [twins] = self.scanner.twins_of([text], self.session.known)
        twins = tuple(t for t in twins if t.cls in self.scanner.ranks and t.expires > time.time())
        for twin in twins:
            self.session.keep(twin)
        return bool(twins)


def _bound_paths(policy: Policy) -> Iterator[list[str]]:
    for tools in (policy.tools, *(server.tools for server in policy.mcp_servers.values())):
        for rule in tools.values():
            yield from (b.state.split(".") for b in rule.bindings.values() if b.state)


def _under(value: Json, steps: list[str]) -> Json:
    for step in steps:
        if isinstance(value, list) and step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def _with_copied(target: Json, source: Json, steps: list[str]) -> Json:
    """A nested key keeps its parents, so that a field declared with its parent is still found."""
    if isinstance(source, list):
        fits = isinstance(target, list) and len(target) == len(source)
        earlier = target if fits else [None] * len(source)
        items = [_with_copied(*pair, steps) for pair in zip(earlier, source, strict=True)]
        return items if any(items) else target
    key, *rest = steps
    if not isinstance(source, dict) or key not in source:
        return target
    members = target if isinstance(target, dict) else {}
    held = members.get(key)
    copied = _with_copied(held, source[key], rest) if rest else source[key]
    return target if rest and copied is held else members | {key: copied}


def _scalars(value: Json) -> list[Json]:
    return [leaf.value for leaf in leaves_of(value, DATA) if not leaf.is_key]


def _tells_something(text: str) -> bool:
    """Unlike a learned value, a PIN counts. A flag or a filler would blot out ordinary words."""
    text = text.strip()
    is_code = len(text) >= _SHORTEST_HUNTED and any(map(str.isdigit, text))
    return is_code or learned_reach(text) is not Reach.NOWHERE
