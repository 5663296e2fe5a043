"""Options that several commands share."""

from pathlib import Path

import click

policy = click.option(
    "--policy",
    envvar="GATEWAY_POLICY",
    show_envvar=True,
    metavar="FILE|PRESET",
    help="Without one: the built-in classes, and no bindings.",
)
upstream = click.option(
    "--upstream",
    envvar="GATEWAY_UPSTREAM",
    show_envvar=True,
    metavar="URL",
    help="The provider, in place of the policy's `upstream`.",
)
data_dir = click.option(
    "--data-dir",
    envvar="GATEWAY_DATA_DIR",
    show_envvar=True,
    type=click.Path(file_okay=False, path_type=Path),
    default=lambda: click.get_app_dir("llm-egress-gateway"),
    show_default="~/.config/llm-egress-gateway",
    help="Holds the vault, the audit log and, without GATEWAY_KEY, the master key.",
)
