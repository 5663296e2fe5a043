"""OpenAI's legacy Completions."""

from gateway.core.cut import Layout
from gateway.core.shapes import INSTRUCTIONS, KEYWORD, SAID, TEXT, at
from gateway.outbound.members import keywords, list_at
from gateway.outbound.roles import Unscannable
from gateway.protocols.base import Members, Protocol, route
from gateway.protocols.chat import shapes as chat
from gateway.protocols.chat.stream import ChatStream
from gateway.protocols.embeddings import text_not_token_ids
from gateway.protocols.limits import IDENTIFIER
from gateway.text.exact_json import Json

_REQUEST: Members = {
    **chat.PARAMETERS,
    **keywords("echo best_of"),
    **{key: chat.REQUEST[key] for key in ("stream_options", "guided_json", "response_format")},
    # A prompt is a whole transcript, so it may hold text that was revealed in an earlier reply.
    "prompt": text_not_token_ids(SAID, "Send the prompt as a string"),
    "prompt_embeds": Unscannable("the prompt is given as vectors. Send it as a string"),
    "suffix": TEXT,
    "stop": INSTRUCTIONS,
    "user": IDENTIFIER,
    "logit_bias": {...: KEYWORD},
}
_REPLY: Members = chat.REPLY | {
    "choices": chat.CHOICE
    | {key: chat.REPLY[key] for key in ("prompt_logprobs", "prompt_token_ids")}
    | {"text": SAID}
}


class _CompletionStream(ChatStream):
    """Chat's stream, with each choice's `text` carried through it as a delta."""

    def _parsed(self, data: bytes) -> dict[str, Json]:
        chunk = super()._parsed(data)
        for choice in list_at(chunk, "choices"):
            if isinstance(choice, dict):
                choice["delta"] = {"content": choice.pop("text", None) or None}
        return chunk

    def _framed(self, chunk: dict[str, Json], name: bytes = b"") -> bytes:
        for choice in list_at(chunk, "choices"):
            choice["text"] = at(choice.pop("delta", None), "content") or ""
        return super()._framed(chunk, name)


class Completions(Protocol):
    name = "completions"
    layout = Layout(name, _REQUEST)
    reply_shape = _REPLY
    stream_class = _CompletionStream


# Mistral's `/agents/completions` has messages and calls, and is not this protocol.
ROUTES = [route("POST", "(?<!/chat)(?<!/agents)/completions", Completions())]
