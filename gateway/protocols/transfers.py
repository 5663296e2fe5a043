"""What the routes share that carry more than JSON: forms, files, and the ids of stored things."""

import mimetypes
import re
from copy import copy
from functools import partial
from pathlib import PurePosixPath
from typing import Self

from propcache.api import cached_property

from gateway.core.cut import Layout
from gateway.core.shapes import DATA, IN_SCHEMA, Shape
from gateway.core.stand_ins import TOKEN
from gateway.errors import Refusal
from gateway.outbound.carriers import as_file_name, is_data_url
from gateway.outbound.members import string_at
from gateway.outbound.roles import Attachment
from gateway.protocols.base import Members, Protocol
from gateway.text.exact_json import Json

_NOT_IN_A_FILE_NAME = re.compile(r'[<>:"|?*\\/]')


class Transfer(Protocol):
    """A route whose body may be a multipart form, and whose reply may be a file."""

    form_layout: Layout | None = None
    gives_file = False

    def __init__(self, dialect: Protocol | None = None) -> None:
        self._dialect = dialect or Protocol()
        self.official_url = self._dialect.official_url
        self.key_header = self._dialect.key_header

    @cached_property
    def for_forms(self) -> Self:
        assert self.form_layout
        twin = copy(self)
        twin.layout = self.form_layout
        return twin

    def error_body(self, refusal: Refusal) -> Json:
        return self._dialect.error_body(refusal)


def file_name(given: Json) -> Shape:
    return as_file_name(given, partial(_respelled, given))


def _respelled(given: str, protected: str) -> str:
    """Anthropic takes no colon in a name, and a token is restored by its id alone."""
    name = _NOT_IN_A_FILE_NAME.sub("_", TOKEN.sub(r"\1-\2", protected))
    ending = PurePosixPath(given).suffix  # providers go by it, and an address may swallow it
    is_lost = ending.lower() in _ENDINGS and not name.endswith(ending)
    return name + ending if is_lost else name


_ENDINGS = {*mimetypes.types_map, *".jsonl .md .docx .xlsx .pptx .webp .m4a .flac .ogg".split()}


def upload(file: Json) -> Shape:
    """A file of a form, as `engine.forms` presents it."""
    content = Attachment(string_at(file, "media_type"), string_at(file, "filename"))
    return {"filename": file_name, "media_type": IN_SCHEMA, "content": content}


def form(fields: Members) -> Members:
    """Any field of a form may turn out to be a file."""

    def choose(usual: Shape, given: Json) -> Shape:
        return upload if isinstance(given, dict) else usual

    return {name: partial(choose, shape) for name, shape in ({...: anything} | fields).items()}


def anything(value: Json) -> Shape:
    """JSON of which nothing is known: data, but for the files that are written into it."""
    if not _holds_file(value):
        return DATA
    return Attachment() if isinstance(value, str) else {...: anything}


def _holds_file(value: Json) -> bool:
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str) and is_data_url(value) and "base64" in value[:2000].lower():
            return True
    return False
