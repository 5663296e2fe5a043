"""What the guard knows during one exchange with a provider."""

import re
import time
from collections.abc import Callable

from msgspec import Struct, field

from gateway.core.hits import Hit
from gateway.core.tally import Tally
from gateway.core.values import CONVERSATION, Value
from gateway.finding.scanner import Reading, Scanner
from gateway.index.haystack import fold
from gateway.index.known import KnownValues
from gateway.policy.model import Policy
from gateway.text.exact_json import Json
from gateway.text.spans import Edit
from gateway.vault.session import Session

_PLAIN_NAME = re.compile(r"[\w$@./ -]{1,128}")


class NoState(Exception):
    """A state binding cannot be filled. The message says why."""


def _without_state(path: str) -> Json:
    raise NoState("no state is kept for this request")


class Scope(Struct):
    policy: Policy
    scanner: Scanner
    session: Session
    tally: Tally
    node: str | None = None
    mcp_server: str | None = None
    """Set on `/mcp`, where calls go to this server and not back to the client."""
    echoes: KnownValues | None = None
    """Values just given to a tool, however short. They are looked for in what it answers."""
    read_state: Callable[[str], Json] = _without_state

    # The request fills these in, for judging its reply.
    conversation: set[str] = field(default_factory=set)
    """The `conversation_key` of each common-looking value that belongs to this conversation."""
    lossy_stand_ins: set[str] = field(default_factory=set)
    holds_stand_in: bool = False
    schemas: dict[str, Json] = field(default_factory=dict)
    """By tool, as the client wrote them. A structured answer's is under the empty name."""
    forced_tool: str = ""
    source_edits: dict[str, list[Edit]] = field(default_factory=dict)
    """How each `SOURCE` text was changed, for moving the offsets of citations back."""
    sent: dict[str, Json] = field(default_factory=dict)
    """The body as the provider got it, for a protocol whose replies echo it."""
    stored_ids_used: set[str] = field(default_factory=set)
    """Of what the provider stores, and this request reads or continues."""
    stored_ids_made: set[str] = field(default_factory=set)
    """Those that the reply has made, until they are recorded as this caller's."""
    notes: dict[str, Json] = field(default_factory=dict)
    """What a protocol keeps from the request for its reply."""

    @property
    def reveals(self) -> frozenset[str]:
        return self.scanner.revealed_classes

    def is_live(self, value: Value) -> bool:
        return value.expires > time.time()

    def is_limited(self, value: Value) -> bool:
        """Whether a value is looked for only where `conversation` has it."""
        return value.reach is CONVERSATION and not self.session.named

    def applies(self, value: Value) -> bool:
        if self.is_limited(value) and conversation_key(value) not in self.conversation:
            return False
        return self.is_live(value)

    def hits(self, reading: Reading) -> list[Hit]:
        """All that is known or detected in a text, not yet merged."""
        return self.scanner.known(reading, self.session.known, self.applies) + reading.detected

    def authorship_id(self, text: str, hit: Hit) -> str | None:
        """Of the memo that says that the model made a value up, if its class trusts that."""
        if self.policy.classes[hit.cls].in_replies != "trust":
            return None
        return self.session.memo_id("made up", hit.cls, text[hit.start : hit.end])

    def safe_name(self, name: str) -> str:
        """A tool's or key's name from traffic, as it may appear in an error or a record."""
        return (
            name if _PLAIN_NAME.fullmatch(name) and not self.hits(self.scanner.read(name)) else "*"
        )


def conversation_key(value: Value) -> str:
    return fold(value.text.strip())
