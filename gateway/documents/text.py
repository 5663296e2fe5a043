"""A text file, and the files that are written into it as `data:` URLs.

A provider decodes those, as it does the pictures of a training file.
"""

import base64
import re
from bisect import bisect_left

from gateway.documents.model import Edits, Reading, Unread, Unreadable
from gateway.text.encoded import from_base64
from gateway.text.spans import splice
from gateway.work.deadline import checkpoint

_MOST_FILES = 10_000
_SHORTEST_FILE = 60
_ESCAPES = {"\\/": "/", "\\n": "", "\\r": "", "\\u002B": "+", "\\u002b": "+", "\\u003d": "="}
"""What writers of JSON make of base64."""
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
_FILE = re.compile(
    r"data:(?i:(?:image|audio|video)\\?/|application\\?/(?:pdf|vnd\.|octet-stream))[^\s,\"']{0,200}"
    rf";base64,((?:[A-Za-z0-9+/=]++|{_ESCAPE.pattern})++)"
)


def read(text: str) -> Reading:
    """Its text lacks the content of those files, and its layout says where each belongs."""
    if "<svg" in text[:1000] and "data:image/" in text:
        inside = Unread("media", "it is a drawing with a picture inside")
        return Reading([text], unread=[inside], layout={})
    reading, cuts, removed = Reading(layout={}), Edits(), 0
    for found in _FILE.finditer(text):
        checkpoint()
        digits = _ESCAPE.sub(lambda escape: _ESCAPES[escape[0]], found[1])
        if len(digits) >= _SHORTEST_FILE and (data := from_base64(digits)):
            name = str(len(cuts))
            reading.files[name], reading.layout[name] = data, (found.start(1) - removed, found[1])
            cuts.append((*found.span(1), ""))
            removed += len(found[1])
        if len(cuts) > _MOST_FILES:
            raise Unreadable(f"it holds more than {_MOST_FILES:,} files")
    reading.texts = [splice(text, cuts)]
    return reading


def rebuild(reading: Reading, edits: Edits, files: dict[str, bytes]) -> bytes:
    """`files` has the new bytes of those that changed. One that stood in a value goes with it."""
    put_back = []
    for name, (at, written) in reading.layout.items():
        before = bisect_left(edits, at, key=lambda edit: edit[0])
        if not (before and edits[before - 1][1] >= at):
            content = base64.b64encode(files[name]).decode() if name in files else written
            put_back.append((at, at, content))
    return splice(reading.texts[0], sorted(edits + put_back)).encode()
