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
@options.flag(
    "--policy", metavar="FILE|PRESET", help="The policy to add to. Without it: the one last served."
)
@click.option("--client", metavar="NAME", help="Print this client's own policy, from its traffic.")
def suggest(data_dir: Path, policy: str | None, client: str | None) -> None:
    """Print the policy with all that observed or refused traffic needed.

    It reads the audit log, and applies nothing.
    """
    from gateway.authoring.needs import read_needs
    from gateway.authoring.suggestions import Suggestion
    from gateway.observe.audit import served_policy
    from gateway.policy.load import client_policy, load_policy, presets, read_source

    rules, source = None, policy or served_policy(data_dir)
    try:
        rules = load_policy(source) if source else None
    except SetupError as error:
        if policy or client:
            raise
        click.echo(f"The policy last served is left out. {error}", err=True)
    clients, text = rules.clients if rules else {}, ""
    if client:
        if rules is None or client not in clients:
            raise SetupError(f"The policy has no client `{client}`. Give its file as --policy.")
        own = read_source(path) if (path := clients[client].policy) else None
        rules, text = client_policy(rules, client, own), own.text if own else ""
    elif rules and source:
        is_preset = source in presets() and not Path(source).is_file()
        text = f"extends: {source}\n" if is_preset else read_source(source).text
    apart = [name for name in clients if clients[name].policy]
    if apart and not client:
        click.echo(
            f"For the clients with their own policy, use --client: {', '.join(apart)}.", err=True
        )
    needs = read_needs(data_dir, lambda caller: caller == client if client else caller not in apart)
    click.echo("\n".join(Suggestion(needs, rules, text, is_clients=bool(client)).lines()).encode())
