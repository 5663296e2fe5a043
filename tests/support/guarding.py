"""The guard alone, for tests that need no HTTP."""

from functools import cache

from gateway.core.cache import PartCache
from gateway.core.protect import protect
from gateway.core.tally import Tally
from gateway.engine.rules import Guard
from gateway.policy.load import parse_policy
from gateway.protocols.chat import Chat
from gateway.vault.session import Session


@cache
def guard_for(policy):
    return Guard(parse_policy(policy))


class Guarded:
    """One session under one policy."""

    def __init__(self, policy, *, named=False, cached=True):
        self.guard = guard_for(policy)
        self.session = Session(b"id", b"k" * 32, 86400, named=named)
        self.cache = PartCache() if cached else PartCache(capacity=0)

    def protect(self, *messages):
        """The messages as the provider would get them. `scope` is then that request's."""
        self.scope = self.guard.scope(self.session, Tally())
        return protect(self.scope, self.cache, Chat.layout, {"messages": list(messages)})[0][
            "messages"
        ]

    def shown(self, text):
        return self.protect({"role": "tool", "content": text})[0]["content"]
