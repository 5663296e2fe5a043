"""A file that comes back from a provider is scanned as a reply is, and keeps its format."""

from gateway.core.context import Context
from gateway.documents.document import read
from gateway.documents.model import Edits, Unreadable
from gateway.errors import Refusal
from gateway.inbound.channel import Channel


def scanned_file(context: Context, data: bytes) -> bytes:
    """What has no text that can be read passes, as a picture or a recording in a reply does."""
    document = read(data, ocr=False)
    context.tally.uninspected.update({unread.kind for unread in document.unread})
    edits = [_edits_to(context, text) for text in document.texts]
    try:
        return document.rebuild(edits).data if any(edits) else data
    except Unreadable as problem:
        message = f"The file holds a protected value, and cannot be written without it: {problem}."
        raise Refusal("upstream_failed", message) from None


def _edits_to(context: Context, text: str) -> Edits:
    channel = Channel(context)
    channel.close(text)
    return channel.edits
