"""`gateway init` and `gateway suggest`. Both print YAML, and neither changes a file."""

from pathlib import Path
from typing import BinaryIO

import click

from gateway.cli import options
from gateway.errors import SetupError


@click.command()
@click.option(
    "--from",
    "first",
    type=click.File("rb"),
    multiple=True,
    metavar="SAMPLE...",
    help="Records or requests: JSON, JSON Lines, CSV or text. - is standard input.",
)
@click.argument("more", type=click.File("rb"), nargs=-1, metavar="")
def init(first: tuple[BinaryIO, ...], more: tuple[BinaryIO, ...]) -> None:
    """Print a starter policy, or a draft from your samples.

    Save it with `gateway init > policy.yaml`. A draft names fields, and never quotes a value.
    """
    if not first and not more:
        from importlib.resources import files

        click.echo(files("gateway.authoring").joinpath("starter.yaml").read_text(), nl=False)
        return
    from gateway.authoring.draft import Draft
    from gateway.authoring.files import read_text
    from gateway.authoring.samples import Samples
    from gateway.cli import terminal
    from gateway.engine.rules import Guard
    from gateway.policy.load import load_policy

    guard = Guard(load_policy(None))
    samples = Samples(guard.scanner)
    for file in (*first, *more):
        text = read_text(file, guard.policy.limits.body_bytes)
        try:
            with terminal.progress("Reading", len(text)):
                samples.add(text)
        except SetupError as error:
            raise SetupError(f"{getattr(file, 'name', '<stdin>')}: {error}") from None
    click.echo("\n".join(Draft(guard, samples).lines()).encode())


@click.command()
@options.data_dir
@options.flag("--policy", metavar="FILE|PRESET", help="Leave out what this policy allows by now.")
def suggest(data_dir: Path, policy: str | None) -> None:
    """Print the bindings that refused calls would have needed.

    It reads the audit log, and applies nothing.
    """
    from gateway.authoring.suggestions import read_refusals, suggestions
    from gateway.policy.load import load_policy

    rules = load_policy(policy) if policy else None
    click.echo("\n".join(suggestions(read_refusals(data_dir), rules)).encode())
