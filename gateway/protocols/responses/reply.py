"""A response object on its way to the client, alone or inside an event."""

from itertools import takewhile

from gateway.core.shapes import UNREAD, Shape, at
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.members import list_at, string_at
from gateway.protocols.base import Members
from gateway.protocols.citations import with_offsets_moved
from gateway.protocols.notice import NOTICE
from gateway.protocols.responses import shapes
from gateway.protocols.responses.items import is_client_call
from gateway.protocols.responses.reasoning import note_withheld
from gateway.text.exact_json import Json

_UNFINISHED = ("queued", "in_progress", "failed", "cancelled")


def scanned_response(
    guard: ReplyGuard, sent: dict[str, Json], response: Json, *, finished: bool = True
) -> Json:
    if not isinstance(response, dict):
        return guard.scan(response, shapes.RESPONSE)
    shape = _past_echoes(response, sent, shapes.RESPONSE)
    if response.get("tools") and shape["tools"] is not UNREAD:
        shape["tools"] = _echoed_tools(sent)
    if output := list_at(response, "output"):
        is_whole = finished and response.get("status") not in _UNFINISHED
        kept = output if is_whole else takewhile(_is_settled, output)
        if (items := [prepared_item(guard, item) for item in kept]) != output:
            response = response | {"output": items}
        if not is_whole and response.get("output_text"):
            response = response | {"output_text": ""}
    if response.get("object") == "response.compaction":
        shape["output"] = shapes.PAST_ITEM
    scanned = guard.scan(response, shape)
    if scanned is not response:
        _note_missing(guard, list_at(response, "output"), list_at(scanned, "output"))
    return _without_notice(scanned)


def prepared_item(guard: ReplyGuard, item: Json) -> Json:
    """The item with its citations made to fit its text as that will be scanned."""
    parts = list_at(item, "content")
    prepared = [prepared_part(guard, part) for part in parts]
    return item if prepared == parts else item | {"content": prepared}


def prepared_part(guard: ReplyGuard, part: Json) -> Json:
    if not (annotations := at(part, "annotations")):
        return part
    edits = guard.edits_to(string_at(part, "text"))
    return part | {"annotations": with_offsets_moved(annotations, edits)}


def _note_missing(guard: ReplyGuard, written: list[Json], delivered: list[Json]) -> None:
    if len(delivered) < len(written):
        kept = {string_at(item, "id") for item in delivered}
        note_withheld(
            guard.context.session, written, lambda item: string_at(item, "id") not in kept
        )


def _is_settled(item: Json) -> bool:
    """In a response that hasn't ended, a call is undecided and a text may stop inside a value."""
    return not is_client_call(item) and at(item, "status") not in ("in_progress", "incomplete")


def _past_echoes(echo: dict[str, Json], sent: Json, shape: Members) -> Members:
    """What comes back exactly as it was sent has been scanned already."""
    return shape | {key: UNREAD for key in echo.keys() & sent.keys() if echo[key] == sent[key]}


def _echoed_tools(holder: Json) -> Shape:
    """Tool by tool, because the provider adds its defaults to each."""
    by_name = {string_at(t, "name"): t for t in list_at(holder, "tools") if isinstance(t, dict)}

    def shape(tool: Json) -> Shape:
        sent = by_name.get(string_at(tool, "name"))
        if sent is None or not isinstance(tool, dict):
            return shapes.tool(tool)
        inner = {"tools": _echoed_tools(sent)} if "tools" in tool else {}
        return _past_echoes(tool, sent, shapes.tool(tool) | inner)

    return shape


def _without_notice(response: dict[str, Json]) -> dict[str, Json]:
    instructions = string_at(response, "instructions")
    if not instructions.endswith(NOTICE):
        return response
    own = instructions.removesuffix(NOTICE).removesuffix("\n\n")
    return response | {"instructions": own or None}
