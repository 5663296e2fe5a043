"""Rules that load and act, but may give away more than their author meant."""

from collections.abc import Collection, Iterator
from urllib.parse import urlsplit

from gateway.authoring.vocabulary import words_of
from gateway.policy.classes import all_tools
from gateway.policy.model import BUILT_IN, STATE_CLASS, Binding, DataClass, Policy
from gateway.text.hosts import is_loopback
from gateway.text.languages import language_named

_SHELL = set(
    "bash sh shell exec execute eval terminal command cmd powershell python script js javascript"
    " interpreter repl subprocess".split()
)
_NETWORK = set(
    "http https url uri fetch curl wget web webhook browser browse navigate download upload send"
    " post publish tweet slack sms internet google bing".split()
)
_RUNS = {"exec", "execute", "eval", "run"}
"""Also the verbs of `execute_refund` and `run_report`."""
_SENDS_A_MESSAGE = {"send", "post", "slack", "sms"}
_DATABASES = set(
    "sql db database sqlite postgres postgresql pg mysql mssql oracle bigquery snowflake duckdb"
    " clickhouse athena redshift".split()
)
_HOLDS = {"sql": "a query", "shell": "a command", "url": "a URL"}


def within_named(tool: str, path: str) -> str | None:
    """The `within` that an argument seems to need, by its name and its tool's."""
    key = path.rpartition(".")[2]
    language = language_named(key)
    if language in ("code", None) and _DATABASES & {*words_of(tool)}:
        return "sql" if {*words_of(key)} <= {"query", "q", "statement", "input"} else None
    return language if language in _HOLDS else None


def reach_warning(tool: str, path: str) -> str:
    """Judged by name alone: the gateway cannot see what a tool does."""
    words = {*words_of(tool), *words_of(path)}
    if words & _SHELL or {"run", "code"} <= words:
        return "seems to run commands or code, so a prompt injection could send the value anywhere"
    if words & _NETWORK or words == {"search", "query"}:
        return "seems to reach the network, so a prompt injection could choose who gets the value"
    return ""


def is_open_ended(tool: str, path: str, within: str | None) -> bool:
    """Whether the model itself would choose where a value goes: a shell, code or any address."""
    named, words = {*words_of(tool)}, {*words_of(tool), *words_of(path)}
    runs = (
        within in ("shell", "js")
        or words & (_SHELL - _RUNS)
        or named <= _RUNS | {"code", "functions"}
    )
    fetches = words & (_NETWORK - _SENDS_A_MESSAGE) or words == {"search", "query"}
    return bool(runs or fetches)


def binding_warning(tool: str, path: str, classes: Collection[str], *, is_off: bool) -> str:
    """For a binding that is drafted or suggested. One that is off is printed as a comment."""
    if reach := reach_warning(tool, path) or "seems to run or fetch what it is given" * is_off:
        return f"this tool {reach}. Add `when` or `approval`" + ", and uncomment it" * is_off
    if "credential" in classes:
        return "any detected key may go here. Give this tool's key a class of its own"
    return ""


def risks(policy: Policy) -> Iterator[str]:
    for name in BUILT_IN:
        if name not in policy.classes:
            yield f"The built-in class {name} is disabled, so such values go out as they are."
    for name, data_class in policy.classes.items():
        yield from _class_risks(name, data_class, policy)
    for tool, rule in all_tools(policy):
        for path, binding in rule.bindings.items():
            yield from _binding_risks(tool, path, binding)
        if rule.unbound == "reveal" and (tool.startswith("*") or reach_warning(tool, "")):
            yield f"{tool} has `unbound: reveal`, so it gets every revealed class anywhere."
        if rule.unbound == "keep" and tool == "*":
            yield "Every tool has `unbound: keep`, so a token may be saved in a value's place."
    for url in filter(None, (policy.upstream, *(each.url for each in policy.upstreams))):
        if urlsplit(url).scheme == "http" and not is_loopback(urlsplit(url).hostname or ""):
            yield "An upstream is plain http, so the provider's key travels unencrypted."
    if policy.attachments.other_documents == "allow":
        yield "`other_documents: allow` passes files on that nobody has inspected."


def _class_risks(name: str, rule: DataClass, policy: Policy) -> Iterator[str]:
    in_results = any(t.result and name in t.result.fields.values() for _, t in all_tools(policy))
    if not (finders(rule) or in_results or name == STATE_CLASS):
        yield f"{name} has no fields, values or pattern: only the session API can give it values."
    if any(not allowed.strip("*?@.") for allowed in rule.allow):
        yield f"An `allow` entry of {name} matches every value, so the class protects nothing."
    if name == "credential" and rule.in_replies == "allow":
        yield "credential has `in_replies: allow`, so a key in a reply reaches the client."
    if any(len(value) < 3 for value in rule.values):
        yield f"{name} registers a value of under 3 characters, which is replaced everywhere."


def _binding_risks(tool: str, path: str, binding: Binding) -> Iterator[str]:
    is_unquoted = binding.classes and not (binding.within or binding.token_only)
    if is_unquoted and (within := within_named(tool, path)):
        yield (
            f"{tool} ({path}) seems to take {_HOLDS[within]}, where a value needs quoting. Add"
            f" `within: {within}` to the binding, or `within: text` if it is plain text."
        )
    own = binding.when.get(path)
    if own and own.host and "email" in "".join(binding.classes) and binding.within != "url":
        yield f"{tool} ({path}) has `host`, which only a URL meets. For an address, use `domain`."
    if binding.when or binding.approval:
        return
    if "*" in tool.rpartition("/")[2][:1]:
        yield f"The binding of {path} under {tool} covers tools that the policy never names."
    if path in ("*", "**"):
        yield f"{tool} is bound at {path}, so the model picks the argument that gets the value."
    if warning := reach_warning(tool, path):
        yield f"{tool} ({path}) {warning}. Limit the binding with `when` or `approval`."
    elif "credential" in binding.classes:
        yield f"{tool} ({path}) may get any detected key. Give its key a class of its own."


def finders(rule: DataClass) -> list[str]:
    """How a class's values are found, without quoting any."""
    ways = {
        "detector": rule.built_in and not rule.entities,
        ", ".join(rule.fields): rule.fields,
        f"{len(rule.values):,} registered": rule.values,
        "pattern": rule.pattern,
        "name model": rule.entities,
    }
    return [way for way, used in ways.items() if used]
