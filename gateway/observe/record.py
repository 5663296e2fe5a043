"""What is known of one request when it ends. Every observer is given this and nothing else."""

import re
import time
from random import getrandbits

from msgspec import Struct, field

from gateway.core.tally import Tally
from gateway.engine.observing import Observation
from gateway.errors import Refusal
from gateway.outbound.attachments import without_file_name

REQUEST_ID_HEADER = "X-Gateway-Request-Id"

_TRACEPARENT = re.compile(
    r"(?!ff|00.{54})[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?:-.*)?"
)


def new_request_id() -> str:
    """It names a request and grants nothing, so it need not be unguessable."""
    return f"gw_{getrandbits(64):016x}"


class Record(Struct):
    traceparent: str = ""
    """The caller's header, unchecked. Only `trace_id` may be written anywhere."""
    request_id: str = field(default_factory=new_request_id)
    protocol: str = "unknown"
    started: float = field(default_factory=time.time)
    status: int = 499
    """What the client got, or for a stream what it ended in. It stays 499 if the client left."""
    code: str = ""
    """Of the gateway's own refusal."""
    message: str = ""
    """What that refusal told the client, but for a file's name."""
    model: str = ""
    upstream: str = ""
    """The host that the gateway turned to."""
    upstream_status: int = 0
    """Of the upstream's last answer. It stays 0 if none came."""
    caller: str = ""
    """A client's name, or the start of a keyed hash."""
    client: str = ""
    session: str = ""
    """The start of a keyed hash: an id that an app chose could be an email address."""
    node: str = ""
    streamed: bool = False
    overhead: float = 0
    """Seconds spent on protecting, storing and scanning."""
    tally: Tally = field(default_factory=Tally)
    observation: Observation | None = None
    """Set where anything is observed and not enforced."""
    sent: bytes = b""
    """The protected body. The audit log and metrics leave it out."""

    @property
    def trace_id(self) -> str | None:
        valid = self.traceparent and _TRACEPARENT.fullmatch(self.traceparent)
        return valid[1] if valid else None

    def refused(self, refusal: Refusal) -> Refusal:
        """Note a refusal, and give it as the client is to have it."""
        self.code, self.message = refusal.code, without_file_name(refusal.message)
        message = f"{refusal.message} (Request id: {self.request_id})"
        return Refusal(refusal.code, message, refusal.status)
