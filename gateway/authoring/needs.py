"""What traffic needed of the policy, as the audit log shows it: refused, or only observed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from gateway.errors import SetupError
from gateway.observe import audit

_BINDABLE = ("unbound", "needs_within", "lossy_stand_in")


class _Argument(msgspec.Struct):
    path: str
    cls: str | None = msgspec.field(name="class", default=None)
    outcome: str = "refused"
    within: str | None = None


class _Call(msgspec.Struct):
    tool: str
    decision: str
    reason: str | None = None
    arguments: list[_Argument] = []
    count: int = 1


class _Count(msgspec.Struct):
    action: str
    cls: str = msgspec.field(name="class")
    direction: str = "request"


class _Observed(msgspec.Struct):
    calls: list[_Call] = []
    found: list[_Count] = []
    refusals: list[str] = []


class _Line(msgspec.Struct):
    protocol: str = ""
    caller: str = ""
    calls: list[_Call] = []
    stopped: list[_Count] = []
    observed: _Observed | None = None


class Argument(NamedTuple):
    server: str
    """Empty, unless the call came through `/mcp`."""
    tool: str
    path: str


@dataclass
class Needs:
    bindings: dict[Argument, Counter[str]] = field(default_factory=dict)
    """How many calls had each class there."""
    withins: dict[Argument, str] = field(default_factory=dict)
    observed: set[Argument] = field(default_factory=set)
    in_replies: Counter[str] = field(default_factory=Counter)
    """The classes whose values the model wrote for a reader."""
    answers: dict[str, set[str]] = field(default_factory=dict)
    """The classes in each tool that gets tokens by default, as a structured answer does."""
    refusals: Counter[str] = field(default_factory=Counter)
    """By code: the observed requests that enforcing would refuse."""
    others: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By tool and reason: the calls that no binding would allow."""
    lossy_classes: set[str] = field(default_factory=set)
    records: int = 0
    observed_records: int = 0
    unreadable: int = 0


def read_needs(folder: Path, is_wanted: Callable[[str], bool]) -> Needs:
    """Of the callers that are wanted."""
    files = sorted(folder.glob(audit.FILE_NAME + "*"))
    if not files:
        raise SetupError(f"{folder}: has no audit log. Give the --data-dir that the gateway uses.")
    needs, decode = Needs(), msgspec.json.Decoder(_Line).decode
    for path in files:
        try:
            with path.open("rb") as lines:
                for written in filter(bytes.strip, lines):
                    try:
                        line = decode(written.removeprefix(b"\xef\xbb\xbf"))
                    except ValueError:
                        needs.unreadable += 1
                        continue
                    if is_wanted(line.caller):
                        _add(needs, line)
        except OSError as error:
            raise SetupError(f"{path}: cannot be read: {error.strerror}.") from None
    return needs


def _add(needs: Needs, line: _Line) -> None:
    observed = line.observed or _Observed()
    needs.records += 1
    needs.observed_records += line.observed is not None
    needs.refusals.update(set(observed.refusals))
    for count in line.stopped + observed.found:
        if count.direction == "request" and count.action in ("hidden", "hint", "masked"):
            needs.lossy_classes.add(count.cls)
    # A hint in a reply stands for what the model made up, which has no token to reveal.
    in_reply = (count for count in observed.found if count.direction == "reply")
    needs.in_replies.update({c.cls for c in in_reply if c.action in ("token", "hidden", "masked")})
    for call in line.calls:
        _add_call(needs, line, call)
    for call in observed.calls:
        needs.observed.update(_add_call(needs, line, call))
        kept = {each.cls for each in call.arguments if each.outcome == "kept" and each.cls}
        if kept and not call.tool.startswith("transfer_to_"):
            needs.answers.setdefault(call.tool, set()).update(kept)


def _add_call(needs: Needs, line: _Line, call: _Call) -> list[Argument]:
    if call.decision != "refused":
        return []
    if call.reason not in _BINDABLE or not all(each.cls for each in call.arguments):
        needs.others[call.tool, call.reason or "unknown"] += call.count
        return []
    server, _, tool = call.tool.partition("/") if line.protocol == "mcp" else ("", "", call.tool)
    arguments = [Argument(server, tool, each.path) for each in call.arguments]
    for argument, each in zip(arguments, call.arguments, strict=True):
        needs.bindings.setdefault(argument, Counter())[each.cls or ""] += call.count
        if each.within:
            needs.withins[argument] = each.within
    return arguments
