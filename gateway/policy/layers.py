"""One policy written over another: by `extends`, or a client's over the deployment's."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, TypeVar

from gateway.policy.document import Place, Problem
from gateway.policy.model import STRICTNESS, Policy
from gateway.policy.rules import (
    Binding,
    DataClass,
    Path,
    Rules,
    ToolRule,
    binding_for,
    loose_key,
    rule_for,
)

R = TypeVar("R", bound=Rules)

CLIENT_KEYS = (
    "extends", "classes", "tools", "nodes", "enforce", "notice", "streaming", "damaged_tokens",
    "attachments", "tests",
)  # fmt: skip
"""What a client's policy may set. Routes, keys, limits and code to run are the deployment's."""
_ADDED_UP = ("fields", "values", "values_env", "entities", "allow")


def overlaid(base: R, over: R) -> R:
    """Mappings merge by key, a class's lists and the tests add up, and the rest is replaced."""
    merged: dict[str, Any] = {}
    for key in over.model_fields_set:
        old, new = getattr(base, key), getattr(over, key)
        if key == "tests":
            merged[key] = old + new
        elif isinstance(base, DataClass) and key in _ADDED_UP:
            merged[key] = tuple(dict.fromkeys(old + new))
        elif isinstance(old, dict) and isinstance(new, dict):
            merged[key] = old | {name: _entry(old.get(name), new[name]) for name in new}
        else:
            merged[key] = new if key == "values_file" else _entry(old, new)
    return base.model_copy(update=merged)


def under_globs(deployment: Policy, own: Policy) -> Policy:
    """A tool that a client names keeps the rule that one of the deployment's globs gave it."""
    tools = {}
    for name, rule in own.tools.items():
        listed = rule_for(deployment.tools, name)
        tools[name] = overlaid(listed[1], rule) if listed else rule
    return own.model_copy(update={"tools": tools})


def loosenings(deployment: Policy, named: set[str], own: Policy) -> Iterator[Problem]:
    """How a client's policy would undo the deployment's, whose file has the `named` classes."""
    for key in sorted(own.model_fields_set.difference(CLIENT_KEYS)):
        yield Problem((key,), f"a client's policy cannot set `{key}`. Set it in the deployment's.")
    if deployment.enforce and "enforce" in own.model_fields_set and not own.enforce:
        advice = "Put `enforce: false` on this client, under the deployment's `clients`."
        yield Problem(("enforce",), f"a client's policy cannot switch enforcing off. {advice}")
    if deployment.nodes is not None and "nodes" in own.model_fields_set:
        yield _loosens(("nodes",))
    for key in own.attachments.model_fields_set:
        if getattr(own.attachments, key) == "allow" != getattr(deployment.attachments, key):
            yield _loosens(("attachments", key))
    lets_unread_pass = deployment.attachments.media == "allow"
    if lets_unread_pass and deployment.attachments.ocr and not own.attachments.ocr:
        yield _loosens(("attachments", "ocr"))
    for name, rule in own.classes.items():
        if base := deployment.classes.get(name):
            is_enforced = name not in deployment.observed_classes
            keys = _looser_keys(base, rule, is_named=name in named, is_enforced=is_enforced)
            yield from (_loosens(("classes", name, key)) for key in keys)
        yield from _taken_fields(deployment, dict.fromkeys(rule.fields, name), ("classes", name))
    for name, tool in own.tools.items():
        if listed := rule_for(deployment.tools, name):
            yield from _tool_loosenings(listed[1], tool, ("tools", name))
        if tool.result:
            yield from _taken_fields(deployment, tool.result.fields, ("tools", name, "result"))


def _entry(old: Any, new: Any) -> Any:
    """A binding is replaced whole, so that it never keeps half of another's conditions."""
    is_merged = isinstance(old, Rules) and isinstance(new, Rules) and not isinstance(new, Binding)
    return overlaid(old, new) if is_merged else new


def _looser_keys(
    base: DataClass, own: DataClass, *, is_named: bool, is_enforced: bool
) -> Iterator[str]:
    """Of a class that the deployment leaves at its defaults, only the provider's view is fixed."""
    shows_more = STRICTNESS[own.mode] < STRICTNESS[base.mode] or own.mode == "masked" != base.mode
    looser = {
        "enabled": not own.enabled,
        "enforce": own.enforce is False and is_enforced,
        "allow": not set(own.allow) <= set(base.allow),
        "mode": shows_more,
        "pattern": base.pattern not in (None, own.pattern),
        "reveal": is_named and own.reveal and not base.reveal,
        "in_replies": is_named and own.in_replies not in ("mask", base.in_replies),
        "in_prompt": is_named and own.in_prompt == "tokenize" != base.in_prompt,
    }
    return (key for key, is_looser in looser.items() if is_looser and key in own.model_fields_set)


def _taken_fields(deployment: Policy, classes: dict[str, str], place: Place) -> Iterator[Problem]:
    """A longer path would win over the deployment's, and give the field another class."""
    owners = {
        _last(field): name for name, rule in deployment.classes.items() for field in rule.fields
    }
    for field, name in classes.items():
        if owners.get(_last(field), name) != name:
            message = f"the deployment has the field `{field}` in `{owners[_last(field)]}`."
            yield Problem((*place, "fields"), f"{message} Remove it here.")


def _tool_loosenings(base: ToolRule, own: ToolRule, place: Place) -> Iterator[Problem]:
    for path, binding in own.bindings.items():
        covering = [binding_for(base, argument) for argument in _taken_over(base, path, binding)]
        # More classes may be bound there, on the same terms.
        terms = binding.model_dump(exclude={"classes"})
        if any(old and old[1].model_dump(exclude={"classes"}) != terms for old in covering):
            yield _loosens((*place, "bindings", path))
    if base.result and own.result and own.result != base.result:
        yield _loosens((*place, "result"))


def _taken_over(base: ToolRule, path: str, binding: Binding) -> Iterator[Path]:
    """Arguments that a new binding would govern: its own, and where it crosses another's globs."""
    both = ToolRule(bindings=base.bindings | {path: binding})
    yield tuple(path.split("."))
    for other in base.bindings:
        steps = zip_longest(path.split("."), other.split("."), fillvalue="**")
        argument = tuple(theirs if ours in ("*", "**") else ours for ours, theirs in steps)
        if (winner := binding_for(both, argument)) and winner[0] == path:
            yield argument


def _last(field: str) -> str:
    return loose_key(field.rpartition(".")[2])


def _loosens(place: Place) -> Problem:
    key = ".".join(map(str, place))
    advice = "Remove it here, or change the deployment's policy."
    return Problem(place, f"`{key}` would loosen what the deployment protects. {advice}")
