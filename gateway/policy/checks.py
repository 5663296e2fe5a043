"""What a well-shaped policy can still get wrong: names that lead nowhere, rules that cannot act."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from gateway.policy.document import Place, Problem, suggest
from gateway.policy.model import BUILT_IN, Binding, Case, Condition, Policy, ToolRule
from gateway.policy.shape import dotted
from gateway.policy.slips import (
    IN_A_FIELD,
    IN_A_LISTED_PATH,
    IN_AN_UPSTREAM,
    path_problems,
    slips_in,
)
from gateway.text.hosts import is_loopback

MIN_CLIENT_KEY = 8
PLACEHOLDER = re.compile(r"<([a-z0-9_]+)>")
"""In a test's arguments: the stand-in of this class."""
SHARED_NAMESPACES = ("input", "global")


def url_problems(url: str | None, place: Place) -> Iterator[Problem]:
    if url is not None and not _is_http_url(url):
        yield Problem(
            place,
            f"{dotted(place)} is not a URL. Write it whole, as in `https://api.example.com/v1`.",
        )


def _upstream_problems(url: str | None, place: Place) -> Iterator[Problem]:
    yield from url_problems(url, place)
    yield from slips_in(url or "", IN_AN_UPSTREAM, place)


def is_safe_to_fetch_keys_from(url: str) -> bool:
    if not _is_http_url(url):
        return False
    parts = urlsplit(url)
    return parts.scheme == "https" or is_loopback(parts.hostname or "")


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        reachable = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return reachable and parts.scheme in ("http", "https") and not re.search(r"\s", url)


