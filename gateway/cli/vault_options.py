"""The options that say where the vault is and what opens it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from gateway.cli import options

if TYPE_CHECKING:
    from gateway.server.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)


def flag(name: str, **details: Any) -> Callable[[F], F]:
    """An option with the GATEWAY_* variable that goes with its name."""
    variable = "GATEWAY_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, envvar=variable, show_envvar=True, show_default=True, **details)


def locating_the_vault(command: F) -> F:
    for option in (
        flag("--next-key-file", type=FILE, help="The key to rotate to; or set GATEWAY_NEXT_KEY."),
        flag("--key-file", type=FILE, help="Holds the master key; or set GATEWAY_KEY."),
        flag("--vault", metavar="URL", help="redis:// or rediss://, in place of the embedded one."),
        options.data_dir,
    ):
        command = option(command)
    return command


def settings_from(flags: dict[str, Any]) -> "Settings":
    """Keys are never flags, since any user of a machine can read a command line."""
    from gateway.server.settings import Settings

    return Settings(
        master_key=os.environ.get("GATEWAY_KEY", "").strip() or None,
        next_key=os.environ.get("GATEWAY_NEXT_KEY", "").strip() or None,
        **flags,
    )
