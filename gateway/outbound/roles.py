"""The places in a protocol's JSON that need a reader of their own: see `core/shapes.py`."""

from gateway.core.shapes import Shape, Special


class Result(Special, frozen=True):
    """What a tool returned. Where the protocol doesn't name the tool, the call's id does."""

    shape: Shape
    call_id: str = ""
    tool: str = ""
    queries: tuple[str, ...] = ()


class Schema(Special, frozen=True):
    """A JSON Schema: of a tool's arguments, or with no tool, of a structured answer."""

    tool: str = ""


class Signed(Special, frozen=True):
    """A block that the provider has signed. It passes whole or is left out, and is never edited."""

    shape: Shape


class Attachment(Special, frozen=True):
    """Base64, a `data:` URL, or a link."""

    media_type: str = ""
    file_name: str = ""


class Unscannable(Special, frozen=True):
    """The request is refused with this reason, which should name the fix."""

    reason: str


class Echo(Special, frozen=True):
    """A reply's text spelled another way, as logprobs. It becomes null if anything is masked."""


ECHO = Echo()
