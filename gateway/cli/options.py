"""Options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from gateway.server.settings import Settings

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

FILE = click.Path(dir_okay=False, path_type=Path)


def flag(name: str, show_default: bool | str = True, **details: Any) -> Decorator:
    """An option with the GATEWAY_* variable that goes with its name."""
    variable = "GATEWAY_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(
        name, envvar=variable, show_envvar=True, show_default=show_default, **details
    )


policy = flag(
    "--policy", metavar="FILE|PRESET", help="Without one: the built-in classes, and no bindings."
)
upstream = flag(
    "--upstream", metavar="URL", help="The provider, in place of the policy's `upstream`."
)
data_dir = flag(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=lambda: click.get_app_dir("llm-egress-gateway"),
    show_default="~/.config/llm-egress-gateway",
    help="Holds the vault, the audit log and, without GATEWAY_KEY, the master key.",
)


def locating_the_vault(command: Command) -> Command:
    for option in (
        flag("--next-key-file", type=FILE, help="The key to rotate to; or set GATEWAY_NEXT_KEY."),
        flag("--key-file", type=FILE, help="Holds the master key; or set GATEWAY_KEY."),
        flag("--vault", metavar="URL", help="redis:// or rediss://, in place of the embedded one."),
        data_dir,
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
