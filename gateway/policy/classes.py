"""From the classes that a policy writes to the classes in force."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gateway.policy.document import Document, Problem, suggest
from gateway.policy.model import (
    BUILT_IN,
    OPTIONAL_DETECTORS,
    PEOPLE,
    STATE_CLASS,
    DataClass,
    Policy,
    ToolRule,
    loose_key,
)
from gateway.policy.slips import (
    IN_A_FIELD,
    IN_A_HINT,
    IN_A_PATTERN,
    IN_ALLOW,
    path_problems,
    slips_in,
)
from gateway.policy.values import BadValuesFile, read_values
from gateway.text.patterns import UserPattern

NER_ENTITIES = {"person": ("PERSON", "PER"), "place": ("GPE", "LOC", "FAC")}
_SOURCES = {"fields", "values", "values_file", "values_env", "pattern", "entities"}
_CLASS_NAME = re.compile(r"[a-z0-9_]{1,64}")


def all_tools(policy: Policy) -> Iterator[tuple[str, ToolRule]]:
    yield from policy.tools.items()
    for server, served in policy.mcp_servers.items():
        yield from ((f"{server}/{tool}", rule) for tool, rule in served.tools.items())


def classes_in_force(written: Policy) -> dict[str, DataClass]:
    names = [*BUILT_IN, *written.classes, *(NER_ENTITIES if written.ner else ())]
    if any(b.state for _, tool in all_tools(written) for b in tool.bindings.values()):
        names.append(STATE_CLASS)
    merged = {
        name: _with_defaults(name, written.classes.get(name, DataClass()), bool(written.ner))
        for name in names
    }
    return {name: rule for name, rule in merged.items() if rule.enabled}


def _with_defaults(name: str, rule: DataClass, has_ner: bool) -> DataClass:
    defaults: dict[str, Any] = {}
    if has_ner and name in NER_ENTITIES:
        defaults = {"mode": "token", "built_in": True, "entities": NER_ENTITIES[name]}
    elif name in PEOPLE and _SOURCES & rule.model_fields_set:
        pass  # The policy's own class, which the built-in rules only add to.
    elif name in BUILT_IN or name in OPTIONAL_DETECTORS:
        defaults = {"mode": "token", "built_in": True}
    if name == "credential":
        defaults["in_prompt"] = "refuse"
    if rule.mode == "hint":
        defaults["hint"] = name
    unset = {key: value for key, value in defaults.items() if key not in rule.model_fields_set}
    return rule.model_copy(update=unset)


def class_problems(written: Policy, policy: Policy) -> Iterator[Problem]:
    for name, rule in written.classes.items():
        place = ("classes", name)
        if not _CLASS_NAME.fullmatch(name):
            better = re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
            yield Problem(
                place,
                f"the class name `{name}` may have only a-z, 0-9 and _, and 64 of them at most. "
                f"Try `{better.strip('_')[:64] or 'customer_name'}`.",
            )
        if "built_in" in rule.model_fields_set:
            yield Problem((*place, "built_in"), "`built_in` is not a policy's to set. Remove it.")
        if name in policy.classes:
            yield from _setting_problems(name, policy.classes[name], bool(policy.ner))
        elif rule.model_fields_set == {"enabled"} and name not in (
            *BUILT_IN,
            *OPTIONAL_DETECTORS,
            *PEOPLE,
            *NER_ENTITIES,
        ):
            yield Problem(
                place, f"there is no class `{name}` to disable. {suggest(name, BUILT_IN)}"
            )
    yield from _field_problems(policy)


def _setting_problems(name: str, rule: DataClass, has_ner: bool) -> Iterator[Problem]:
    place = ("classes", name)
    if rule.reveal and name == "credential":
        yield Problem((*place, "reveal"), "`credential` cannot be revealed. Remove `reveal`.")
    elif rule.reveal and rule.mode != "token":
        yield Problem(
            (*place, "reveal"),
            f"`{name}` is {rule.mode}, so it has no token to reveal. Set `mode: token`.",
        )
    if rule.entities and not has_ner:
        yield Problem((*place, "entities"), "`entities` needs a model. Add `ner: {model: NAME}`.")
    yield from slips_in(rule.hint, IN_A_HINT, (*place, "hint"))
    for at, allowed in enumerate(rule.allow):
        yield from slips_in(allowed, IN_ALLOW, (*place, "allow", at))
    if rule.pattern:
        yield from slips_in(rule.pattern, IN_A_PATTERN, (*place, "pattern"))
        try:
            UserPattern(name, rule.pattern)
        except ValueError as error:
            yield Problem(
                (*place, "pattern"),
                f"the pattern of `{name}` cannot be used: {str(error).rstrip('.')}. "
                "Write a regular expression, in single quotes.",
            )


def _field_problems(policy: Policy) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for name, rule in policy.classes.items():
        for at, field in enumerate(rule.fields):
            place = ("classes", name, "fields", at)
            if (owner := owners.setdefault(loose_key(field), name)) != name:
                yield Problem(
                    place,
                    f"the field `{field}` is in both `{owner}` and `{name}`. Keep it in one, "
                    "or tell the two apart by a parent, as in `customer.email`.",
                )
            yield from path_problems(field, place, IN_A_FIELD)


def with_values(name: str, rule: DataClass, folder: Path, document: Document) -> DataClass:
    """The class, with `values` holding all that it registers and its file's path resolved."""
    place = ("classes", name)
    values = [value.strip() for value in rule.values]
    for at, variable in enumerate(rule.values_env):
        values.append(os.environ.get(variable, "").strip())
        if not values[-1]:
            # A value written here by mistake must not be quoted back.
            shown = f"`{variable}`" if re.fullmatch(r"[A-Z_]+\d{0,2}", variable) else "a name"
            message = f"{shown} in `values_env` is not set in the environment, or is empty. Set it."
            raise document.error([Problem((*place, "values_env", at), message)])
    source = rule.values_file
    if source:
        path = folder / os.path.expanduser(source.path)
        try:
            values += read_values(path, source.columns)
        except BadValuesFile as error:
            message = f"the values file `{source.path}` {error}"
            raise document.error([Problem((*place, "values_file"), message)]) from None
        source = source.model_copy(update={"path": str(path.absolute())})
    return rule.model_copy(update={"values": tuple(values), "values_file": source})
