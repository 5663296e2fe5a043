"""A whole policy: the rules that the core decides by, and the keys of the deployment."""

# Pydantic copies a mutable default.
# ruff: noqa: RUF012

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from gateway.policy.rules import (
    STATE_CLASS,
    Binding,
    Condition,
    DataClass,
    McpServer,
    Mode,
    Names,
    Node,
    Path,
    Protection,
    ResultRule,
    Rules,
    ToolRule,
    ValuesFile,
    binding_for,
    loose_key,
    path_matches,
    rule_for,
)

__all__ = [
    "STATE_CLASS",
    "Binding",
    "Condition",
    "DataClass",
    "McpServer",
    "Mode",
    "Node",
    "Path",
    "ResultRule",
    "ToolRule",
    "ValuesFile",
    "binding_for",
    "loose_key",
    "path_matches",
    "rule_for",
]

STRICTNESS: dict[Mode, int] = {"token": 0, "masked": 1, "hint": 2, "hidden": 3}
PEOPLE = ("person", "address", "birth_date", "identity_number", "bank_account")
BUILT_IN = ("credential", "card", "iban", "cn_id", "ssn", "email", "ip_address", "phone", *PEOPLE)
"""On by default. Where two claim the same text, the earlier one names it."""


OPTIONAL_DETECTORS = tuple(
    "au_tfn be_nn br_cpf ca_sin ch_ahv de_idnr es_dni es_nie fi_hetu fr_nir gb_nhs il_id in_aadhaar"
    " in_pan it_codice_fiscale jp_my_number kr_rrn mx_curp nl_bsn no_fnr pl_pesel se_personnummer"
    " tr_kimlik us_itin za_id".split()
)
"""Built in too, but off until a policy names them."""


class Oidc(Rules):
    """The tokens that identify a client."""

    issuer: str
    audience: Names = Field(min_length=1)
    subject: Names = Field(min_length=1)
    claims: dict[str, Names] = {}


class Client(Rules):
    key: str | None = Field(default=None, repr=False)
    oidc: Oidc | None = None
    policy: str | None = None
    """The file of rules that are added for this client."""
    enforce: bool | None = None
    can_reveal: Names = ()
    node: str | None = None
    sessions_of: str | None = None
    """The client whose sessions this key works in."""


class Upstream(Rules):
    """A provider, and the requests that go to it. The first that fits a request gets it."""

    url: str
    protocols: tuple[
        Literal[
            "chat",
            "responses",
            "messages",
            "gemini",
            "bedrock",
            "embeddings",
            "completions",
            "moderations",
            "audio",
            "images",
            "rerank",
            "custom",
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
    media: Literal["allow", "refuse"] = "refuse"
    other_documents: Literal["allow", "refuse"] = "refuse"
    ocr: bool = True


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
    upload_bytes: int = Field(default=256 << 20, gt=0)
    messages: int = Field(default=20_000, gt=0)
    json_values: int = Field(default=400_000, gt=0)
    found_values: int = Field(default=150_000, gt=0)
    work_seconds: float = Field(default=180, gt=0)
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


@dataclass
class _Written:
    policy: "Policy" = field(compare=False, repr=False)


class Policy(Protection):
    extends: str | None = None
    enforce: bool = True
    upstream: str | None = None
    upstream_key: str | None = Field(default=None, repr=False)
    upstreams: tuple[Upstream, ...] = ()
    ca_file: str | None = None
    notice: bool = True
    streaming: Literal["holdback", "buffer"] = "holdback"
    damaged_tokens: Literal["ask_again", "refuse"] = "ask_again"
    expire_days: float = Field(default=30, gt=0, allow_inf_nan=False)
    single_user: bool = False
    attachments: Attachments = Attachments()
    json_routes: Names = ()
    """Other paths that take and give JSON. Every string on them is scanned, both ways."""
    shared_index: bool = False
    """A value has one token in all sessions, so that any of them can search an index."""
    ner: Ner | None = None
    detectors: dict[str, Detector] = {}
    limits: Limits = Limits()
    clients: dict[str, Client] = {}
    tests: tuple[Case, ...] = ()
    included_files: Names = ()
    """Set by the loader: the files that `${file:...}` names."""

    _written: _Written | None = None

    @property
    def as_written(self) -> "Policy":
        """Without the classes and keys that loading adds, but with all that its files hold."""
        return self._written.policy if self._written else self

    @property
    def observed_classes(self) -> list[str]:
        """Those that are counted, and not replaced."""
        enforced = {
            n: self.enforce if c.enforce is None else c.enforce for n, c in self.classes.items()
        }
        return [name for name in enforced if not enforced[name]]

    def loaded_from(self, written: "Policy") -> "Policy":
        self._written = _Written(written)
        return self

    def changed(self, **keys: Any) -> "Policy":
        """Also for the clients' policies that are added to it."""
        return self.model_copy(update=keys).loaded_from(self.as_written.model_copy(update=keys))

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
            if rule.built_in:  # a label says less than a check digit does
                return 1.5 if name == "credential" else -1 if name in PEOPLE else 0
            return 1 if rule.reveal else 2

        return {
            name: (standing(name, rule), STRICTNESS[rule.mode], -order.index(name))
            for name, rule in self.classes.items()
        }
