"""`gateway run`."""

import sys
from typing import Any

import click

from gateway.cli import options
from gateway.cli.vault_options import locating_the_vault, settings_from


@click.command(context_settings={"allow_interspersed_args": False})
@options.policy
@options.upstream
@locating_the_vault
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command: tuple[str, ...], **flags: Any) -> None:
    """Run COMMAND behind a gateway of its own, and say what was protected.

    For example: gateway run --policy coding -- claude
    """
    from gateway.cli.wrapper import run_behind_gateway

    sys.exit(run_behind_gateway(settings_from(flags | {"port": 0}), command))
