"""The demo on a terminal: each scene in two columns, then the verdicts."""

import json
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gateway.core.stand_ins import TOKEN
from gateway.demo.story import VALUES, Outcome, Scene
from gateway.text.exact_json import Json

_WIDEST = 120
_REAL, _STAND_IN = "bold yellow", "bold cyan"
_LOSSY_STAND_IN = r"\[[a-z ]+\]|\w+\*{3,}\w+"


def show(outcome: Outcome) -> None:
    console = Console(highlight=False)
    console.width = min(console.width, _WIDEST)
    console.print("A refund agent, a real gateway and a scripted model", style="bold")
    legend = ("real values", _REAL), " and ", ("stand-ins", _STAND_IN)
    console.print(Text.assemble("Policy: refund. No key, no network. Marked: ", *legend, "."))
    for number, scene in enumerate(outcome.scenes, start=1):
        console.print(Text(f"\n{number}. {scene.title}", "bold"))
        console.print(_table(scene, console.width))
    console.print()
    for kept, claim in outcome.verdicts:
        mark = ("  ok  ", "bold green") if kept else ("FAILED", "bold red")
        console.print(Text.assemble(mark, " ", claim))


def _table(scene: Scene, width: int) -> Table:
    table = Table(box=box.ROUNDED, border_style="dim")
    column = (width - 7) // 2
    sides = []
    for heading, content in (scene.left, scene.right):
        table.add_column(heading, width=column, overflow="fold")
        sides.append(list(_fields(content)) if isinstance(content, dict) else [("", content)])
    # A value moves under its key on both sides at once, so that the two stay level.
    for pair in zip(*sides, strict=False) if len(sides[0]) == len(sides[1]) else ():
        stacked = any(len(key) + 2 + len(value) > column for key, value in pair)
        table.add_row(*(_cell(key, value, stacked=stacked) for key, value in pair))
    if not table.rows:
        table.add_row(*(Text("\n").join(_cell(*field) for field in side) for side in sides))
    return table


def _fields(record: dict[str, Json], parent: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{parent}{key}.")
        else:
            yield parent + key, value if isinstance(value, str) else json.dumps(value)


def _cell(key: str, value: str, *, stacked: bool = False) -> Text:
    text = Text(value)
    text.highlight_words(VALUES.values(), _REAL)
    text.highlight_regex(f"{TOKEN.pattern}|{_LOSSY_STAND_IN}", _STAND_IN)
    return Text.assemble((f"{key}:", "dim"), "\n " if stacked else " ", text) if key else text
