"""`gateway keygen`, and `gateway vault`, whose commands are all safe while gateways run."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gateway.cli.options import FILE, locating_the_vault, settings_from
from gateway.errors import SetupError
from gateway.vault import disk

if TYPE_CHECKING:
    from gateway.server.settings import Settings
    from gateway.vault.admin import Admin


@click.command()
def keygen() -> None:
    """Print a new key, for GATEWAY_KEY or for one of the policy's clients."""
    from gateway.vault.keys import new_key

    click.echo(new_key())


@click.group()
def vault() -> None:
    """Rotate the master key, back up, restore, or erase a value."""


@vault.command("rotate-key")
@locating_the_vault
def rotate_key(**flags: Any) -> None:
    """Move to GATEWAY_NEXT_KEY, or renew the data folder's key. Tokens stay the same."""
    from gateway.vault.master import create_key_file

    settings = settings_from(flags)
    keys = settings.master_keys()
    is_given = bool(settings.next_key or settings.next_key_file)
    if not is_given and (settings.master_key or settings.key_file):
        raise SetupError("Give the new key in GATEWAY_NEXT_KEY or --next-key-file.")

    async def rotate(admin: "Admin") -> str:
        if not is_given:
            create_key_file(keys.pending_file)
        current, upcoming = keys()
        if current == upcoming:
            raise SetupError("The next key is the current one. `gateway keygen` prints a new one.")
        done = f"Sealed {_sessions(await admin.rotate(upcoming))} under the new key."
        if is_given:
            return f"{done} Make it the master key of every gateway."
        # This may be the only copy of the key that opens the backups made so far.
        ended = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        retired = keys.file.with_name(f"{keys.file.name}.until-{ended}")
        os.link(keys.file, retired)
        keys.pending_file.replace(keys.file)
        disk.sync(keys.file.parent)
        return f"{done} It is in {keys.file}.\nEarlier backups need the old key, now in {retired}."

    _run(settings, rotate)


@vault.command()
@click.argument("file", type=FILE)
@locating_the_vault
def backup(file: Path, **flags: Any) -> None:
    """Write an encrypted copy of the vault to a new FILE."""
    if os.path.lexists(file):
        raise SetupError(f"{file} exists already. Choose another name.")
    if not os.access(file.parent, os.W_OK):
        raise SetupError(f"Cannot write {file}: its folder is missing or read-only.")

    async def copy(admin: "Admin") -> str:
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, "backup")
            sessions = await _copy(admin, f"sqlite://{draft}", file.parent)
            draft.rename(file)
        disk.sync(file, file.parent)
        return f"Wrote {_sessions(sessions)} to {file}. Keep the master key apart from it."

    _run(settings_from(flags), copy)


@vault.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@locating_the_vault
def restore(file: Path, **flags: Any) -> None:
    """Add what a backup holds to the vault. Nothing in the vault is lost."""
    settings = settings_from(flags)
    settings.master_keys()()  # a key that is missing is not the backup's fault
    is_open = False

    async def copy(admin: "Admin") -> str:
        nonlocal is_open
        is_open = True
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return f"Restored {_sessions(await _copy(admin, settings.vault, settings.data_dir))}."

    if not file.stat().st_size:
        raise SetupError(f"{file} is empty.")
    with tempfile.TemporaryDirectory() as folder:  # opening a vault writes to it
        scratch = shutil.copyfile(file, f"{folder}/backup")
        try:
            _run(replace(settings, vault=f"sqlite://{scratch}"), copy)
        except SetupError as error:
            if is_open:
                raise
            raise SetupError(_about_the_backup(str(error).replace(scratch, str(file)))) from None


def _about_the_backup(problem: str) -> str:
    """A backup is opened as a vault, but the advice for a vault would mislead here."""
    if problem.startswith("The master key does not match"):
        return (
            "The master key does not match the backup. If the key was rotated since, give the"
            " earlier one in --next-key-file or GATEWAY_NEXT_KEY."
        )
    return problem.replace("the vault", "the backup", 1)


@vault.command()
@locating_the_vault
def erase(**flags: Any) -> None:
    """Erase one value from every session. It is asked for, or read from standard input."""
    if sys.stdin.isatty():
        text = click.prompt("Value", hide_input=True, err=True)
    else:
        try:
            text = sys.stdin.buffer.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise SetupError("The value is not UTF-8 text.") from None
    if not text.strip():
        raise SetupError("No value was given on standard input.")

    async def erase(admin: "Admin") -> str:
        return f"Erased it from {_sessions(await admin.erase(text.strip()))}."

    _run(settings_from(flags), erase)


def _run(settings: "Settings", work: Callable[["Admin"], Awaitable[str]]) -> None:
    import asyncio

    from gateway.policy.model import Policy
    from gateway.vault import stores
    from gateway.vault.admin import Admin
    from gateway.vault.store import StoreError

    async def run() -> int:
        async with settings.opened(Policy().expire_days) as opened:
            admin = Admin(opened)
            click.echo(await work(admin))
            return admin.damaged

    if not stores.is_remote(settings.vault):
        file = stores.file_of(settings.vault, settings.data_dir)
        if not os.path.exists(file):
            raise SetupError(f"There is no vault at {file}. Give --data-dir or --vault.")
    try:
        damaged = asyncio.run(run())
    except (StoreError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise SetupError(f"Stopped midway: {reason}. It is safe to run this again.") from None
    if damaged:
        raise SetupError(f"Passed over {_sessions(damaged)} with a damaged record.")


async def _copy(admin: "Admin", url: str | None, data_dir: Path) -> int:
    from gateway.vault.stores import open_store

    store = open_store(url, data_dir)
    try:
        return await admin.copy_to(store)
    finally:
        await store.close()


def _sessions(count: int) -> str:
    return f"{count} session{'' if count == 1 else 's'}"
