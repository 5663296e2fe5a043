"""The keys of a policy that the core decides by, and the questions that it asks of them."""

from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

STATE_CLASS = "state"
"""Of the values that state fills into calls and that no other class covers."""

Mode = Literal["token", "masked", "hint", "hidden"]

_IGNORED_IN_KEYS = str.maketrans("", "", "_- \t\xa0\u3000")

Path = tuple[str, ...]
"""The keys that lead to a value. Lists are transparent, so it holds no indexes."""

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


class Rules(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    blank_means: ClassVar[dict[str, Any]] = {}
    """Keys that restrict by being there, so that leaving one blank must not switch it off."""

    @model_validator(mode="before")
    @classmethod
    def _blank_is_unset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        return {
            key: cls.blank_means.get(key) if value is None else value
            for key, value in given.items()
            if value is not None or key in cls.blank_means or key not in cls.model_fields
        }


class ValuesFile(Rules):
    path: str
    columns: Names = ()

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given


class DataClass(Rules):
    """A kind of sensitive data."""

    mode: Mode = "hidden"
    hint: str = ""
    fields: Names = ()
    values: Names = Field(default=(), repr=False)
    """Once loaded, this also holds what `values_file` and `values_env` name."""
    values_file: ValuesFile | None = None
    values_env: Names = ()
    pattern: str | None = None
    entities: Names = ()
    """Labels of the `ner` model that belong to this class."""
    allow: Names = ()
    reveal: bool = False
    in_replies: Literal["mask", "allow", "trust"] = "mask"
    in_prompt: Literal["refuse", "tokenize"] = "tokenize"
    enabled: bool = True
    enforce: bool | None = None
    built_in: bool = False
    """Set by the loader: a detector of this name finds the values."""


class Condition(Rules):
    host: Names = ()
    domain: Names = ()
    equals: Any = None


class Binding(Rules):
    """What one argument may be given."""

    blank_means: ClassVar = {"when": {}, "approval": ""}

    classes: Names = ()
    state: str | None = None
    token_only: bool = False
    within: Literal["url", "js", "sql", "shell", "patch", "patch_script", "text"] | None = None
    when: dict[str, Condition] = {}
    approval: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _classes_alone(cls, given: Any) -> Any:
        return {"classes": given} if isinstance(given, str | list) else given


class ResultRule(Rules):
    blank_means: ClassVar = {"allow": ()}

    allow: Names | None = None
    fields: dict[str, str] = {}
    """Field to class, for this tool's results only. `.` is the whole result."""


class ToolRule(Rules):
    bindings: dict[str, Binding] = {}
    unbound: Literal["refuse", "keep", "reveal", "ask_again"] | None = None
    """Unset means `refuse`, or `keep` for a tool that only talks back to a model."""
    result: ResultRule | None = None


class Node(Rules):
    reads: Names = ()
    publish: Names = ()
    tools: Names = ()


class McpServer(Rules):
    url: str | None = None
    command: Names = ()
    env: dict[str, str] = Field(default={}, repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)
    tools: dict[str, ToolRule] = {}


class Protection(Rules):
    blank_means: ClassVar = {"nodes": {}}

    classes: dict[str, DataClass] = {}
    """Once loaded, every class in force: built-in ones included, disabled ones left out."""
    tools: dict[str, ToolRule] = {}
    nodes: dict[str, Node] | None = None
    mcp_servers: dict[str, McpServer] = {}


def rule_for(tools: dict[str, ToolRule], name: str) -> tuple[str, ToolRule] | None:
    """A tool's rule and the key that it stands under: its exact name, else the first glob."""
    if name in tools:
        return name, tools[name]
    for key in _globs(tuple(tools)):
        if fnmatchcase(name, key):
            return key, tools[key]
    return None


@lru_cache(maxsize=64)
def _globs(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if not {*"*?["}.isdisjoint(key)]


def path_matches(pattern: str, path: Path) -> bool:
    """Argument paths match exactly, from the root. `*` is any one key and `**` all the rest."""
    steps = pattern.split(".")
    if steps[-1] == "**":
        steps.pop()
        path = path[: len(steps)]
    return len(steps) == len(path) and all(
        step in ("*", key) for step, key in zip(steps, path, strict=True)
    )


def binding_for(rule: ToolRule, path: Path) -> tuple[str, Binding] | None:
    """The most specific binding that covers an argument, and the key that it stands under."""
    if not rule.bindings:
        return None
    fitting = [item for item in rule.bindings.items() if path_matches(item[0], path)]
    return min(
        fitting, key=lambda item: ("**" in item[0], item[0].count("*"), -len(item[0])), default=None
    )


def loose_key(key: str) -> str:
    """A field's or column's name without letter case, `_`, `-` and spaces."""
    return key.lower().translate(_IGNORED_IN_KEYS)
