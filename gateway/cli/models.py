"""`gateway prepare-model`."""

from pathlib import Path

import click


@click.command("prepare-model")
@click.argument("source", metavar="NAME|FOLDER")
@click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to put it. By default in your cache, where a policy finds it by its name.",
)
def prepare_model(source: str, folder: Path | None) -> None:
    """Make a Hugging Face token-classification model ready for `ner`."""
    from gateway.authoring.quoting import printable, yaml_text
    from gateway.finding.models import prepared_folder
    from gateway.finding.models.prepare import prepare

    target = folder or prepared_folder(source)
    model = prepare(source, target)
    name = source if folder is None and not Path(source).is_dir() else str(target.absolute())
    click.echo(f"Ready in {target}.")
    click.echo(printable(f"Labels: {', '.join(sorted(model.labels))}"))
    click.echo(f"Scripts: {', '.join(sorted(model.scripts))}")
    click.echo(f"Add to your policy:\n\nner: {{model: {yaml_text(name)}}}")