class References:
    """Checks the parts of a policy that refer to other parts."""

    def __init__(self, written: Policy, policy: Policy) -> None:
        self._policy = policy
        self._disabled = {*BUILT_IN, *written.classes} - set(policy.classes)
        self._namespaces = [*SHARED_NAMESPACES, *(policy.nodes or ())]

    def problems(self) -> Iterator[Problem]:
        yield from _upstream_problems(self._policy.upstream, ("upstream",))
        for at, upstream in enumerate(self._policy.upstreams):
            yield from _upstream_problems(upstream.url, ("upstreams", at, "url"))
            if upstream.key and upstream.auth:
                message = "this upstream has both `key` and `auth`. Give it one of them."
                yield Problem(("upstreams", at, "auth"), message)
        yield from self._tools(self._policy.tools, ("tools",))
        yield from self._servers()
        yield from self._nodes()
        yield from self._client_keys()
        yield from self._client_rights()
        for at, case in enumerate(self._policy.tests):
            yield from _case_problems(case, ("tests", at))
            yield from self._case_names(case, ("tests", at))

    def _class(self, name: str, place: Place, needs_token: bool = True) -> Iterator[Problem]:
        rule = self._policy.classes.get(name)
        if name in self._disabled:
            yield Problem(place, f"the class `{name}` is disabled. Remove its `enabled: false`.")
        elif rule is None:
            yield Problem(
                place, f"there is no class `{name}`. {suggest(name, self._policy.classes)}"
            )
        elif needs_token and rule.mode != "token":
            yield Problem(
                place,
                f"the class `{name}` is {rule.mode}, and only a token can be restored. "
                "Give the class `mode: token`.",
            )

    def _tools(self, tools: dict[str, ToolRule], place: Place) -> Iterator[Problem]:
        for tool, rule in tools.items():
            for path, binding in rule.bindings.items():
                yield from path_problems(path, (*place, tool, "bindings", path))
                yield from self._binding(binding, (*place, tool, "bindings", path))
            for field, name in rule.result.fields.items() if rule.result else ():
                at = (*place, tool, "result", "fields", field)
                yield from self._class(name, at, needs_token=False)
                yield from path_problems(field, at, IN_A_FIELD) if field != "." else ()
            for path in (rule.result and rule.result.allow) or ():
                yield from path_problems(path, (*place, tool, "result", "allow"), IN_A_LISTED_PATH)

    def _binding(self, binding: Binding, place: Place) -> Iterator[Problem]:
        path = str(place[-1])
        if bool(binding.classes) == bool(binding.state):
            has = "both `classes` and" if binding.state else "neither `classes` nor"
            yield Problem(place, f"the binding of `{path}` has {has} `state`. Give it one of them.")
        if binding.state and "*" in path:
            yield Problem(place, f"`state` fills one argument by name. Take `*` out of `{path}`.")
        if "**" in path.split(".")[:-1]:
            yield Problem(place, f"`**` can only end a path. Use `*` for one key in `{path}`.")
        for name in binding.classes:
            yield from self._class(name, (*place, "classes"))
        if binding.state:
            yield from self._state(binding.state, (*place, "state"))
        if "when" in binding.model_fields_set:
            yield from _conditions(binding.when, (*place, "when"))
        yield from url_problems(binding.approval, (*place, "approval"))

    def _state(self, path: str, place: Place) -> Iterator[Problem]:
        yield from path_problems(path, place)
        namespace = path.partition(".")[0]
        if self._policy.nodes is None and namespace != "input":
            yield Problem(place, f"without `nodes` there is only the input. Write `input.{path}`.")
        elif namespace not in self._namespaces:
            yield Problem(
                place,
                f"the state path `{path}` must start with input, global or a node. "
                + suggest(namespace, self._namespaces),
            )

    def _servers(self) -> Iterator[Problem]:
        for name, server in self._policy.mcp_servers.items():
            place = ("mcp_servers", name)
            if bool(server.url) == bool(server.command):
                has = "both `url` and" if server.url else "neither `url` nor"
                yield Problem(
                    place, f"the server `{name}` has {has} `command`. Give it one of them."
                )
            yield from url_problems(server.url, (*place, "url"))
            yield from self._tools(server.tools, (*place, "tools"))

    def _nodes(self) -> Iterator[Problem]:
        for name, node in (self._policy.nodes or {}).items():
            if name in SHARED_NAMESPACES or "." in name:
                yield Problem(
                    ("nodes", name),
                    f"`{name}` would be ambiguous in a state path. "
                    "Give the node a name with no dot, other than input and global.",
                )
            for at, read in enumerate(node.reads):
                if read not in self._namespaces:
                    yield Problem(
                        ("nodes", name, "reads", at),
                        f"there is no node `{read}` to read. {suggest(read, self._namespaces)}",
                    )

    def _client_keys(self) -> Iterator[Problem]:
        policy = self._policy
        each_has_key = policy.upstreams and all(each.holds_credential for each in policy.upstreams)
        if policy.clients and not (policy.upstream_key or each_has_key):
            yield Problem(
                ("clients",),
                "with `clients`, the gateway holds the provider's key. "
                "Add `upstream_key: '${PROVIDER_KEY}'`, or a `key` to each of `upstreams`, "
                "or `auth` for a cloud's own.",
            )
        owners: dict[str, str] = {}
        for name, client in policy.clients.items():
            place = ("clients", name, "key")
            advice = "Make one with `gateway keygen`."
            if client.oidc and not is_safe_to_fetch_keys_from(client.oidc.issuer):
                yield Problem(
                    ("clients", name, "oidc", "issuer"),
                    "`issuer` must be an https URL, spelled as in the tokens' `iss`.",
                )
            if client.key is None:
                if not client.oidc:
                    yield Problem(place, f"`clients.{name}` needs `key` or `oidc`. Add one.")
            elif len(client.key) < MIN_CLIENT_KEY:
                yield Problem(
                    place, f"the key of `{name}` is under {MIN_CLIENT_KEY} characters. {advice}"
                )
            elif (owner := owners.setdefault(client.key, name)) != name:
                yield Problem(place, f"`{name}` has the same key as `{owner}`. {advice}")

    def _client_rights(self) -> Iterator[Problem]:
        nodes = self._policy.nodes or {}
        for name, client in self._policy.clients.items():
            for at, revealed in enumerate(client.can_reveal):
                place = ("clients", name, "can_reveal", at)
                if revealed == "credential":
                    yield Problem(place, "`credential` cannot be revealed. Remove it.")
                else:
                    yield from self._class(revealed, place)
            owners = [key for key, other in self._policy.clients.items() if not other.sessions_of]
            if client.sessions_of is not None and client.sessions_of not in owners:
                yield Problem(
                    ("clients", name, "sessions_of"),
                    "`sessions_of` must name another client, which has sessions of its own. "
                    + suggest(client.sessions_of, owners),
                )
            if client.node is not None and client.node not in nodes:
                yield Problem(
                    ("clients", name, "node"),
                    f"there is no node `{client.node}`. {suggest(client.node, nodes)}",
                )

    def _case_names(self, case: Case, place: Place) -> Iterator[Problem]:
        nodes = self._policy.nodes or {}
        if case.node is not None and case.node not in nodes:
            yield Problem(
                (*place, "node"), f"there is no node `{case.node}`. {suggest(case.node, nodes)}"
            )
        if any(name not in self._namespaces for name in case.state):
            yield Problem((*place, "state"), "the keys of `state` are `input` and nodes' names.")
        for name in PLACEHOLDER.findall(str(case.arguments)):
            yield from self._class(name, (*place, "arguments"), needs_token=False)


def _case_problems(case: Case, place: Place) -> Iterator[Problem]:
    """A test that can only pass would give false comfort."""
    if not (case.hides or case.shows or case.call):
        yield Problem(place, "this test checks nothing. Give it `hides`, `shows` or `call`.")
    if bool(case.call) != bool(case.expect):
        yield Problem(place, "`call` and `expect` go together. Add the other.")
    for key, texts in (("hides", case.hides), ("shows", case.shows)):
        for at, text in enumerate(texts):
            if text not in case.send:
                message = f"entry {at + 1} of `{key}` is not in `send`. Spell it as `send` does."
                yield Problem((*place, key, at), message)


def _conditions(when: dict[str, Condition], place: Place) -> Iterator[Problem]:
    advice = (
        "`when` has no condition. Write `ARGUMENT: {host: NAME}`, or `domain` or `equals` there."
    )
    if not when:
        yield Problem(place, advice)
    for path, condition in when.items():
        yield from path_problems(path, (*place, path))
        if not (condition.host or condition.domain) and condition.equals is None:
            yield Problem((*place, path), advice)
        if any(re.search(r"[@/\s]", domain) for domain in condition.domain):
            yield Problem(
                (*place, path, "domain"), "`domain` takes a name alone, as `example.com`."
            )
        if any("/" in host for host in condition.host):
            yield Problem(
                (*place, path, "host"), "`host` takes a name alone, such as `crm.example.com`."
            )
