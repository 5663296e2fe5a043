"""A file that is written into JSON, as base64 or as a `data:` URL."""

import base64
import mimetypes
import re
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes

from gateway.documents.model import Edits, Unreadable
from gateway.outbound.carriers import is_data_url
from gateway.outbound.roles import Attachment
from gateway.text.encoded import from_base64

_LINK = re.compile(r"\s*[A-Za-z][\w+.-]{0,30}:")
_LONGEST_PATH = 256
_LONGEST_HEADER = 2000
_BASE64 = re.compile(r";\s*base64\s*(?:;|$)", re.IGNORECASE)
_UNKNOWN_TYPE = "application/octet-stream"


class Inline(NamedTuple):
    data: bytes
    media_type: str
    header: str
    """What stands before the comma of a `data:` URL."""
    is_url_safe: bool = False

    @property
    def parameters(self) -> str:
        """The header as text. It may have a file's name in it, or anything else."""
        return unquote(self.header).partition(":")[2]

    def written(self, data: bytes, edits_to_parameters: Edits) -> str:
        """Other bytes in the same form. Parameters that hold a value are left out."""
        is_base64 = not self.header or _BASE64.search(self.header)
        header = self.header
        if edits_to_parameters:
            is_clean = edits_to_parameters[0][0] > len(self.parameters.partition(";")[0])
            header = f"data:{self.media_type if is_clean else _UNKNOWN_TYPE}"
            header += ";base64" if is_base64 else ""
        encode = base64.urlsafe_b64encode if self.is_url_safe else base64.b64encode
        content = encode(data).decode() if is_base64 else quote(data, safe="[]:@,/")
        return f"{header},{content}" if header else content


def decoded(value: str, role: Attachment) -> Inline | None:
    """None for a link. What is neither a link nor can be decoded is `Unreadable`."""
    header, content = "", value
    if is_data_url(value):
        header, comma, content = value.partition(",")
        if not comma or len(header) > _LONGEST_HEADER:
            raise Unreadable("it is not a well-formed `data:` URL")
    elif _LINK.match(value):
        return None
    claimed = unquote(header).partition(":")[2].partition(";")[0].strip() or role.media_type
    media_type = (claimed or mimetypes.guess_type(role.file_name)[0] or "").lower()
    if header and not _BASE64.search(header):
        if "base64" in unquote(header).lower():  # some readers would decode it, and others not
            raise Unreadable("it is not a well-formed `data:` URL")
        return Inline(unquote_to_bytes(content.encode(errors="replace")), media_type, header)
    if (data := from_base64(unquote(content) if header else content)) is not None:
        return Inline(data, media_type, header, "_" in content or "-" in content)
    if header or len(value) > _LONGEST_PATH:
        raise Unreadable("it is not valid base64")
    return None
