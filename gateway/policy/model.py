"""The policy's keys, their defaults, and the questions that the guard asks of them."""

from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

BUILT_IN = ("credential", "card", "iban", "cn_id", "ssn", "email", "ip_address", "phone")
"""On by default. Where two claim the same text, the earlier one names it."""

STATE_CLASS = "state"
"""Of the values that state fills into calls and that no other class covers."""

Mode = Literal["token", "masked", "hint", "hidden"]
STRICTNESS: dict[Mode, int] = {"token": 0, "masked": 1, "hint": 2, "hidden": 3}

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
    built_in: bool = False
    """Set by the loader: a detector of this name finds the values."""


class Condition(Rules):
    host: Names = ()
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


class Oidc(Rules):
    """The tokens that identify a client."""

    issuer: str
    audience: Names = Field(min_length=1)
    subject: Names = Field(min_length=1)
    claims: dict[str, Names] = {}


class Client(Rules):
    key: str | None = Field(default=None, repr=False)
    oidc: Oidc | None = None
    can_reveal: Names = ()
    node: str | None = None
    sessions_of: str | None = None
    """The client whose sessions this key works in."""


class Upstream(Rules):
    """A provider, and the requests that go to it. The first that fits a request gets it."""

    url: str
    protocols: tuple[
        Literal[
            "chat", "responses", "messages", "gemini", "embeddings", "completions", "moderations"
        ],
        ...,
    ] = ()
    models: Names = ()
    pass_key: bool | None = None
    """Whether the client's own key goes here. Unset, only where it cannot be misdirected."""
    key_header: Literal["authorization", "x-api-key", "api-key", "x-goog-api-key"] | None = None
    key: str | None = Field(default=None, repr=False)
    auth: Literal["aws", "azure", "google"] | None = None
    """The cloud whose own library supplies the credential, in place of a `key`."""
    pass_headers: Names = ()
    """Headers that choose an account or project, and that callers may set under a held key."""

    @property
    def holds_credential(self) -> bool:
        return bool(self.key or self.auth)


class Attachments(Rules):
    media: Literal["allow", "refuse"] = "allow"
    other_documents: Literal["allow", "refuse"] = "refuse"


class Ner(Rules):
    model: Names


class Detector(Rules):
    """A function of the user's own, from a text to `(start, end, class)` triples."""

    function: str
    classes: Names
    seconds: float = Field(default=10, ge=1, allow_inf_nan=False)
    memory_mb: int = Field(default=2048, ge=64)


class Limits(Rules):
    body_bytes: int = Field(default=64 << 20, gt=0)
    messages: int = Field(default=50_000, gt=0)
    json_values: int = Field(default=500_000, gt=0)
    found_values: int = Field(default=200_000, gt=0)
    work_seconds: float = Field(default=60, gt=0)
    event_bytes: int = Field(default=32 << 20, gt=0)
    held_bytes: int = Field(default=64 << 20, gt=0)
    buffered_bytes: int = Field(default=512 << 20, gt=0)
    concurrent_requests: int = Field(default=4096, gt=0)
    client_seconds: float = Field(default=60, gt=0)
    upstream_seconds: float = Field(default=600, gt=0)
    keep_alive_seconds: float = Field(default=5, gt=0)
    approval_seconds: float = Field(default=120, gt=0)
    drain_seconds: float = Field(default=30, ge=0)


class Case(Rules):
    """One of a policy's own tests, which `gateway check` runs."""

    name: str = ""
    send: str = Field(default="", repr=False)
    hides: Names = Field(default=(), repr=False)
    shows: Names = Field(default=(), repr=False)
    call: str | None = None
    arguments: dict[str, Any] | str = Field(default={}, repr=False)
    """`<class>` in a text is that class's stand-in."""
    expect: Literal["allowed", "kept", "refused"] | None = None
    node: str | None = None
    state: dict[str, Any] = Field(default={}, repr=False)


class Policy(Rules):
    blank_means: ClassVar = {"nodes": {}}

    upstream: str | None = None
    upstream_key: str | None = Field(default=None, repr=False)
    upstreams: tuple[Upstream, ...] = ()
    ca_file: str | None = None
    classes: dict[str, DataClass] = {}
    """Once loaded, every class in force: built-in ones included, disabled ones left out."""
    tools: dict[str, ToolRule] = {}
    notice: bool = True
    streaming: Literal["holdback", "buffer"] = "holdback"
    damaged_tokens: Literal["ask_again", "refuse"] = "ask_again"
    expire_days: float = Field(default=30, gt=0, allow_inf_nan=False)
    single_user: bool = False
    attachments: Attachments = Attachments()
    ner: Ner | None = None
    detectors: dict[str, Detector] = {}
    limits: Limits = Limits()
    nodes: dict[str, Node] | None = None
    mcp_servers: dict[str, McpServer] = {}
    clients: dict[str, Client] = {}
    tests: tuple[Case, ...] = ()
    included_files: Names = ()
    """Set by the loader: the files that `${file:...}` names."""

    @property
    def held_keys(self) -> list[str]:
        holders: list[Upstream | Client] = [*self.upstreams, *self.clients.values()]
        return list(filter(None, [self.upstream_key, *(holder.key for holder in holders)]))

    @cached_property
    def ranks(self) -> dict[str, tuple[float, int, int]]:
        """In free text the highest rank wins: declared over built-in, then the stricter mode.

        A credential wins over a class with `reveal`, whose token would show it.
        """
        order = [*BUILT_IN, *self.classes]

        def standing(name: str, rule: DataClass) -> float:
            if rule.built_in:
                return 1.5 if name == "credential" else 0
            return 1 if rule.reveal else 2

        return {
            name: (standing(name, rule), STRICTNESS[rule.mode], -order.index(name))
            for name, rule in self.classes.items()
        }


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
