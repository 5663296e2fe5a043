"""`gateway serve` and `gateway run`."""

import gc
import logging
import secrets
import sys
from typing import Any

import click

from gateway.cli import options
from gateway.cli.options import FILE, flag, locating_the_vault, settings_from

_READY = """\
Listening on {url}. Change one line in your app:
  OpenAI(base_url="{url}/v1")
  Anthropic(base_url="{url}")
  genai.Client(http_options={{"base_url": "{url}"}})"""


@click.command()
@options.policy
@options.upstream
@flag("--host", default="127.0.0.1", help="The address to listen on.")
@flag("--port", type=click.IntRange(0, 65535), default=8787, help="0 takes any free port.")
@locating_the_vault
@flag("--workers", type=click.IntRange(1, 256), default=1, help="Processes; one for each core.")
@flag("--tls-cert", type=FILE, help="Serve HTTPS with this PEM certificate chain.")
@flag("--tls-key", type=FILE, help="The certificate's PEM key, if it is a separate file.")
@flag(
    "--audit",
    type=click.Choice(["file", "stdout"], case_sensitive=False),
    default="file",
    help="Where audit lines go.",
)
@flag("--audit-file-mb", type=click.IntRange(1), default=100, help="Rotate the audit log at this.")
@flag(
    "--session-memory-mb",
    type=click.IntRange(1),
    default=256,
    help="Roughly what each worker keeps of sessions in memory.",
)
@flag("--inspect", is_flag=True, help="Serve the inspector, which shows what the model saw.")
def serve(inspect: bool, **flags: Any) -> None:
    """Run the gateway. SIGHUP reloads the policy, and SIGTERM lets requests finish."""
    gc.disable()  # until all is loaded, since none of that is garbage
    click.get_current_context().call_on_close(gc.enable)
    from gateway.server import workers

    inspector_key = secrets.token_urlsafe(24) if inspect else None

    def announce(url: str) -> None:
        click.echo(_READY.format(url=url), err=True)
        if inspector_key:
            click.echo(f"Inspector: {url}/gateway/inspector#{inspector_key}", err=True)

    _log_to_stderr()
    workers.serve(settings_from(flags | {"inspector_key": inspector_key}), announce)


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


def _log_to_stderr() -> None:
    """Only our own messages: a library's may quote what it was reading."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    handler.addFilter(logging.Filter("gateway"))
    logging.getLogger().addHandler(handler)
    logging.getLogger("gateway").setLevel(logging.INFO)
