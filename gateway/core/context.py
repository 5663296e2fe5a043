"""What every decision of one exchange is given, and the facts that protecting a request returns."""

import re
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct, field
from msgspec.structs import replace

from gateway.core.hits import Hit
from gateway.core.interfaces import Reading, Scanner, Session
from gateway.core.tally import Tally
from gateway.core.values import CONVERSATION, REGISTERED, TO_SEARCH, Value, looks_common
from gateway.policy.rules import STATE_CLASS
from gateway.text.exact_json import Json
from gateway.text.spans import Edit

if TYPE_CHECKING:
    from gateway.core.cache import PartCache
    from gateway.policy.model import Policy

_PLAIN_NAME = re.compile(r"[\w$@./ -]{1,128}")


class Facts(Struct, frozen=True):
    """What a request showed, with what it inherited. Its reply is judged by these."""

    conversation: frozenset[str] = frozenset()
    """The `conversation_key` of each local value that belongs to this conversation."""
    replaced: frozenset[Value] = frozenset()
    in_the_open: frozenset[Value] = frozenset()
    """What others taught, and the model was shown all the same. It may write those as they are."""
    lossy_stand_ins: frozenset[str] = frozenset()
    holds_stand_in: bool = False
    schemas: Mapping[str, Json] = field(default_factory=dict)
    """By tool, as the client wrote them. A structured answer's is under the empty name."""
    forced_tool: str = ""
    source_edits: Mapping[str, list[Edit]] = field(default_factory=dict)
    """How each `SOURCE` text was changed, for moving the offsets of citations back."""


class State(Protocol):
    def value_at(self, path: str) -> Value | str:
        """What is stored at a path of a workflow's state, or why nothing can be had there."""


class Context(Struct, frozen=True):
    policy: "Policy"
    scanner: Scanner
    cache: "PartCache"
    readers: Mapping[type, Callable[[Any, Any], None]]
    """By role, how a `PartReader` reads a leaf that is no plain text. The default is as data."""
    session: Session
    state: State
    tally: Tally
    """Only ever added to. No decision reads it."""
    node: str | None = None
    mcp_server: str | None = None
    """Set on `/mcp`, where calls go to this server and not back to the client."""
    echoes: tuple[Value, ...] = ()
    """On `/mcp`, the values that the server was just given."""
    facts: Facts = field(default_factory=Facts)
    enforcing: bool = True
    """False only where the policy says to observe."""
    observer: "Context | None" = None
    """Where some classes are only observed: the context that knows their values too."""

    def knowing(self, facts: Facts) -> "Context":
        return replace(self, facts=facts)

    def uncounted(self) -> "Context":
        return replace(self, tally=Tally())

    def read(self, text: str) -> Reading:
        return self.scanner.read(text, self.session.class_of)

    def hits(self, reading: Reading) -> list[Hit]:
        """All that is known or detected in a text of the reply, not yet merged."""
        return self.scanner.known(reading, self.session.known, self._applies) + reading.detected

    def is_live(self, value: Value) -> bool:
        return value.expires > time.time()

    def is_ordinary(self, value: Value) -> bool:
        """Learned from traffic, and made of words that anyone might use."""
        if value.reach is REGISTERED or value.cls == STATE_CLASS:
            return False
        if value.is_ordinary is None:
            value.is_ordinary = self.scanner.is_ordinary(value.text(TO_SEARCH).strip())
        return value.is_ordinary

    def is_local(self, value: Value) -> bool:
        """Whether a value reaches only its own conversation."""
        if value.reach is CONVERSATION or self.is_ordinary(value):
            return True
        return not value.reach and looks_common(value.text(TO_SEARCH).strip())

    def safe_name(self, name: str) -> str:
        """A tool's or key's name from traffic, as it may appear in an error or a record."""
        is_safe = _PLAIN_NAME.fullmatch(name) and not self.hits(self.read(name))
        return (self.observer.safe_name(name) if self.observer else name) if is_safe else "*"

    def _applies(self, value: Value) -> bool:
        is_anywhere = self.session.named or not self.is_local(value)
        is_here = is_anywhere or conversation_key(value.text(TO_SEARCH)) in self.facts.conversation
        return is_here and self.is_live(value) and value not in self.facts.in_the_open


def conversation_key(text: str) -> str:
    return text.strip().lower()
