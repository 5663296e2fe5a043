"""What the provider stores: which ids a request uses, and what a later request must inherit.

A request that continues a chain, or fetches a response, doesn't show what came before it. The
session keeps that under the id, encrypted, wherever there is something to keep.
"""

import re
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from gateway.core.context import Context, Facts
from gateway.core.memos import Memo
from gateway.core.shapes import at
from gateway.errors import Refusal
from gateway.outbound.members import list_at, string_at
from gateway.protocols.base import Request
from gateway.protocols.inheritance import inherited, memo_of
from gateway.protocols.responses.items import references_in
from gateway.text.exact_json import Json

_CHAIN = Memo[dict[str, Json]]("chain")
CURSOR = "starting_after"
ID = r"[\w%:=+~-][\w%:=+~.-]*"
_ID_IN_PATH = re.compile(rf"/(?:responses|conversations)/({ID})(?:/[a-z_]+(?:/{ID})?)?/?\Z")
_NOT_IDS = ("compact", "input_tokens")
_ADD_NOTHING = ("/cancel", *_NOT_IDS)


class Chain(Struct):
    """Where a request stands in what is stored. It is in the request's notes."""

    in_path: str
    conversation: str
    is_stored: bool
    adds_to_it: bool
    cursor: int
    """The number of the last event that the client has had."""


def of(request: Request) -> Chain:
    chain: Chain = request.notes.own
    return chain


def inherit(context: Context, request: Request, facts: Facts) -> Facts:
    body, found = request.body, _ID_IN_PATH.search(request.path)
    given = body.get("conversation")
    chain = request.notes.own = Chain(
        in_path=unquote(found[1]) if found and found[1] not in _NOT_IDS else "",
        conversation=given if type(given) is str else string_at(given, "id"),
        is_stored=body.get("store") is not False or bool(body.get("background")),
        adds_to_it=request.method == "POST" and not request.path.rstrip("/").endswith(_ADD_NOTHING),
        cursor=_cursor_of(request) if request.query else -1,
    )
    chains = {chain.in_path, string_at(body, "previous_response_id"), chain.conversation}
    references = references_in(body.get("input"), body.get("items"))
    for stored_id in (chains | references) - {""}:
        if stored_id in chains or context.policy.clients:
            request.notes.ids_used.add(stored_id)
        # Its earlier turns may hold a token. To be sure would cost every reply a vault write.
        facts = replace(facts, holds_stand_in=len(context.session) > 0)
        memo = _CHAIN.recall(context.session, stored_id)
        facts = inherited(context, facts, memo, is_fetch=stored_id == chain.in_path)
    return facts


def note_stored(context: Context, request: Request, reply: Json) -> None:
    """File the request's facts under what the reply shows to be stored. It may be repeated."""
    chain, notes = of(request), request.notes
    item_ids = (
        _stored_items(reply, chain) if context.policy.clients or context.facts.conversation else ()
    )
    if context.policy.clients:
        notes.ids_made.update(item_ids)
        if at(reply, "data") or at(reply, "object") == "response.compaction":
            notes.ids_chosen.update(item_ids)
    if not chain.adds_to_it:
        return
    made = string_at(reply, "id") if chain.is_stored and not chain.in_path else ""
    if made and made not in notes.ids_used:
        notes.ids_used.add(made)
        notes.ids_made.add(made)
    holders = {
        made,
        chain.in_path,
        chain.conversation,
        *(item_ids if context.facts.conversation else ()),
    }
    if any(holders) and (memo := memo_of(context)):
        for stored_id in filter(None, holders):
            _CHAIN.remember(context.session, stored_id, content=memo)


def _stored_items(reply: Json, chain: Chain) -> set[str]:
    items = list_at(reply, "output") + list_at(reply, "data")
    if not chain.is_stored:
        return references_in(items)
    return {string_at(item, "id") for item in items} - {""}


def _cursor_of(request: Request) -> int:
    try:
        return int(dict(request.query).get(CURSOR, "-1"))
    except ValueError:
        raise Refusal("invalid_request", f"`{CURSOR}` must be an event's number.") from None
