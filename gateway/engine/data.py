"""The engine for data that belongs to no protocol: protect it, bind a call, reveal a text."""

from gateway.core.context import Context
from gateway.core.protect import Layout, protect
from gateway.core.shapes import DATA, Arguments
from gateway.inbound.channel import Channel
from gateway.inbound.reply import ReplyGuard
from gateway.text.exact_json import Json

_ITEMS = Layout("data", {"items": DATA}, history="items")


def protected_items(context: Context, items: list[Json]) -> tuple[list[Json], Context]:
    """Each as a model would see it in a tool's result, and the context in which to judge calls.

    The session must then be committed.
    """
    protected = protect(context, (_ITEMS, {"items": items}))
    if protected.refusals:
        raise protected.refusals[0]
    return protected.sections[0]["items"], context.knowing(protected.facts)


def bound(guard: ReplyGuard, tool: str, arguments: Json) -> Json:
    """The arguments as the tool may have them. A text is a raw-text tool's input."""
    return guard.scan(arguments, Arguments(tool, raw=isinstance(arguments, str)))


def revealed(context: Context, text: str, classes: frozenset[str]) -> str:
    """With these classes' tokens restored as in a reply: escaped in JSON, and never in a link.

    The text is the client's own, so there is nothing in it to keep from the client.
    """
    return Channel(context, reveals=classes, masks=False).close(text)
