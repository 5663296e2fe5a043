"""`gateway demo`."""

import sys

import click


@click.command()
def demo() -> None:
    """Watch a refund agent work through the gateway.

    It needs no key and no network, and exits with 1 if a value leaks.
    """
    import asyncio

    from gateway.demo.display import show
    from gateway.demo.story import play
    from gateway.policy.load import load_policy, presets

    outcome = asyncio.run(play(load_policy(str(presets()["refund"]))))
    show(outcome)
    if not all(kept for kept, _ in outcome.verdicts):
        sys.exit(1)
    click.echo("\nNext: `gateway init > policy.yaml`, then `gateway serve --policy policy.yaml`.")
