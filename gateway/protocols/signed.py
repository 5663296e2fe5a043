"""Reasoning that a provider has signed or encrypted. It is sent whole, or it is left out."""

from gateway.core.shapes import Shape, at
from gateway.outbound.roles import Signed
from gateway.text.exact_json import Json

SEALS = ("signature", "data")


def is_sealed(block: Json, seals: tuple[str, ...] = SEALS) -> bool:
    return any(at(block, seal) for seal in seals)


def signed_if_sealed(shape: Shape, seals: tuple[str, ...] = SEALS) -> Shape:
    """Without a seal, reasoning is text like any other."""
    signed = Signed(shape)
    return lambda block: signed if is_sealed(block, seals) else shape


def without_emptied(given: list[Json], turns: list[Json], key: str) -> list[Json]:
    """A provider rejects an empty turn, as one becomes that held only what was left out."""
    pairs = zip(given, turns, strict=True)
    kept = [new for old, new in pairs if new is old or at(new, key) != [] or not at(old, key)]
    return turns if len(kept) == len(turns) else kept
