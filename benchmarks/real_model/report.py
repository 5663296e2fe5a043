"""The results as a Markdown table, with a column for each way to the model."""

from collections.abc import Iterator
from statistics import mean

from benchmarks.real_model.tasks import Task
from benchmarks.real_model.trial import Trial

_FAILURES = {"wrong": "Wrong call", "no call": "No call", "refused": "Refused"}


def table(tasks: list[Task], results: dict[str, list[Trial]]) -> str:
    rows = [["", *map(str.capitalize, results)], ["---"] * (len(results) + 1)]
    rows += _outcomes(tasks, list(results.values()))
    rows += _tokens(list(results.values()))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _outcomes(tasks: list[Task], columns: list[list[Trial]]) -> Iterator[list[str]]:
    def count(outcome: str, kind: str | None = None) -> list[int]:
        return [
            sum(
                trial.outcome == outcome and kind in (None, task.kind)
                for task, trial in zip(tasks, column, strict=True)
            )
            for column in columns
        ]

    yield [f"Right, of {len(tasks)}", *(f"{n} ({n / len(tasks):.0%})" for n in count("right"))]
    kinds = [task.kind for task in tasks]
    for kind in dict.fromkeys(kinds):
        yield [f"- {kind}, of {kinds.count(kind)}", *map(str, count("right", kind))]
    for outcome, label in _FAILURES.items():
        yield [label, *map(str, count(outcome))]


def _tokens(columns: list[list[Trial]]) -> Iterator[list[str]]:
    """A refusal has no usage, so its task is left out of every column."""
    usages = [[trial.usage for trial in row] for row in zip(*columns, strict=True)]
    for key, label in (("prompt_tokens", "Tokens in"), ("completion_tokens", "Tokens out")):
        counts = [[usage[key] for usage in row] for row in usages if all(key in u for u in row)]
        if counts:
            first, *others = map(mean, zip(*counts, strict=True))
            extra = (f"{other:.0f} ({other - first:+.0f})" for other in others)
            yield [f"{label}, a task", f"{first:.0f}", *extra]
