"""`auth:` on an upstream. Each cloud's own library finds, renews and applies the credential."""

import asyncio
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from datetime import UTC
from importlib.util import find_spec
from typing import Any, TypeVar

from yarl import URL

from gateway.core.stand_ins import HIDDEN
from gateway.errors import Refusal, SetupError
from gateway.policy.model import Upstream
from gateway.server.renewed import Renewed, Unavailable

T = TypeVar("T")
Headers = list[tuple[str, str]]

_MARGIN_SECONDS = 30
"""A credential is not sent in its last seconds."""
_SIGNED_ON_LOOP = 1 << 20
_AWS_SECONDS = 300
_AWS_REGION = re.compile(r"(?<=\.)[a-z]{2,4}(?:-[a-z]+)+-\d+(?=\.)")
_AWS_SERVICES = ("bedrock-mantle", "aws-external-anthropic")
_AZURE_SCOPES = {
    ".services.ai.azure.com": "https://ai.azure.com/.default",
    ".azure.us": "https://cognitiveservices.azure.us/.default",
    ".azure.cn": "https://cognitiveservices.azure.cn/.default",
    "": "https://cognitiveservices.azure.com/.default",
}


class _Cloud:
    """Its `fetch` may block, and also says for how many seconds the credential is good."""

    library: str
    title: str

    def __init__(self, host: str) -> None:
        self.host = host
        self.source: Any = None
        self.tokens: deque[str] = deque(maxlen=2)

    def note(self, token: str | None) -> None:
        if token and token not in self.tokens:
            self.tokens.append(token)

    def fetch(self) -> tuple[Any, float]:
        raise NotImplementedError

    def headers(
        self, credential: Any, method: str, url: URL, sent: Headers, body: bytes
    ) -> Headers:
        return list(credential.items())


class _Aws(_Cloud):
    library, title = "botocore", "AWS"

    def fetch(self) -> tuple[Any, float]:
        from botocore.credentials import RefreshableCredentials
        from botocore.session import Session

        # Keys from a file are read only once, so for those each renewal starts afresh.
        if not isinstance(self.source, RefreshableCredentials):
            session = Session()
            in_host = _AWS_REGION.search(self.host)
            self.region = in_host[0] if in_host else _aws_region(session)
            self.source = session.get_credentials()
        if self.source is None:
            raise Unavailable("none is set up")
        frozen = self.source.get_frozen_credentials()
        self.note(frozen.token)
        renews = isinstance(self.source, RefreshableCredentials)
        is_ending = renews and self.source.refresh_needed(_AWS_SECONDS + _MARGIN_SECONDS)
        return frozen, _MARGIN_SECONDS if is_ending else _AWS_SECONDS

    def headers(
        self, credential: Any, method: str, url: URL, sent: Headers, body: bytes
    ) -> Headers:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        request = AWSRequest(method, str(url), data=body)
        for name, value in sent:  # a proxy on the way may change the others
            if name.lower().startswith(("content-type", "x-amz")):
                request.headers[name] = value
        given = len(request.headers)
        service = next((name for name in _AWS_SERVICES if name in self.host), "bedrock")
        SigV4Auth(credential, service, self.region).add_auth(request)
        return list(request.headers.items())[given:]


class _Azure(_Cloud):
    library, title = "azure.identity", "Azure"

    def fetch(self) -> tuple[Any, float]:
        from azure.identity import DefaultAzureCredential

        self.source = self.source or DefaultAzureCredential()
        scope = next(scope for end, scope in _AZURE_SCOPES.items() if self.host.endswith(end))
        token = self.source.get_token(scope)
        self.note(token.token)
        return {"authorization": f"Bearer {token.token}"}, _seconds_until(token.expires_on)


class _Google(_Cloud):
    library, title = "google.auth", "Google"

    def fetch(self) -> tuple[Any, float]:
        import google.auth
        from google.auth.transport.requests import Request

        # Looked up again with each token, so that a key file that was replaced is followed.
        if not (self.source and self.source.valid):
            source: Any = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])[0]
            source.refresh(Request())
            self.source = source
        self.note(self.source.token)
        headers: dict[str, str] = {}
        self.source.apply(headers)
        expiry = self.source.expiry
        return headers, _seconds_until(expiry.replace(tzinfo=UTC).timestamp()) if expiry else 3600


_CLOUDS: dict[str, type[_Cloud]] = {"aws": _Aws, "azure": _Azure, "google": _Google}


class CloudCredentials:
    def __init__(self) -> None:
        self._held: dict[tuple[str, str], tuple[_Cloud, Renewed[Any]]] = {}

    async def headers_for(
        self, auth: str, method: str, url: URL, headers: Headers, body: bytes
    ) -> Headers:
        """What to add to a request that will not change any more, since AWS signs all of it."""
        if (key := (auth, url.host or "")) not in self._held:
            new = _CLOUDS[auth](key[1])
            name = f"a credential from {new.title}"
            self._held[key] = new, Renewed(name, lambda: _in_thread(new.fetch))
        cloud, renewed = self._held[key]
        try:
            credential = await renewed.get()
        except Unavailable as reason:
            raise Refusal(
                "credential_unavailable",
                f"The gateway cannot get its credential from {cloud.title} ({reason}), so nothing"
                f" was sent. Try again, or check what `{cloud.library}` finds where it runs.",
            ) from None
        if len(body) > _SIGNED_ON_LOOP:
            return await _in_thread(lambda: cloud.headers(credential, method, url, headers, body))
        return cloud.headers(credential, method, url, headers, body)

    def hidden_in(self, error: bytes) -> bytes:
        """An upstream may quote what it was sent, as AWS does when a signature is wrong."""
        for cloud, _ in self._held.values():
            for token in list(cloud.tokens):
                for spelling in (token, token.replace("/", "\\/")):
                    error = error.replace(spelling.encode(), HIDDEN.encode())
        return error

    def close(self) -> None:
        for _, renewed in self._held.values():
            renewed.close()


def check_installed(upstream: Upstream) -> None:
    if upstream.auth:
        library = _CLOUDS[upstream.auth].library
        if not (find_spec(library.partition(".")[0]) and find_spec(library)):
            extra = f"pip install 'llm-egress-gateway[{upstream.auth}]'"
            raise SetupError(f"`auth: {upstream.auth}` needs: {extra}")


def _aws_region(session: Any) -> str:
    region: str | None = os.environ.get("AWS_REGION") or session.get_config_variable("region")
    if not region:
        raise Unavailable("the upstream's host names no region, and AWS_REGION is not set")
    return region


def _seconds_until(expiry: float) -> float:
    return expiry - time.time() - _MARGIN_SECONDS


async def _in_thread(step: Callable[[], T]) -> T:
    """Not a pool's: a library that hangs must hold up neither other work nor the exit."""
    result: Future[T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(step())
            except Exception as error:
                result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)
