"""Every place in a request that an SDK's own types allow, each as a small body of its own."""

import collections.abc as abc
import enum
import importlib
import sys
import types
import typing
from functools import cache
from typing import NamedTuple

import pydantic
import typing_extensions as te

HERE = "\0here"
"""Stands where a value is to be planted."""


class Position(NamedTuple):
    kind: str
    """`text`, `keyword` (one of a few fixed strings), `key`, or `member` (not in the types)."""
    body: object
    right: object = None
    """A value that a keyword may have."""


def positions(kind, above=()):
    kind = _bare(kind)
    origin, arguments = te.get_origin(kind), te.get_args(kind)
    if keywords := _keywords(kind):
        yield Position("keyword", HERE, keywords[0])
    elif kind in (str, bytes):
        yield Position("text", HERE)
    elif kind in (object, typing.Any):
        yield from (Position("text", HERE), Position("member", HERE))
    elif origin in (typing.Union, types.UnionType):
        for option in arguments:
            yield from positions(option, above)
    elif origin is dict:
        yield Position("key", {HERE: "x"})
        yield from (p._replace(body={"k": p.body}) for p in positions(arguments[1], above))
    elif isinstance(origin, type) and (
        issubclass(origin, abc.Iterable) or origin.__name__ == "SequenceNotStr"
    ):
        yield from (p._replace(body=[p.body]) for p in positions(arguments[0], above))
    elif (members := _members(kind)) and kind not in above:
        tags = {
            key: _keywords(_bare(members[key]))[0]
            for key in ("type", "role")
            if key in members and _keywords(_bare(members[key]))
        }
        yield Position("member", tags | {HERE: HERE})
        for key, inner in members.items():
            for position in positions(inner, (*above, kind)):
                yield position._replace(body=tags | {key: position.body})


def planted(position, value, key="k"):
    """The body with the value in its place. A member that the types lack is called `key`."""

    def fill(body):
        if isinstance(body, list):
            return [fill(item) for item in body]
        if isinstance(body, dict):
            return {
                (key if inner == HERE else value) if name == HERE else name: (
                    value if name == inner == HERE else fill(inner)
                )
                for name, inner in body.items()
            }
        if body != HERE:
            return body
        return {key: value} if position.kind == "member" else value

    return fill(position.body)


def _bare(kind):
    while True:
        if te.get_origin(kind) in (te.Required, te.NotRequired, te.Annotated):
            kind = te.get_args(kind)[0]
        elif isinstance(kind, te.TypeAliasType):
            kind = kind.__value__
        elif isinstance(kind, typing.ForwardRef | str):
            return _named(getattr(kind, "__forward_arg__", kind))
        else:
            rest = [option for option in te.get_args(kind) if option is not type(None)]
            is_optional = te.get_origin(kind) in (typing.Union, types.UnionType) and len(rest) == 1
            if not is_optional:
                return kind
            kind = rest[0]


@cache
def _named(name):
    sdks = ("openai.types", "anthropic.types", "google.genai.types")
    modules = [module for key, module in sys.modules.items() if key.startswith(sdks)]
    return next(vars(module)[name] for module in modules if name in vars(module))


def _keywords(kind):
    if isinstance(kind, type) and issubclass(kind, enum.Enum):
        return [member.value for member in kind]
    is_literal = te.get_origin(kind) is te.Literal
    return [word for word in te.get_args(kind) if is_literal and isinstance(word, str)]


@cache
def _members(kind):
    if te.is_typeddict(kind):
        return te.get_type_hints(kind)
    if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel):
        return {field.alias or key: field.annotation for key, field in kind.model_fields.items()}
    return {}


