"""InvokeModel for Anthropic's models: Messages, with each event wrapped in one of AWS's."""

from base64 import b64encode

from gateway.core.context import Context, Facts
from gateway.core.cut import Layout
from gateway.errors import Refusal
from gateway.outbound.members import string_at
from gateway.protocols.base import Request
from gateway.protocols.bedrock import shapes
from gateway.protocols.bedrock.base import Bedrock, BedrockStream
from gateway.protocols.bedrock.frames import Failure, event_frame
from gateway.protocols.messages import Messages
from gateway.protocols.messages.stream import MessagesStream
from gateway.protocols.sse import Event
from gateway.protocols.wellformed import event_object, malformed
from gateway.text.encoded import from_base64


class InvokeStream(BedrockStream, MessagesStream):
    def on_event(self, event: Event, data: bytes) -> bytes:
        if isinstance(event, Failure):
            return _as_chunks(self._abandon()) + self.relayed(event)
        if event.name != b"chunk":
            return self.keep_alive()
        if not (inner := from_base64(string_at(event_object(data), "bytes"))):
            raise malformed()
        return _as_chunks(super().on_event(event, inner))

    def resume(self) -> bytes:
        return _as_chunks(super().resume())


def _as_chunks(events: bytes) -> bytes:
    """From the server-sent events that Messages writes, whose JSON is on one line."""
    payloads = (line[6:] for line in events.split(b"\n") if line.startswith(b"data: "))
    return b"".join(event_frame("chunk", b'{"bytes":"%b"}' % b64encode(each)) for each in payloads)


class Invoke(Bedrock, Messages):
    layout = Layout("bedrock.invoke", shapes.INVOKE_REQUEST, history="messages")
    stream_class = InvokeStream

    def before(self, context: Context, request: Request) -> Facts:
        if not shapes.is_for_anthropic(request.body):
            raise Refusal("unscannable_content", f"The body {shapes.NOT_FOR_ANTHROPIC}.")
        return super().before(context, request)
