"""The command: python -m benchmarks.tables"""

import inspect

import click
import psutil
import uvloop

from benchmarks.compare import open_bench
from benchmarks.processes import BenchmarkError
from benchmarks.tables.awkward import awkward
from benchmarks.tables.holdback import holdback
from benchmarks.tables.inputs import inputs, sizes
from benchmarks.tables.protocols import protocols
from benchmarks.tables.scenarios import scenarios, turns

TABLES = {
    table.__name__: table
    for table in (protocols, inputs, sizes, awkward, scenarios, turns, holdback)
}


@click.command(context_settings={"show_default": True})
@click.argument("tables", type=click.Choice(list(TABLES)), nargs=-1)
@click.option("--rounds", type=click.IntRange(1, 50), default=3, help="After one of warm-up.")
@click.option("--scale", type=click.FloatRange(0.001, 20), default=1.0, help="Size of a round.")
def main(tables: tuple[str, ...], rounds: int, scale: float) -> None:
    """Prints the tables that are named, or all, from the CPU time of a gateway on loopback.

    Fails if the gateway gave a wrong reply or let the provider see a planted value.
    """
    for name in tables or TABLES:
        try:
            uvloop.run(_print(name, rounds, scale))
        except FileNotFoundError as error:
            raise click.ClickException(f"{name} needs {error.filename}.") from None
        except (BenchmarkError, psutil.NoSuchProcess) as error:
            raise click.ClickException(f"{name}: {error}") from None


async def _print(name: str, rounds: int, scale: float) -> None:
    click.echo(f"\n{inspect.getdoc(TABLES[name])}\n")
    async with open_bench(rounds, scale) as bench:
        async for line in TABLES[name](bench):
            click.echo(line)
    if bench.faults:
        raise BenchmarkError("\n".join(["these figures are void.", *sorted(bench.faults)[:20]]))


if __name__ == "__main__":
    main()
