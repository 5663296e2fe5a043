"""A policy with all that is built from it. A request keeps the one that it started with."""

from collections.abc import Callable, Iterable

from gateway.core import shapes
from gateway.core.cache import PartCache
from gateway.core.context import Context
from gateway.core.interfaces import Session
from gateway.core.last_check import LastCheck
from gateway.core.parts import PartReader
from gateway.core.tally import Tally
from gateway.core.tree import Leaf
from gateway.finding.scanner import Scanner
from gateway.outbound import attachments, calls, links, results, roles, tool_schemas
from gateway.policy.model import Policy
from gateway.vault import session as stored
from gateway.workflow.state import State


def _read_unscannable(reader: PartReader, leaf: Leaf) -> None:
    assert isinstance(leaf.role, roles.Unscannable)
    reader.part.obstacles.append(leaf.role.reason)


_READERS: dict[type, Callable[[PartReader, Leaf], None]] = {
    shapes.Text: calls.read_said,
    shapes.Arguments: calls.read_arguments,
    roles.Signed: calls.read_signed,
    roles.Result: results.read_result,
    roles.Schema: tool_schemas.read_schema,
    roles.Attachment: attachments.read_attachment,
    links.Link: links.read_link,
    roles.Unscannable: _read_unscannable,
}


class Guard:
    def __init__(
        self, policy: Policy, own_secrets: Iterable[str] = (), cache_bytes: int = 96 << 20
    ) -> None:
        self.policy = policy
        self.scanner = Scanner(policy, own_secrets)
        self.cache = PartCache(cache_bytes)
        self.last_check = LastCheck(self.scanner.registered_values)

    def context(
        self, session: Session, tally: Tally, node: str | None = None, mcp_server: str | None = None
    ) -> Context:
        policy, scanner = self.policy, self.scanner
        if isinstance(session, stored.Session):
            session.shares_tokens = policy.shared_index
        state = State(policy, scanner, session, node)
        return Context(
            policy, scanner, self.cache, _READERS, session, state, tally, node, mcp_server
        )
