"""What is known of one request when it ends. Every observer is given this and nothing else."""

import time

from msgspec import Struct, field

from gateway.core.tally import Tally
from gateway.engine.observing import Observation


class Record(Struct):
    protocol: str = "unknown"
    started: float = field(default_factory=time.time)
    status: int = 499
    """What the client got, or for a stream what it ended in. It stays 499 if the client left."""
    code: str = ""
    """Of the gateway's own refusal."""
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
