"""What Bedrock's operations share: the model in the path, the framing, and AWS's errors."""

import re
from urllib.parse import unquote

from gateway.core.shapes import DATA, PLAIN
from gateway.errors import Refusal
from gateway.protocols.base import Protocol, Request, Stream
from gateway.protocols.bedrock.frames import Failure, FrameReader, event_frame, exception_frame
from gateway.protocols.sse import Event
from gateway.protocols.wellformed import event_object
from gateway.text.exact_json import Json, dump

_EXCEPTIONS = {
    401: "AccessDeniedException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    503: "ServiceUnavailableException",
    504: "ModelTimeoutException",
}
_IN_A_STREAM = {500: "internalServerException", 503: "serviceUnavailableException"}
_OF_THE_MODEL = "modelStreamErrorException"
_NAME = re.compile(r"[A-Za-z]{1,64}")


class Bedrock(Protocol):
    name = "bedrock"
    official_url = ""  # each region has its own, and it is not for us to choose one
    key_header = "authorization"

    def model_of(self, request: Request) -> str:
        """An id, or an ARN."""
        return unquote(request.path.partition("/model/")[2].rstrip("/").rpartition("/")[0])

    def asks_for_stream(self, request: Request) -> bool:
        return request.path.rstrip("/").endswith("-stream")

    def error_body(self, refusal: Refusal) -> Json:
        """The SDKs would take a `code` for the exception's name, so ours is the `reason`."""
        usual = "ValidationException" if refusal.status < 500 else "InternalServerException"
        kind = _EXCEPTIONS.get(refusal.status, usual)
        return {"__type": kind, "message": refusal.message, "reason": refusal.code}


class BedrockStream(Stream):
    reader_class = FrameReader

    def failure(self, refusal: Refusal) -> bytes:
        usual = "validationException" if refusal.status < 500 else _OF_THE_MODEL
        body = {"message": refusal.message, "reason": refusal.code}
        return exception_frame(_IN_A_STREAM.get(refusal.status, usual), dump(body))

    def keep_alive(self) -> bytes:
        """The SDKs pass over an event that they do not know."""
        return event_frame("keepAlive", b"{}")

    def relayed(self, failure: Failure) -> bytes:
        body = self.guard.scan(event_object(failure.data or b""), DATA)
        return exception_frame(self.name_of(failure) or _OF_THE_MODEL, dump(body))

    def name_of(self, event: Event) -> str:
        """Empty unless it is a mere name."""
        name = event.name.decode(errors="replace")
        return name if _NAME.fullmatch(name) and self.guard.scan(name, PLAIN) is name else ""
