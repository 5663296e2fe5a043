"""From the audit log, the bindings that refused calls would have needed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from gateway.authoring.quoting import counted, yaml_list, yaml_text, yaml_tools
from gateway.authoring.risks import within_named
from gateway.errors import SetupError
from gateway.observe import audit
from gateway.policy.model import Binding, Policy, binding_for, rule_for

# The guard records `*` for a name that is not safe to log. In a policy that would be a wildcard.
_NO_EXACT_NAME = re.compile(r"[*?\[\]]|^\W|\.\.|\.$|^$")


class _Argument(msgspec.Struct):
    path: str
    cls: str | None = msgspec.field(name="class", default=None)
    within: str | None = None


class _Call(msgspec.Struct):
    tool: str
    decision: str
    reason: str | None = None
    arguments: list[_Argument] = []


class _Stopped(msgspec.Struct):
    action: str
    cls: str = msgspec.field(name="class")


class _Line(msgspec.Struct):
    protocol: str = ""
    calls: list[_Call] = []
    stopped: list[_Stopped] = []


class Need(NamedTuple):
    server: str
    """Empty, unless the call came through `/mcp`."""
    tool: str
    path: str
    cls: str


@dataclass
class Refusals:
    needs: Counter[Need] = field(default_factory=Counter)
    others: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By tool and reason: those that no binding would have allowed."""
    withins: dict[tuple[str, str, str], str] = field(default_factory=dict)
    """By server, tool and path: what surrounded a token there."""
    lossy_classes: set[str] = field(default_factory=set)
    records: int = 0
    unreadable: int = 0


def read_refusals(folder: Path) -> Refusals:
    files = sorted(folder.glob(audit.FILE_NAME + "*"))
    if not files:
        raise SetupError(f"{folder}: has no audit log. Give the --data-dir that the gateway uses.")
    refusals, decode = Refusals(), msgspec.json.Decoder(_Line).decode
    for path in files:
        try:
            with path.open("rb") as lines:
                for line in filter(bytes.strip, lines):
                    try:
                        _count(refusals, decode(line))
                    except ValueError:
                        refusals.unreadable += 1
        except OSError as error:
            raise SetupError(f"{path}: cannot be read: {error.strerror}.") from None
    return refusals


def _count(refusals: Refusals, line: _Line) -> None:
    refusals.records += 1
    lossy = (each.cls for each in line.stopped if each.action in ("hidden", "hint", "masked"))
    refusals.lossy_classes.update(lossy)
    for call in line.calls:
        if call.decision == "refused" and call.reason not in ("unbound", "needs_within"):
            refusals.others[call.tool, call.reason or "unknown"] += 1
        elif call.decision == "refused":
            server, _, tool = (
                call.tool.partition("/") if line.protocol == "mcp" else ("", "", call.tool)
            )
            refusals.needs.update(Need(server, tool, a.path, a.cls or "") for a in call.arguments)
            refusals.withins |= {
                (server, tool, a.path): a.within for a in call.arguments if a.within
            }


def suggestions(refusals: Refusals, policy: Policy | None) -> Iterator[str]:
    """Lines of YAML. With the policy, what it allows by now is left out."""
    yield f"# From {counted(refusals.records, 'audit record')}. Nothing has been applied."
    if refusals.unreadable:
        yield f"# Skipped: {counted(refusals.unreadable, 'line')} that could not be read."
    others = refusals.others.copy()
    missing: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for need, count in refusals.needs.most_common():
        if obstacle := _obstacle(need, refusals, policy):
            others[need.tool, obstacle] += count
        elif _lacks(_bound(policy, *need[:3]), need.cls, refusals.withins.get(need[:3])):
            missing[need[:3]][need.cls] += count
    wanted: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for (server, tool, path), counts in missing.items():
        within = refusals.withins.get((server, tool, path)) or within_named(tool, path)
        binding = _binding_text(_bound(policy, server, tool, path), counts, within)
        wanted[server][tool][path] = f"{binding}  # {counted(counts.total(), 'refused call')}"
    if wanted:
        yield "# A refusal may have stopped an attack. Copy only the bindings that a tool needs."
    else:
        yield "# No refused call lacks a binding."
    if "" in wanted:
        yield from yaml_tools(wanted.pop(""))
    if wanted:
        yield "mcp_servers:"
    for server, tools in wanted.items():
        yield f"  {yaml_text(server)}:"
        yield from (f"    {line}" for line in yaml_tools(tools))
    if others:
        yield "\n# Refusals that a binding alone would not lift:"
    for (tool, reason), count in others.most_common():
        yield f"#   {yaml_text(tool)}: {yaml_text(reason)}, {counted(count, 'call')}"


def _obstacle(need: Need, refusals: Refusals, policy: Policy | None) -> str:
    if _NO_EXACT_NAME.search(need.tool) or (need.path != "**" and _NO_EXACT_NAME.search(need.path)):
        return "the tool or argument has no name that can be logged"
    if policy and need.cls not in policy.classes:
        return f"the policy has no class {need.cls}"
    lossy = (
        policy.classes[need.cls].mode != "token" if policy else need.cls in refusals.lossy_classes
    )
    return f"{need.cls} is not a token class" if lossy else ""


def _bound(policy: Policy | None, server: str, tool: str, path: str) -> Binding:
    holder = policy.mcp_servers.get(server) if policy and server else policy
    listed = rule_for(holder.tools, tool) if holder else None
    bound = listed and binding_for(listed[1], tuple(path.split(".")))
    return bound[1] if bound else Binding()


def _lacks(bound: Binding, cls: str, within: str | None) -> bool:
    return cls not in bound.classes or bool(within and not bound.within)


def _binding_text(bound: Binding, more: Iterable[str], within: str | None) -> str:
    classes = yaml_list(dict.fromkeys([*bound.classes, *more]))
    within = bound.within or within
    return f"{{classes: {classes}, within: {yaml_text(within)}}}" if within else classes
