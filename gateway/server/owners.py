"""Whose a stored response, item, conversation, thread or container is.

Each id has a log of its own in the store, apart from every session, so that a check costs the
same however many there are, and another caller's can be told from one that we never saw.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from gateway.errors import Refusal
from gateway.guard.scope import Scope
from gateway.guard.shapes import string_at
from gateway.text.exact_json import utf8
from gateway.vault.log import Log
from gateway.vault.store import StoreError
from gateway.vault.vault import Vault

_OWNER, _MODEL = "owner", "model"


async def check(vault: Vault, scope: Scope, caller: str) -> str:
    """Refuse a request that names what isn't the caller's. Gives the model that made it, if known.

    An id that was made without the gateway is left to the provider, which knows the caller's key.
    Where `clients` share one key the provider cannot tell them apart, so it is refused too.
    """
    model = ""
    for stored_id in scope.stored_ids_used:
        with _log_of(vault, stored_id) as log:
            await log.catch_up(vault.sealed)
            owner = log.session.recall(_OWNER)
            if owner != caller and (owner or scope.policy.clients):
                raise Refusal(
                    "not_found",
                    "The request names a stored response, item, conversation or container that was"
                    " not found. Only the key that made one can use it.",
                )
            model = log.session.recall(_MODEL) or model
            await log.save(vault.sealed)  # recalling may have renewed it
    return model


async def claim(vault: Vault, scope: Scope, caller: str) -> None:
    """Before the client learns of an id, so that its next request finds it on any worker."""
    while scope.stored_ids_made:
        with _log_of(vault, scope.stored_ids_made.pop()) as log:
            log.session.remember(_OWNER, caller)
            if scope.policy.upstreams and (model := string_at(scope.sent, "model")):
                log.session.remember(_MODEL, model)  # only the upstream that it picked has the id
            await log.save(vault.sealed)


@contextmanager
def _log_of(vault: Vault, stored_id: str) -> Iterator[Log]:
    try:
        yield vault.new_log(vault.keys.name(b"stored id", utf8(stored_id)))
    except StoreError as error:
        message = f"The gateway's vault cannot say whose a stored id is ({error}). Try again."
        raise Refusal("vault_unavailable", message) from None
