"""The credentials that a policy gives in a URL, or to an MCP server."""

import re
from urllib.parse import parse_qsl, unquote, urlsplit

from gateway.policy.model import McpServer

_NAMES_A_SECRET = re.compile(r"auth|key|token|secret|passw|cookie|\Asig|\Acode\Z", re.IGNORECASE)
_KEY_IN_PATH = re.compile(r"(?=[^/]*\d)[\w=+]{20,}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")


def keys_in(url: str) -> list[str]:
    parts = urlsplit(url)
    keys = [value for name, value in parse_qsl(parts.query) if _NAMES_A_SECRET.search(name)]
    return list(filter(None, [*keys, unquote(parts.password or parts.username or "")]))


def keys_of(server: McpServer) -> list[str]:
    """`Bearer` and the like are no part of a key."""
    named, url = [*server.headers.items(), *server.env.items()], server.url or ""
    keys = [value.rpartition(" ")[2] for name, value in named if _NAMES_A_SECRET.search(name)]
    return list(filter(None, keys + keys_in(url) + _KEY_IN_PATH.findall(urlsplit(url).path)))
