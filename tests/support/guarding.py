"""The guard alone, for tests that need no HTTP."""

from functools import cache

from msgspec.structs import replace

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
        """The messages as the provider would get them. `context` is then that request's."""
        context = replace(self.guard.context(self.session, Tally()), cache=self.cache)
        protected = protect(context, (Chat.layout, {"messages": list(messages)}))
        if protected.refusals:
            raise protected.refusals[0]
        self.context = context.knowing(protected.facts)
        return protected.sections[0]["messages"]

    def shown(self, text):
        return self.protect({"role": "tool", "content": text})[0]["content"]
