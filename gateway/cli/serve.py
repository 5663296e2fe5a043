"""`gateway serve`."""

import os
from typing import Any

import click

from gateway.cli import options


@click.command()
@options.policy
@options.upstream
@click.option(
    "--host", envvar="GATEWAY_HOST", show_envvar=True, default="127.0.0.1", show_default=True
)
@click.option(
    "--port",
    envvar="GATEWAY_PORT",
    show_envvar=True,
    type=click.IntRange(0, 65535),
    default=8787,
    show_default=True,
)
@options.data_dir
def serve(**flags: Any) -> None:
    """Run the gateway."""
    import uvloop

    from gateway.server import run
    from gateway.server.settings import Settings

    def announce(started: run.Running) -> None:
        click.echo(
            f'Listening on {started.url}. Use OpenAI(base_url="{started.url}/v1").', err=True
        )

    uvloop.run(run.serve(Settings(master_key=os.environ.get("GATEWAY_KEY"), **flags), announce))
