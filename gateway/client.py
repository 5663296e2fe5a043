"""A client for the session API. It needs only the standard library."""

import asyncio
import json
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from ssl import SSLContext
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

DEFAULT_URL = "http://127.0.0.1:8787"


class GatewayError(Exception):
    """The gateway refused. `status` is 0 if it could not be reached."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


@dataclass(frozen=True)
class _Address:
    id: str = "-"
    """`-` is the caller's default session, which has no state."""
    _: KW_ONLY
    api_key: str | None = field(repr=False)
    """The key that the model's SDK sends. It has no default, because with any other key this is
    another caller's session, and what it registers is not kept from the model."""
    url: str = field(default_factory=lambda: os.environ.get("GATEWAY_URL") or DEFAULT_URL)
    timeout: float = 60
    ssl_context: SSLContext | None = None

    def __post_init__(self) -> None:
        if self.id in ("", ".", ".."):
            raise ValueError("A session id cannot be empty, `.` or `..`.")
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f"`url` must be the gateway's address, such as {DEFAULT_URL}.")

    @property
    def root_url(self) -> str:
        """The base URL for an SDK that adds the API's version itself, as Anthropic's does."""
        return f"{self._gateway}/s/{quote(self.id, safe='')}"

    @property
    def base_url(self) -> str:
        """The base URL for OpenAI's SDK."""
        return f"{self.root_url}/v1"

    def headers(self, node: str | None = None) -> dict[str, str]:
        """For an SDK that calls the model as this node. Its base URL names the session."""
        return {"X-Gateway-Node": node} if node else {}

    @property
    def _gateway(self) -> str:
        return self.url.rstrip("/").removesuffix("/v1")

    def _call(self, method: str, route: str, body: object = None, node: str | None = None) -> Any:
        query = "" if node is None else "?" + urlencode({"node": node})
        path = f"/gateway/sessions/{quote(self.id, safe='')}{route}{query}"
        content = None if body is None else json.dumps(body, allow_nan=False).encode()
        status, raw = self._send(method, path, content)
        try:
            answer: Any = json.loads(raw) if status != 204 else None
            if status < 300:
                return answer
            code, message = answer["error"]["code"], answer["error"]["message"]
        except (ValueError, LookupError, TypeError):
            code, message = "not_a_gateway", f"The answer ({status}) is no gateway's. Check `url`."
        raise GatewayError(status, code, message)

    def _send(self, method: str, path: str, content: bytes | None) -> tuple[int, bytes]:
        """Real values travel here, so no redirect is followed and no proxy is used."""
        parts = urlsplit(self._gateway)
        connection = (
            HTTPSConnection(parts.netloc, timeout=self.timeout, context=self.ssl_context)
            if parts.scheme == "https"
            else HTTPConnection(parts.netloc, timeout=self.timeout)
        )
        headers = {"Content-Type": "application/json"}
        if self.api_key:
            headers["Authorization"] = f"Bearer {self.api_key}"
        try:
            connection.request(method, parts.path + path, content, headers)
            response = connection.getresponse()
            return response.status, response.read()
        except (OSError, HTTPException) as error:
            message = f"The gateway at {parts.netloc} did not answer ({type(error).__name__})."
            raise GatewayError(0, "unreachable", message) from error
        finally:
            connection.close()


class Session(_Address):
    """One conversation or one run of a workflow."""

    def sensitive(self, value: str | int | float, cls: str) -> str:
        """Keep a value from the model anywhere in this session, and give its stand-in."""
        stand_in: str = self._call("POST", "/values", {"class": cls, "value": value})["stand_in"]
        return stand_in

    def protect(self, data: Any) -> Any:
        """A text or any JSON as the model would see it, with this session's tokens."""
        return self._call("POST", "/protect", {"data": data})["data"]

    def put_state(self, state: Mapping[str, Any], node: str | None = None) -> dict[str, Any]:
        """Replace a node's output, or with no node the input, and give its visible view."""
        view: dict[str, Any] = self._call("PUT", "/state", dict(state), node)
        return view

    def state(self, node: str | None = None) -> dict[str, Any]:
        """The visible view of each namespace that the node may read."""
        views: dict[str, Any] = self._call("GET", "/state", node=node)
        return views

    def reveal(self, text: str) -> str:
        """The text with the tokens of this key's `can_reveal` classes restored."""
        revealed: str = self._call("POST", "/reveal", {"text": text})["text"]
        return revealed

    def erase(self) -> None:
        self._call("DELETE", "")


class AsyncSession(_Address):
    """`Session` for asyncio. Each call runs in a thread."""

    async def sensitive(self, value: str | int | float, cls: str) -> str:
        return await asyncio.to_thread(self._blocking.sensitive, value, cls)

    async def protect(self, data: Any) -> Any:
        return await asyncio.to_thread(self._blocking.protect, data)

    async def put_state(self, state: Mapping[str, Any], node: str | None = None) -> dict[str, Any]:
        return await asyncio.to_thread(self._blocking.put_state, state, node)

    async def state(self, node: str | None = None) -> dict[str, Any]:
        return await asyncio.to_thread(self._blocking.state, node)

    async def reveal(self, text: str) -> str:
        return await asyncio.to_thread(self._blocking.reveal, text)

    async def erase(self) -> None:
        await asyncio.to_thread(self._blocking.erase)

    @property
    def _blocking(self) -> Session:
        return Session(**vars(self))
