"""Commands for the master key."""

import click


@click.command()
def keygen() -> None:
    """Print a new key, for GATEWAY_KEY or for one of the policy's clients."""
    from gateway.vault.keys import new_key

    click.echo(new_key())
