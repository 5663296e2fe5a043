"""Output that several commands share. Results go to standard output, and progress to error."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from gateway.authoring.marks import Marks
from gateway.authoring.quoting import printable
from gateway.policy.model import Policy

_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")
_LONG_WORK_CHARACTERS = 500_000


@contextmanager
def progress(title: str, characters: int) -> Iterator[Callable[[list[Any]], Iterable[Any]]]:
    """Gives a function to loop over steps with. Within a lone step, the bar only pulses."""
    if characters < _LONG_WORK_CHARACTERS or not sys.stderr.isatty():
        yield iter
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = (title, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda steps: bar.track(steps, task_id=task) if len(steps) > 1 else steps


def print_json(value: object) -> None:
    click.echo(printable(json.dumps(value, ensure_ascii=False, indent=2)))


def print_marked(text: str, policy: Policy) -> None:
    text = printable(text)
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        colours: dict[str, str] = {}
        pieces = []
        for piece, cls in Marks(policy).pieces(text):
            if cls:
                colours.setdefault(cls, _COLOURS[len(colours) % len(_COLOURS)])
            pieces.append(click.style(piece, fg=colours[cls], bold=True) if cls else piece)
        text = "".join(pieces)
    click.echo(text, nl=not text.endswith("\n"))
