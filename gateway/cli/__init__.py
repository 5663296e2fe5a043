"""The `gateway` command. Each subcommand imports what it needs when it runs, so help is quick."""

import gc
import os
import sys

import click

from gateway.cli import check, demo, drafting, models, preview, serve, vault
from gateway.errors import SetupError

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""Imports and requests make almost no cycles. At Python's 700, all is walked again and again."""


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="llm-egress-gateway", prog_name="gateway")
def gateway() -> None:
    """Keep sensitive values from the model, and give them only to the tool arguments you bind."""


for command in (
    demo.demo,
    drafting.init,
    preview.preview,
    check.check,
    check.schema,
    drafting.suggest,
    models.prepare_model,
    serve.serve,
    serve.run,
    vault.keygen,
    vault.vault,
):
    gateway.add_command(command)


def main() -> None:
    if sys.stdout is None:
        sys.exit("Error: Standard output is closed. To discard it, send it to /dev/null.")
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        gateway()
    except SetupError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        # Python would try the unwritten output again as it exits, and report that too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {place}{error.strerror or type(error).__name__}.")
    finally:
        gc.freeze()  # or Python would search all that is loaded for garbage as it exits
