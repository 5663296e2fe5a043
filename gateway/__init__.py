"""An LLM egress gateway: the model works with references, bound tools get the values."""

from importlib import import_module
from typing import TYPE_CHECKING

from gateway.errors import Refusal, SetupError

if TYPE_CHECKING:
    from gateway.library import CallRefused, Gateway, Session

__all__ = ["CallRefused", "Gateway", "Refusal", "Session", "SetupError"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The library loads on first use, so that `gateway --help` and the client stay quick."""
        if name not in __all__:
            raise AttributeError(f"module 'gateway' has no attribute '{name}'")
        return getattr(import_module("gateway.library"), name)
