"""What was done in one exchange, in words that are safe to log."""

from collections import Counter
from typing import Literal, NamedTuple

from msgspec import Struct, field

FlowOutcome = Literal["restored", "filled", "kept", "refused"]


class Stopped(NamedTuple):
    direction: Literal["request", "reply"]
    cls: str
    action: str
    """The mode of the stand-in, or `refused`, or `dropped` for signed reasoning."""


class Flow(NamedTuple):
    """A class of value in one argument of a call."""

    path: str
    cls: str
    outcome: FlowOutcome
    within: str | None = None
    """For one that is refused as unbound: what its binding would have to say."""


class CallRecord(Struct):
    tool: str
    rule: str
    """The policy's key for the tool, or `unlisted`. Unlike `tool`, traffic cannot choose it."""
    decision: Literal["passed", "restored", "refused", "withheld"] = "passed"
    """`withheld` is a good call that shared its reply with a refused one."""
    reason: str = ""
    flows: list[Flow] = field(default_factory=list)


class Tally(Struct):
    stopped: Counter[Stopped] = field(default_factory=Counter)
    revealed: Counter[str] = field(default_factory=Counter)
    uninspected: Counter[str] = field(default_factory=Counter)
    calls: list[CallRecord] = field(default_factory=list)