def _gemini():
    from google.genai import types as g

    def request(name, members):
        return te.TypedDict(name, members)

    config = {
        key: kind
        for key, kind in _members(g.GenerateContentConfig).items()
        if key not in ("httpOptions", "automaticFunctionCalling", "systemInstruction", "tools")
    }
    outer = "safetySettings toolConfig labels cachedContent modelArmorConfig serviceTier".split()
    generate = {key: config.pop(key) for key in (*outer, "continuationToken")} | {
        "contents": list[g.Content],
        "systemInstruction": g.Content,
        "tools": list[g.Tool],
        "generationConfig": request("Config", config | _members(g.GenerationConfig)),
    }
    embed = {"model": str, "content": g.Content} | _members(g.EmbedContentConfig)
    del embed["httpOptions"]
    model = "/v1beta/models/m:"
    count = {"contents": list[g.Content], "generateContentRequest": request("Inner", generate)}
    return [
        (model + "generateContent", request("Generate", generate)),
        (model + "countTokens", request("Count", count)),
        (model + "embedContent", request("Embed", embed)),
        (model + "batchEmbedContents", request("Batch", {"requests": list[request("One", embed)]})),
    ]


def _bedrock():
    from botocore.loaders import Loader
    from botocore.model import ServiceModel

    def kind_of(shape):
        if shape.type_name == "list":
            return list[kind_of(shape.member)]
        if shape.type_name == "map":
            return dict[str, kind_of(shape.value)]
        if shape.type_name in ("string", "blob"):
            return te.Literal[tuple(shape.enum)] if getattr(shape, "enum", None) else str
        if shape.type_name != "structure":
            return int
        if shape.is_document_type:
            return object
        members = {k: kind_of(v) for k, v in shape.members.items() if k != "modelId"}
        forms = [members | {"role": te.Literal[role]} for role in _keywords(members.get("role"))]
        if shape.name == "ToolUseBlock":  # with a `type`, it is the provider's own call
            forms = [members, {key: kind for key, kind in members.items() if key != "type"}]
        return typing.Union[tuple(te.TypedDict(shape.name, form) for form in forms or [members])]  # noqa: UP007

    service = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))
    names = {"converse": "Converse", "converse-stream": "ConverseStream"}
    return [
        (f"/model/m/{path}", kind_of(service.shape_for(f"{name}Request")))
        for path, name in names.items()
    ]


_REQUESTS = """
    /v1/chat/completions      openai.types.chat.completion_create_params
    /v1/completions           openai.types.completion_create_params
    /v1/embeddings            openai.types.embedding_create_params
    /v1/moderations           openai.types.moderation_create_params
    /v1/responses             openai.types.responses.response_create_params
    /v1/responses             openai.types.beta.response_create_params
    /v1/responses/compact     openai.types.responses.response_compact_params
    /v1/responses/compact     openai.types.beta.response_compact_params
    /v1/responses/input_tokens  openai.types.responses.input_token_count_params
    /v1/responses/input_tokens  openai.types.beta.responses.input_token_count_params
    /v1/conversations         openai.types.conversations.conversation_create_params
    /v1/conversations/c       openai.types.conversations.conversation_update_params
    /v1/conversations/c/items openai.types.conversations.item_create_params
    /v1/messages              anthropic.types.message_create_params
    /v1/messages              anthropic.types.beta.message_create_params
    /v1/messages/count_tokens anthropic.types.message_count_tokens_params
    /v1/messages/count_tokens anthropic.types.beta.message_count_tokens_params
"""
_SENT_AS_HEADERS = {"betas", "user_profile_id", "workspace_id"}


@cache
def every_position():
    """By path. Where two routes of a protocol share a position, the first has it."""
    requests = _gemini() + _bedrock()
    for path, name in map(str.split, _REQUESTS.strip().splitlines()):
        module = importlib.import_module(name)
        wanted = (n for n in module.__all__ if n.endswith(("Params", "ParamsNonStreaming")))
        requests.append((path, getattr(module, next(wanted))))
    found, seen = {}, set()
    for path, request in requests:
        for position in positions(request):
            key = path.split("/")[2], repr(position)
            if key not in seen and _SENT_AS_HEADERS.isdisjoint(position.body):
                seen.add(key)
                found.setdefault(path, []).append(position)
    return found
