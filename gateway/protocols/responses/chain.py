"""What the provider stores: which ids a request uses, and what a later request must inherit.

A request that continues a chain, or fetches a response, doesn't show what came before it. The
session keeps that under the id, encrypted, wherever there is something to keep.
"""

import re
from urllib.parse import unquote

from gateway.guard.scope import Scope
from gateway.guard.shapes import at, list_at, string_at
from gateway.protocols.base import Request
from gateway.protocols.inheritance import CHOSEN_IDS, memo_of, take_over
from gateway.protocols.responses.items import is_reference
from gateway.text.exact_json import Json

ID = r"[\w%:=+~-][\w%:=+~.-]*"
_ID_IN_PATH = re.compile(rf"/(?:responses|conversations)/({ID})(?:/[a-z_]+(?:/{ID})?)?/?\Z")
_NOT_IDS = ("compact", "input_tokens")


def inherit(scope: Scope, request: Request) -> None:
    fetched = _id_in_path(request)
    chains = {fetched, string_at(request.body, "previous_response_id"), _conversation(request)}
    items = list_at(request.body, "input") + list_at(request.body, "items")
    references = {item["id"] for item in items if is_reference(item)}
    for stored_id in (chains | references) - {""}:
        if stored_id in chains or scope.policy.clients:
            scope.stored_ids_used.add(stored_id)
        # Its earlier turns may hold a token. To be sure would cost every reply a vault write.
        scope.holds_stand_in |= len(scope.session) > 0
        if memo := scope.session.recall(scope.session.memo_id("chain", stored_id)):
            take_over(scope, memo, is_fetch=stored_id == fetched)


def bequeath(scope: Scope, request: Request, reply: Json) -> None:
    """File the scope under what the reply shows to be stored. Doing it again changes nothing."""
    is_stored = request.body.get("store") is not False or bool(request.body.get("background"))
    item_ids = _stored_items(reply, is_stored) if scope.policy.clients or scope.conversation else []
    if scope.policy.clients:
        scope.stored_ids_made.update(item_ids)
        if at(reply, "data") or at(reply, "object") == "response.compaction":
            scope.notes[CHOSEN_IDS] = set(item_ids)
    if request.method != "POST" or request.path.rstrip("/").endswith(("/cancel", *_NOT_IDS)):
        return
    in_path = _id_in_path(request)
    made = string_at(reply, "id") if is_stored and not in_path else ""
    if made and made not in scope.stored_ids_used:
        scope.stored_ids_used.add(made)
        scope.stored_ids_made.add(made)
    heirs = [made, in_path, _conversation(request), *(item_ids if scope.conversation else ())]
    if any(heirs) and (memo := memo_of(scope)):
        for stored_id in filter(None, heirs):
            scope.session.remember(scope.session.memo_id("chain", stored_id), memo)


def _stored_items(reply: Json, is_stored: bool) -> list[str]:
    items = list_at(reply, "output") + list_at(reply, "data")
    ids = (string_at(item, "id") for item in items if is_stored or is_reference(item))
    return list(filter(None, ids))


def _id_in_path(request: Request) -> str:
    found = _ID_IN_PATH.search(request.path)
    return unquote(found[1]) if found and found[1] not in _NOT_IDS else ""


def _conversation(request: Request) -> str:
    return string_at(request.body, "conversation") or string_at(request.body, "conversation", "id")
