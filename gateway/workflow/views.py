"""Data on its way to someone other than the provider: an app, a UI or an approver."""

from msgspec.structs import replace

from gateway.core.cache import PartCache
from gateway.core.context import Scope
from gateway.core.hits import Hit
from gateway.core.protect import Layout, protect
from gateway.core.shapes import DATA
from gateway.core.tally import Tally
from gateway.finding.scanner import Reading
from gateway.inbound.channel import Channel
from gateway.text.exact_json import Json

_ITEMS = Layout("data", {"items": DATA}, history="items")


def visible(scope: Scope, cache: PartCache, items: list[Json]) -> list[Json]:
    """Each item as a model would see it in a request. The session must then be committed."""
    shown: list[Json] = protect(scope, cache, _ITEMS, {"items": items})[0]["items"]
    return shown


def uncounted(scope: Scope) -> Scope:
    """For a view that leaves no mark on the exchange's counts, or on how its reply is judged."""
    return replace(scope, tally=Tally(), lossy_stand_ins=set())


def revealed(scope: Scope, text: str, classes: tuple[str, ...]) -> str:
    """With these classes' tokens restored as in a reply: escaped in JSON, and never in a link."""
    reader = _Reader(scope.policy, scope.scanner, scope.session, scope.tally)
    reader.classes = frozenset(classes)
    return Channel(reader, reveal=True).close(text)


class _Reader(Scope):
    """The text is the client's own, so there is nothing in it to keep from the client."""

    classes: frozenset[str] = frozenset()

    @property
    def reveals(self) -> frozenset[str]:
        return self.classes

    def hits(self, reading: Reading) -> list[Hit]:
        return []
