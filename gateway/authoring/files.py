"""Reading what a user hands to a command."""

import re
from typing import BinaryIO

from gateway.errors import SetupError
from gateway.text.document import Document
from gateway.text.exact_json import BadJson, TooDeep, utf8


def read_text(file: BinaryIO, most_bytes: int) -> str:
    return as_text(read_bytes(file, most_bytes), name_of(file))


def name_of(file: BinaryIO) -> str:
    return str(getattr(file, "name", "<stdin>"))


def read_bytes(file: BinaryIO, most_bytes: int) -> bytes:
    raw = file.read(most_bytes + 1)
    if len(raw) > most_bytes:
        raise SetupError(f"{name_of(file)}: is over {most_bytes:,} bytes. Give a part of it.")
    return raw


def as_text(raw: bytes, name: str) -> str:
    try:
        if b"\0" not in raw:
            return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    raise SetupError(f"{name}: is not UTF-8 text. Save it as UTF-8 (a sheet, as CSV UTF-8).")


def json_documents(text: str) -> list[Document]:
    """One for JSON, one a line for JSON Lines, and none for any other text."""
    if not text.lstrip().startswith(("{", "[")):
        return []
    for pieces in ([text], filter(str.strip, re.split(r"[\r\n]+", text))):
        try:
            return [Document(utf8(piece.strip())) for piece in pieces]
        except TooDeep as problem:
            raise SetupError(f"The JSON cannot be inspected: {problem}. Flatten it.") from None
        except BadJson:
            continue
    return []
