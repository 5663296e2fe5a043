"""OpenAI's routes for speech, transcription and pictures."""

from gateway.core.cut import Layout
from gateway.core.shapes import INSTRUCTIONS, OPAQUE, PLAIN, PROMPT, TEXT, UNREAD
from gateway.inbound.reply import ReplyGuard
from gateway.outbound.json_shapes import SETTINGS
from gateway.outbound.links import file_or_link
from gateway.outbound.members import each, keywords, opaque, string_at
from gateway.outbound.roles import ECHO, Attachment
from gateway.protocols.base import ERROR, Members, Protocol, Request, Stream, route
from gateway.protocols.limits import IDENTIFIER
from gateway.protocols.sse import Event, frame
from gateway.protocols.transfers import Transfer, anything, form
from gateway.protocols.wellformed import event_object
from gateway.text.exact_json import Json, dump

_DELTA = "transcript.text.delta"
_COMMON: Members = {
    "model": OPAQUE,
    **keywords("response_format stream stream_format speed temperature language n quality style"),
    **keywords("background moderation output_format output_compression partial_images"),
    **each("user safety_identifier", IDENTIFIER),
    "size": SETTINGS,
    "prompt": PROMPT,
    ...: anything,
}
_PICTURE: Members = {"file_id": OPAQUE, "image_url": file_or_link, str: file_or_link}
# A link to a new picture is signed, and would lead nowhere without its signature.
_PICTURE_MADE = each("b64_json url", Attachment())
_REPLY: Members = {
    **opaque("type created created_at duration size audio"),
    **_PICTURE_MADE,
    "data": _PICTURE_MADE,
    "usage": UNREAD,
    "text": TEXT,
    **each("logprobs words", ECHO),
    "segments": {"tokens": ECHO, "words": ECHO, "text": TEXT},
    "error": ERROR,
}


class _Events(Stream):
    """Only a transcript comes in pieces that a value may straddle."""

    def __init__(self, protocol: Protocol, guard: ReplyGuard, request: Request) -> None:
        super().__init__(protocol, guard, request)
        self._transcript = guard.channel()

    def on_event(self, event: Event, data: bytes) -> bytes:
        if data.strip() == b"[DONE]":
            return self.on_close() + frame(data)
        given = event_object(data)
        if string_at(given, "type") != _DELTA:
            return self._rest() + frame(dump(self.guard.scan(given, _REPLY)), event.name)
        text = self._transcript.feed(string_at(given, "delta"))
        # Its probabilities spell out what is still held back.
        others = {key: value for key, value in given.items() if key not in ("delta", "logprobs")}
        return frame(dump(self.guard.scan(others, PLAIN) | {"delta": text}), event.name)

    def on_close(self) -> bytes:
        self.done = True
        return self._rest()

    def _rest(self) -> bytes:
        if self._transcript.is_empty:
            return b""
        rest, self._transcript = self.guard.close(self._transcript), self.guard.channel()
        return frame(dump({"type": _DELTA, "delta": rest}))


class _Media(Transfer):
    reply_shape = _REPLY
    stream_class = _Events

    def asks_for_stream(self, request: Request) -> bool:
        return False  # the reply's type tells


class _Speech(_Media):
    name = "audio"
    gives_file = True
    layout = Layout(
        "speech", _COMMON | {"input": TEXT, "instructions": INSTRUCTIONS, "voice": SETTINGS}
    )


class _Transcription(_Media):
    name = "audio"
    gives_file = True
    layout = Layout("transcription", _COMMON | {"file": Attachment("audio/*")})
    form_layout = Layout("transcription form", form(_COMMON))


class _Images(_Media):
    name = "images"
    layout = Layout(
        name, _COMMON | each("image images mask", _PICTURE) | opaque("encrypted_edit_state")
    )
    form_layout = Layout("images form", form(_COMMON | opaque("encrypted_edit_state")))

    def reply(self, guard: ReplyGuard, request: Request, body: Json) -> Json:
        return guard.scan(body, _REPLY | opaque("encrypted_edit_state"))


IMAGES = _Images()
ROUTES = [
    route("POST", "/audio/speech", _Speech()),
    route("POST", "/audio/(?:transcriptions|translations)", _Transcription()),
    route("POST", "/images/(?:generations|edits|variations)", IMAGES),
]
