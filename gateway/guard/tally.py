"""What the guard did in one exchange, in words that are safe to log."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar

T = TypeVar("T")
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


@dataclass(slots=True)
class CallRecord:
    tool: str
    rule: str
    """The policy's key for the tool, or `unlisted`. Unlike `tool`, traffic cannot choose it."""
    decision: Literal["passed", "restored", "refused", "withheld"] = "passed"
    """`withheld` is a good call that shared its reply with a refused one."""
    reason: str = ""
    flows: list[Flow] = field(default_factory=list)


class Counts(Counter[T]):
    """Counter's own constructor is slow, and this is made several times for each request."""

    def __init__(self) -> None:
        pass


@dataclass(slots=True)
class Tally:
    stopped: Counter[Stopped] = field(default_factory=Counts)
    revealed: Counter[str] = field(default_factory=Counts)
    uninspected: Counter[str] = field(default_factory=Counts)
    calls: list[CallRecord] = field(default_factory=list)
