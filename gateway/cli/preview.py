"""`gateway preview`."""

from typing import BinaryIO

import click

from gateway.cli import options

_KINDS = "text chat responses messages gemini embeddings completions moderations".split()


@click.command()
@options.policy
@click.option(
    "--as",
    "kind",
    type=click.Choice(_KINDS),
    help="How to read FILE. Without it, its shape decides.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result and the counts as JSON.")
@click.argument("file", type=click.File("rb"), default="-")
def preview(policy: str | None, kind: str | None, as_json: bool, file: BinaryIO) -> None:
    """Print what the model would see of a request or any text.

    FILE is a request's body, JSON, JSON Lines or text. Without it, standard input is read.
    Nothing is stored or sent.
    """
    from gateway.authoring import preview as previewing
    from gateway.authoring.files import read_text
    from gateway.cli import terminal
    from gateway.engine.rules import Guard
    from gateway.errors import Refusal
    from gateway.policy.load import load_policy

    rules = load_policy(policy)
    if file.isatty():
        click.echo("Type or paste the text, then press Ctrl-D.", err=True)
    text = read_text(file, rules.limits.body_bytes)
    try:
        with terminal.progress("Reading", len(text)) as track:
            result = previewing.preview(Guard(rules), text, kind, track)
    except Refusal as refusal:
        if as_json:
            terminal.print_json({"error": {"code": refusal.code, "message": refusal.message}})
        message = f"The gateway would refuse this ({refusal.code}). {refusal.message}"
        raise click.ClickException(message) from None
    if as_json:
        terminal.print_json({"read_as": result.kind, "text": result.shown, **result.counts()})
    else:
        terminal.print_marked(result.shown, rules)
        click.secho(result.summary(), err=True, dim=True)
