"""Links that the provider fetches. With a token in it, such a link would lead nowhere."""

import re
from functools import partial

from gateway.core.hits import Hit, is_secret
from gateway.core.parts import PartReader
from gateway.core.shapes import PLAIN, TEXT, Shape, Text
from gateway.core.tree import Leaf
from gateway.outbound.roles import Attachment
from gateway.text.exact_json import Json

_URL = re.compile(
    r"\s*(?!data:)[a-z][a-z0-9+.-]{0,20}://(?P<login>[^/?#@:]*:[^/?#@]*@[^/?#]*)?", re.I
)
_PARAMETER = re.compile(r"(?<=[?&])(?P<name>[^=&?#]*)=[^&#]*")
_OF_A_SIGNER = re.compile(
    r"(?i)(?:x-(?:amz|goog)-)?(?:credential|signature)|sig|sip|googleaccessid"
)
"""These say who may fetch, or are random enough to look like anything."""
_OF_A_CREDENTIAL = re.compile(r"(?i)sig|key|token|auth|secret|cred|pass|policy|jwt|hmac|code|^sk")
_ADDRESS = Text("schema")
"""Only what this request declares counts here, or one user could close a host for all."""
_ORIGIN = re.compile(r"[^/]*//[^/?#]*")


class Link(Attachment, frozen=True):
    to_server: bool = False
    """A server of tools, which may take its key anywhere in the link."""


def file_or_link(value: Json, other: Shape = Attachment()) -> Shape:  # noqa: B008
    return Link() if isinstance(value, str) and _URL.match(value) else other


def server_link(value: Json) -> Shape:
    return Link(to_server=True) if isinstance(value, str) and _URL.match(value) else TEXT


def read_link(reader: PartReader, leaf: Leaf) -> None:
    """A credential for the fetch passes, and is not learned. Any other value is refused."""
    url, link = leaf.value, leaf.role
    assert isinstance(link, Link)
    start, origin = _URL.match(url), _ORIGIN.match(url)
    assert start and origin
    (slot,) = slots = reader.add(url, [Leaf(leaf.place, url, _ADDRESS, ())], use="link")
    if not link.to_server:  # past its host, a file's link is content, which any known value reaches
        rest = url[origin.end() :].rjust(len(url))
        (path,) = reader.add(rest, [Leaf(leaf.place, rest, PLAIN, ())], use="link")
        path.reading.detected, slots = [], [slot, path]
    anything, secrets = [start.span("login")], []
    for parameter in _PARAMETER.finditer(url):
        if _OF_A_SIGNER.fullmatch(parameter["name"]):
            anything.append(parameter.span())
        elif _OF_A_CREDENTIAL.search(parameter["name"]):
            secrets.append(parameter.span())
    # In a file's link, what only looks random is the file's name or its host's signature.
    secrets += (
        (hit.start, hit.end)
        for hit in slot.reading.detected
        if is_secret(hit) and (link.to_server or not hit.certain)
    )
    for each in slots:
        each.spares = partial(_is_for_the_fetch, _marked(url, anything), _marked(url, secrets))


def _marked(url: str, spans: list[tuple[int, int]]) -> bytearray:
    marks = bytearray(len(url))
    for start, end in spans:
        marks[start:end] = b"\1" * (end - start)
    return marks


def _is_for_the_fetch(anything: bytearray, secrets: bytearray, hit: Hit) -> bool:
    # The gateway's own keys are secrets too, but of another class.
    marks = (
        (anything, secrets) if hit.cls == "credential" else () if is_secret(hit) else (anything,)
    )
    return any(all(each[hit.start : hit.end]) for each in marks)
