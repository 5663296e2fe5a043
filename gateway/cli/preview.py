"""`gateway preview`."""

from pathlib import Path
from typing import BinaryIO

import click

from gateway.cli import options

_KINDS = "text chat responses messages gemini bedrock embeddings completions moderations".split()


@click.command()
@options.policy
@click.option(
    "--as",
    "kind",
    type=click.Choice(_KINDS),
    help="How to read FILE. Without it, its shape decides.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result and the counts as JSON.")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the protected file here.",
)
@click.argument("file", type=click.File("rb"), default="-")
def preview(
    policy: str | None, kind: str | None, as_json: bool, output: Path | None, file: BinaryIO
) -> None:
    """Print what the model would see of a request, a document or any text.

    FILE is a request's body, JSON, JSON Lines, text, an Office file, a PDF or a picture. Without
    it, standard input is read. Nothing is stored or sent.
    """
    from gateway.authoring import preview as previewing
    from gateway.authoring.files import as_text, name_of, read_bytes
    from gateway.cli import terminal
    from gateway.documents.document import kind_of
    from gateway.engine.rules import Guard
    from gateway.errors import Refusal
    from gateway.policy.load import load_policy

    rules = load_policy(policy)
    if file.isatty():
        click.echo("Type or paste the text, then press Ctrl-D.", err=True)
    data, name = read_bytes(file, rules.limits.body_bytes), name_of(file)
    if output and output.exists() and Path(name).exists() and output.samefile(name):
        raise click.UsageError("--output would overwrite FILE. Name another file.")
    try:
        if kind is None and kind_of(data) in ("office", "pdf", "picture"):
            result = previewing.preview_document(Guard(rules), data, name)
        else:
            with terminal.progress("Reading", len(data)) as track:
                result = previewing.preview(Guard(rules), as_text(data, name), kind, track)
    except Refusal as refusal:
        if as_json:
            terminal.print_json({"error": {"code": refusal.code, "message": refusal.message}})
        message = f"The gateway would refuse this ({refusal.code}). {refusal.message}"
        raise click.ClickException(message) from None
    if output:
        try:
            output.write_bytes(result.file or result.shown.encode(errors="replace"))
        except OSError as error:
            raise click.FileError(str(output), error.strerror) from None
    if as_json:
        terminal.print_json({"read_as": result.kind, "text": result.shown, **result.counts()})
    else:
        terminal.print_marked(result.shown, rules)
        click.secho(result.summary(), err=True, dim=True)
