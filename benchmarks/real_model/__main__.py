"""The command: python -m benchmarks.real_model"""

import asyncio
import json
import os
import tempfile
from pathlib import Path
from typing import TextIO

import aiohttp
import click

from benchmarks.processes import BenchmarkError
from benchmarks.real_model import report, tasks
from benchmarks.real_model.tasks import Json, Task
from benchmarks.real_model.trial import Trial, gateway_before, put

ALONE, THROUGH = "alone", "gateway"
_SECONDS_A_TASK = 900


def _json_object(context: click.Context, option: click.Parameter, text: str) -> Json:
    try:
        return {**json.loads(text)}
    except (ValueError, TypeError):
        raise click.BadParameter("it must be a JSON object.") from None


@click.command(context_settings={"show_default": True})
@click.option(
    "--url", required=True, help="The model's base URL, such as http://localhost:8080/v1."
)
@click.option("--model", required=True, help="The model's name, as its server knows it.")
@click.option("--tasks", "set_name", type=click.Choice(tasks.SETS), default=tasks.SETS[0])
@click.option("--only", type=click.Choice([ALONE, THROUGH]), help="Default: both.")
@click.option(
    "--policy",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    default=tasks.POLICY,
    show_default="benchmarks/real_model/policy.yaml",
)
@click.option(
    "--options",
    default='{"temperature": 0, "max_tokens": 120}',
    callback=_json_object,
    help="Further keys of each request.",
)
@click.option(
    "--answers",
    type=click.File("w", encoding="utf-8", lazy=False),
    help="A file for each answer, as JSON Lines.",
)
def main(
    url: str,
    model: str,
    set_name: str,
    only: str | None,
    policy: Path,
    options: Json,
    answers: TextIO | None,
) -> None:
    """Puts tool-calling tasks to a model, alone and through a gateway started from this checkout.

    The server must speak Chat Completions. If it needs a key, set MODEL_API_KEY.
    """
    chosen, options = tasks.load(set_name), options | {"model": model}

    async def measure(way: str, base_url: str) -> list[Trial]:
        trials = []
        async with _client() as http:
            for number, task in enumerate(chosen, 1):
                trials.append(await put(task, http, base_url, options))
                click.echo(f"{way} {number}/{len(chosen)}: {trials[-1].outcome}", err=True)
                if answers:
                    print(_line(way, task, trials[-1]), file=answers, flush=True)
        return trials

    async def measure_all(base_url: str) -> dict[str, list[Trial]]:
        results = {} if only == THROUGH else {ALONE: await measure(ALONE, base_url)}
        if only != ALONE:
            with tempfile.TemporaryDirectory() as folder:
                async with gateway_before(base_url, policy, Path(folder)) as gateway_url:
                    results[THROUGH] = await measure(THROUGH, gateway_url)
        return results

    try:
        click.echo(report.table(chosen, asyncio.run(measure_all(url.rstrip("/")))))
    except BenchmarkError as error:
        raise click.ClickException(str(error)) from None


def _client() -> aiohttp.ClientSession:
    key = os.environ.get("MODEL_API_KEY")
    return aiohttp.ClientSession(
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=aiohttp.ClientTimeout(total=_SECONDS_A_TASK),
        connector=aiohttp.TCPConnector(force_close=True),  # servers drop idle connections
    )


def _line(way: str, task: Task, trial: Trial) -> str:
    return json.dumps({"way": way, "task": task.messages[0]["content"], **vars(trial)})


if __name__ == "__main__":
    main()
