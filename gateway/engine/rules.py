"""A policy with all that is built from it. A request keeps the one that it started with."""

from collections.abc import Iterable

from gateway.core.cache import PartCache
from gateway.core.context import Scope
from gateway.core.tally import Tally
from gateway.finding.scanner import Scanner
from gateway.policy.model import Policy
from gateway.vault.session import Session


class Guard:
    def __init__(self, policy: Policy, own_secrets: Iterable[str] = ()) -> None:
        self.policy = policy
        self.scanner = Scanner(policy, own_secrets)
        self.cache = PartCache()

    def scope(self, session: Session, tally: Tally, node: str | None = None) -> Scope:
        return Scope(self.policy, self.scanner, session, tally, node)
