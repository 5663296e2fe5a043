"""The command: python -m benchmarks.run"""

from dataclasses import replace
from math import ceil
from pathlib import Path
from random import Random

import click
import psutil
import uvloop

from benchmarks import report
from benchmarks.exchange import ENCODINGS
from benchmarks.measure import measure
from benchmarks.processes import BenchmarkError
from benchmarks.proxies import GATEWAY, PROXIES, RELAY
from benchmarks.workloads import RECORDINGS, WORKLOADS, Source, Workload


@click.command(context_settings={"show_default": True})
@click.option(
    "--workload",
    "-w",
    "workloads",
    type=click.Choice(list(WORKLOADS)),
    multiple=True,
    help="Repeat for several. Default: all.",
)
@click.option(
    "--proxy",
    "-p",
    "proxies",
    type=click.Choice(list(PROXIES)),
    multiple=True,
    help="Repeat for several. The relay always runs. Default: those installed, but for LiteLLM.",
)
@click.option("--rounds", type=click.IntRange(1, 50), default=3, help="After one of warm-up.")
@click.option("--workers", type=click.IntRange(1, 16), default=1, help="The gateway's workers.")
@click.option("--scale", type=click.FloatRange(0.001, 20), default=1.0, help="Size of a round.")
@click.option("--at-a-time", type=click.IntRange(1, 500), help="Default: the workload's own.")
@click.option(
    "--bodies",
    type=click.Choice(list(ENCODINGS)),
    default="compact",
    help="As the openai SDK writes JSON, or with the spaces and escapes of json.dumps.",
)
@click.option(
    "--peers",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of virtual environments to look for peers in, before PATH.",
)
@click.option(
    "--recordings",
    type=click.Path(dir_okay=False, path_type=Path),
    default=RECORDINGS,
    show_default="../shared/data/agent-conversations.jsonl",
    help="For `agent`: JSON Lines, each with a chat request's `tools` and `messages`.",
)
@click.option("--seed", default=0, help="Picks the made-up text and values.")
def main(
    workloads: tuple[str, ...],
    proxies: tuple[str, ...],
    rounds: int,
    workers: int,
    scale: float,
    at_a_time: int | None,
    bodies: str,
    peers: Path | None,
    recordings: Path,
    seed: int,
) -> None:
    """Measures the gateway beside a bare relay and its peers, on loopback.

    Fails if the gateway gave a wrong reply or let the provider see a planted value.
    """
    programs = _installed(proxies, peers)
    chosen = _chosen(workloads, recordings)
    click.echo(report.heading(f"Rounds: {rounds}. Workers: {workers}. Bodies: {bodies}."))
    notes: list[str] = []
    sound = True
    for name, workload in chosen.items():
        sized = replace(
            workload,
            per_round=ceil(workload.per_round * scale),
            at_a_time=at_a_time or workload.at_a_time,
        )
        source = Source(Random(seed), ENCODINGS[bodies], recordings)
        try:
            results = uvloop.run(measure(sized, source, programs, rounds, workers))
        except (BenchmarkError, psutil.NoSuchProcess) as error:
            raise click.ClickException(f"{name}: {error}") from None
        click.echo("\n".join(report.rows(name, results)))
        notes += report.notes(name, results)
        sound &= report.is_sound(results)
    click.echo("\n".join(["", *notes]))
    if not sound:
        raise click.ClickException("a reply failed or a value leaked, so these figures are void.")


def _installed(asked: tuple[str, ...], peers: Path | None) -> dict[str, str]:
    programs = {}
    usual = [name for name, proxy in PROXIES.items() if not proxy.only_by_name]
    for name in dict.fromkeys([RELAY, *(asked or usual)]):
        if program := PROXIES[name].find(peers):
            programs[name] = program
        elif asked or name == GATEWAY:
            raise click.ClickException(f"{name} is not installed. Put it on PATH or in --peers.")
        else:
            click.echo(f"Leaving out {name}: it is not on PATH or in --peers.", err=True)
    return programs


def _chosen(asked: tuple[str, ...], recordings: Path) -> dict[str, Workload]:
    chosen = {name: WORKLOADS[name] for name in asked or WORKLOADS}
    if "agent" in chosen and not recordings.exists():
        if asked:
            raise click.ClickException(f"agent needs {recordings}. Give --recordings.")
        click.echo(f"Leaving out agent: there is no {recordings}. Give --recordings.", err=True)
        del chosen["agent"]
    return chosen


if __name__ == "__main__":
    main()
