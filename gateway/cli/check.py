"""`gateway check` and `gateway schema`."""

import sys
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from gateway.policy.model import Policy


@click.command()
@click.argument("source", metavar="FILE|PRESET", envvar="GATEWAY_POLICY")
@click.option("--strict", is_flag=True, help="Exit with 1 on a warning too.")
def check(source: str, strict: bool) -> None:
    """Show where a policy lets values go, and run its tests.

    Exits with 1 if the policy does not load or one of its tests fails.
    """
    from gateway.authoring.cases import run_case
    from gateway.authoring.quoting import counted, printable
    from gateway.authoring.risks import risks
    from gateway.engine.teams import Teams
    from gateway.policy.load import load_policy

    policy = load_policy(source)
    teams = Teams(policy, [])
    _print_destinations(policy)
    warnings = list(dict.fromkeys(risks(policy)))
    cases = [(teams.default.whole, case) for case in policy.tests]
    for client, rollout in teams.own.items():
        if rollout and policy.clients[client].policy:
            own = rollout.whole.policy
            click.echo(f"Client {printable(client)}:")
            _print_destinations(own)
            warnings += [
                f"{client}: {risk}" for risk in dict.fromkeys(risks(own)) if risk not in warnings
            ]
            cases += [(rollout.whole, case) for case in own.tests[len(policy.tests) :]]
    warnings += teams.observing()
    for warning in warnings:
        _say("warning", "yellow", warning)
    results = [run_case(guard, case) for guard, case in cases]
    for number, (name, failures) in enumerate(results, start=1):
        title = f"test {number}: {name}" if name else f"test {number}"
        _say(*(("FAILED", "red") if failures else ("ok", "green")), title)
        for failure in failures:
            _say("", "red", f"  {failure}")
    failed = sum(bool(result.failures) for result in results)
    tests = f"{counted(len(results), 'test')}, {failed} failed" if results else "no tests"
    click.echo(f"The policy loads: {counted(len(warnings), 'warning')}, {tests}.")
    if failed or (strict and warnings):
        sys.exit(1)


@click.command()
def schema() -> None:
    """Print the policy's JSON Schema, for an editor."""
    import json

    from gateway.policy.schema import policy_schema

    click.echo(json.dumps(policy_schema(), indent=2))


def _print_destinations(policy: "Policy") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from gateway.authoring.destinations import destination_rows
    from gateway.authoring.quoting import printable

    headings = ("Class", "Model sees", "Found by", "Real value goes to")
    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(*columns, box=box.ROUNDED, border_style="dim")
    for name, mode, finders, destinations in destination_rows(policy):
        found, goes = (Text(printable("\n".join(each))) for each in (finders, destinations))
        table.add_row(name, mode, found, goes or Text("nowhere", "dim"))
    Console().print(table)


def _say(label: str, colour: str, text: str) -> None:
    from gateway.authoring.quoting import printable

    click.echo(f"{click.style(label.rjust(7), fg=colour, bold=True)} {printable(text)}")
