"""Which rules a request falls under: its client's, and of those, which are enforced."""

from collections.abc import Iterable, Mapping

from gateway.engine.rules import Guard
from gateway.errors import Refusal, SetupError
from gateway.policy.load import Source, client_policy, read_source
from gateway.policy.model import Policy

_CACHE_BYTES, _LEAST_CACHE_BYTES = 96 << 20, 12 << 20


class Rollout:
    """One policy, as far as it is enforced."""

    def __init__(self, policy: Policy, own_secrets: Iterable[str], cache_bytes: int) -> None:
        self.whole = Guard(policy, own_secrets, cache_bytes)
        self.observed = observed = frozenset(policy.observed_classes)
        self.only_observes = not policy.enforce and observed == set(policy.classes)
        """Traffic then passes as it is."""
        self.enforced = self.whole
        if observed and not self.only_observes:
            passing = {n: policy.classes[n].model_copy(update={"allow": ("*",)}) for n in observed}
            partly = policy.model_copy(update={"classes": policy.classes | passing})
            self.enforced = Guard(partly, own_secrets, cache_bytes)


class Teams:
    def __init__(
        self, policy: Policy, own_secrets: list[str], earlier: "Teams | None" = None
    ) -> None:
        """With `earlier`, a client whose file is broken keeps its last good one."""
        self.problems: list[str] = []
        self._sources: dict[str, Source] = {}
        policies = {
            name: self._load(policy, name, earlier)
            for name, client in policy.clients.items()
            if client.policy or client.enforce is not None
        }
        cache_bytes = max(_CACHE_BYTES // (len(policies) + 1), _LEAST_CACHE_BYTES)
        self._own_secrets: list[str] = own_secrets
        # A broken file is tried again and again, and each time the others would lose their caches.
        is_retry = earlier and earlier.problems and earlier._own_secrets == own_secrets

        def rollout(rules: Policy, name: str | None) -> Rollout:
            old = earlier and is_retry and (earlier.own.get(name) if name else earlier.default)
            return (
                old
                if old and old.whole.policy == rules
                else Rollout(rules, own_secrets, cache_bytes)
            )

        self.default: Rollout = rollout(policy, None)
        self.own: Mapping[str, Rollout | None] = {
            name: rollout(own, name) if own else None for name, own in policies.items()
        }

    def of(self, client: str | None) -> Rollout:
        if (rollout := self.own.get(client or "", self.default)) is None:
            message = "This client's policy does not load. The gateway's log says why."
            raise Refusal("policy_unavailable", message)
        return rollout

    def observing(self) -> list[str]:
        """A sentence for each policy that leaves something unenforced."""
        rollouts = {"The gateway": self.default}
        for name, own in self.own.items():
            if own and own.observed != self.default.observed:
                rollouts[f"Client {name}"] = own
        return [
            _in_words(who, each)
            for who, each in rollouts.items()
            if each.observed or each is not self.default
        ]

    def _load(self, policy: Policy, name: str, earlier: "Teams | None") -> Policy | None:
        path = policy.clients[name].policy
        own: Policy | None
        try:
            source = read_source(path) if path else None
            own = client_policy(policy, name, source)
        except SetupError as error:
            if earlier is None:
                raise
            self.problems.append(f"The policy of client {name} is not reloaded. {error}")
            source = earlier._sources.get(name)
            try:
                own = client_policy(policy, name, source) if source else None
            except SetupError:  # it no longer fits the deployment's
                own = None
        if source:
            self._sources[name] = source
        return own


def _in_words(who: str, rollout: Rollout) -> str:
    if rollout.only_observes:
        return f"{who} only observes: nothing is replaced, and every value reaches the provider."
    if not rollout.observed:
        return f"{who} is enforced."
    classes = ", ".join(sorted(rollout.observed))
    return f"{who} only observes {classes}: such values reach the provider."
