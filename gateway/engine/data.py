"""The engine for data that belongs to no protocol: protect it, bind a call, reveal a text."""

from msgspec.structs import replace

from gateway.core.context import Context
from gateway.core.cut import Layout
from gateway.core.protect import protect
from gateway.core.shapes import DATA, Arguments
from gateway.core.stand_ins import HIDDEN, hint_text, masked
from gateway.core.tree import leaves_of, text_of
from gateway.inbound.channel import Channel
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.roles import Result
from gateway.text.exact_json import Json

_ITEMS = Layout("data", {"items": DATA}, history="items")


def protected_items(
    context: Context, items: list[Json], tool: str = ""
) -> tuple[list[Json], Context]:
    """Each as a model would see it in a tool's result, and the context in which to judge calls.

    The session must then be committed.
    """
    layout = (
        Layout(f"result of {tool}", {"items": Result(DATA, tool=tool)}, "items") if tool else _ITEMS
    )
    protected = protect(context, (layout, {"items": items}))
    if protected.refusals:
        raise protected.refusals[0]
    return protected.sections[0]["items"], context.knowing(protected.facts)


def bound(guard: ReplyGuard, tool: str, arguments: Json, *, is_json: bool = False) -> Json:
    """The arguments as the tool may have them. A text that is not JSON is a raw-text input."""
    return guard.scan(arguments, Arguments(tool, raw=isinstance(arguments, str) and not is_json))


def expecting_any_stand_in(context: Context, arguments: Json) -> Context:
    """For a call that comes without its request: stand-ins are then told by their form."""
    policy, modes = context.policy, context.scanner.modes
    lossy = {HIDDEN, *(hint_text(policy, name) for name in modes if modes[name] == "hint")}
    if "masked" in modes.values():
        texts = (text_of(leaf.value) for leaf in leaves_of(arguments, DATA))
        lossy.update(text for text in texts if "***" in text and masked(text) == text)
    return context.knowing(replace(context.facts, lossy_stand_ins=frozenset(lossy)))


def revealed(context: Context, text: str, classes: frozenset[str]) -> str:
    """With these classes' tokens restored as in a reply: escaped in JSON, and never in a link.

    The text is the client's own, so there is nothing in it to keep from the client.
    """
    return Channel(context, reveals=classes, masks=False).close(text)
