"""Whose a stored response, item, conversation, thread, container or generated file is.

Each id has a log of its own in the store, apart from every session, so that a check costs the
same however many there are, and another caller's can be told from one that we never saw.
"""

import time

from gateway.errors import Refusal
from gateway.outbound.members import string_at
from gateway.policy.model import Policy
from gateway.protocols.base import Notes
from gateway.text.exact_json import Json, utf8
from gateway.vault.store import StoreError
from gateway.vault.vault import Vault

_OWNER, _MODEL, _NOTE = "owner", "model", "note"
_TEN_YEARS = 3650 * 86400
_NOTE_OUTLASTS_VALUES = 32 * 86400
"""Providers keep a batch's results for 30 days."""
_PURPOSE, _NOTES = b"stored id", b"stored id note"


async def check(vault: Vault, notes: Notes, policy: Policy, caller: str) -> str:
    """Refuse a request that names what isn't the caller's. Gives the model that made it, if known.

    An id that was made without the gateway is left to the provider, which knows the caller's key.
    Where `clients` share one key the provider cannot tell them apart, so it is refused too.
    """
    model = ""
    for stored_id in notes.ids_used | notes.ids_cited:
        owner, made_by = await _look_up(vault, stored_id, caller)
        if owner != caller and (owner or (policy.clients and stored_id in notes.ids_used)):
            raise Refusal(
                "not_found",
                "The request names a stored response, item, conversation, container or file that"
                " was not found. Only the key that made one can use it.",
            )
        model = made_by if made_by and stored_id in notes.ids_used else model
    return model


async def claim(vault: Vault, notes: Notes, policy: Policy, expiry: int, caller: str) -> None:
    """Before the client learns of an id, so that its next request finds it on any worker."""
    while notes.ids_made:
        stored_id = notes.ids_made.pop()
        is_chosen = stored_id in notes.ids_chosen
        if is_chosen and (await _look_up(vault, stored_id, caller))[0]:
            continue
        # Most ids are never asked for again, so the records are written without building a session.
        records = [["memo", _OWNER, expiry, caller]]
        if policy.upstreams and (model := string_at(notes.sent, "model")):
            records.append(["memo", _MODEL, expiry, model])  # only its upstream has the id
        try:
            await vault.sealed.append(vault.keys.name(_PURPOSE, utf8(stored_id)), records)
        except StoreError as error:
            raise _unavailable(error) from None


async def is_own(vault: Vault, stored_id: str, caller: str) -> bool:
    return (await _look_up(vault, stored_id, caller))[0] == caller


def for_good() -> int:
    """The expiry for what a provider keeps until it is deleted, such as a file."""
    return int(time.time()) + _TEN_YEARS


async def put_note(vault: Vault, stored_id: str, note: dict[str, Json]) -> None:
    """What must be known of an id before any session is opened. It says nothing of its owner."""
    records = [["memo", _NOTE, vault.expiry() + _NOTE_OUTLASTS_VALUES, note]]
    try:
        await vault.sealed.append(vault.keys.name(_NOTES, utf8(stored_id)), records)
    except StoreError as error:
        raise _unavailable(error) from None


async def note_on(vault: Vault, stored_id: str) -> dict[str, Json]:
    log = vault.new_log(vault.keys.name(_NOTES, utf8(stored_id)))
    try:
        await log.catch_up(vault.sealed)
    except StoreError as error:
        raise _unavailable(error) from None
    return log.session.recall(_NOTE) or {}


async def _look_up(vault: Vault, stored_id: str, caller: str) -> tuple[str, str]:
    """The id's owner and model, where known. Its owner's asking keeps them from expiring."""
    log = vault.new_log(vault.keys.name(_PURPOSE, utf8(stored_id)))
    try:
        await log.catch_up(vault.sealed)
        owner, model = log.session.recall(_OWNER), log.session.recall(_MODEL)
        if owner == caller and log.session.due:
            log.session.renew(log.session.due)
            await log.save(vault.sealed)
    except StoreError as error:
        raise _unavailable(error) from None
    return owner or "", model or ""


def _unavailable(error: StoreError) -> Refusal:
    message = f"The gateway's vault cannot say whose a stored id is ({error}). Try again."
    return Refusal("vault_unavailable", message)
