"""Rotating, backing up, restoring and erasing, while workers run."""

import base64
import json
import shutil
from pathlib import Path

import pytest

from gateway.errors import Refusal, SetupError
from gateway.vault.admin import Admin
from gateway.vault.keys import BrokenSeal, new_key
from gateway.vault.store import StoreError
from tests.support.process import run_gateway
from tests.support.redis import MASTER_KEY
from tests.vault.acts import learn, note, noted, plaintext, restored, stored

NEW_KEY = new_key()
EMAIL = "pat@example.test"


async def test_rotation_keeps_tokens_and_leaves_the_old_key_nothing(worker):
    running, lagging = await worker(keys=lambda: [MASTER_KEY, NEW_KEY]), await worker()
    token, old_keys = await learn(running, "value-1"), running.keys
    assert await Admin(await worker()).rotate(NEW_KEY) == 1
    during = await learn(running, "value-2")
    fresh = await worker(keys=NEW_KEY)
    assert [await restored(fresh, one) for one in (token, during)] == ["value-1", "value-2"]
    assert await learn(fresh, "value-1") == token
    for batch in await stored(fresh):
        with pytest.raises(BrokenSeal):
            old_keys.unseal(*batch)
    with pytest.raises(SetupError, match="does not match"):
        await worker()
    with pytest.raises(Refusal, match="master key was changed"):
        await learn(lagging, "value-3", name="new")


async def test_a_rotation_that_broke_off_loses_nothing_and_can_be_run_again(worker, monkeypatch):
    vault = await worker()
    tokens = {name: await learn(vault, "value-1", name=name) for name in "abc"}
    rewrite, calls = vault.store.rewrite, []

    async def failing(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise StoreError("disk full")
        return await rewrite(*arguments)

    monkeypatch.setattr(vault.store, "rewrite", failing)
    with pytest.raises(StoreError):
        await Admin(vault).rotate(NEW_KEY)
    await Admin(await worker(keys=lambda: [MASTER_KEY, NEW_KEY])).rotate(NEW_KEY)
    fresh = await worker(keys=NEW_KEY)
    assert {await restored(fresh, token, name) for name, token in tokens.items()} == {"value-1"}


async def test_erasing_takes_every_spelling_from_every_session_and_nothing_else(worker):
    running = await worker()
    spellings = [EMAIL, EMAIL.upper(), "pat%40example.test", f"Pat <{EMAIL}>"]
    spellings.append(base64.b64encode(EMAIL.encode()).decode())
    gone = [await learn(running, text) for text in spellings]
    elsewhere = await learn(running, EMAIL, name="named")
    kept = await learn(running, f"not{EMAIL}x")
    await note(running, {"was": f"write to {EMAIL}"})
    await note(running, {"json": json.dumps({"to": EMAIL, "order": 7})}, "state")
    assert await Admin(await worker()).erase(EMAIL) == 2
    assert [await restored(running, token) for token in gone] == [None] * len(gone)
    assert await restored(running, elsewhere, "named") is None
    assert await restored(running, kept) == f"not{EMAIL}x"
    assert await noted(running) is None
    assert await noted(running, "state") == {"json": '{"to":null,"order":7}'}


async def test_erasing_reaches_state_that_was_since_overwritten(worker):
    vault = await worker()
    await note(vault, {"json": json.dumps({"to": EMAIL})})
    await note(vault, {"json": "{}"})
    await Admin(vault).erase(EMAIL)
    assert EMAIL.encode() not in await plaintext(vault)


@pytest.mark.parametrize(
    ("erased", "gone", "kept"),
    [("White", "WHITE", "12 White Street"), ("+1 415 555 0132", "(415) 555-0132", "4155550133")],
)
async def test_what_counts_as_the_same_value(worker, erased, gone, kept):
    vault = await worker()
    tokens = [await learn(vault, gone), await learn(vault, kept)]
    await Admin(vault).erase(erased)
    assert [await restored(vault, token) for token in tokens] == [None, kept]


async def test_erased_ciphertext_leaves_the_disk(open_at, tmp_path):
    running = await open_at(None)
    await learn(running, EMAIL)
    [(_, sealed)] = await stored(running)
    done = await run_gateway(
        *("vault", "erase", "--data-dir", tmp_path),
        stdin=f"\ufeff{EMAIL}\r\n".encode(),
        GATEWAY_KEY=MASTER_KEY,
    )
    assert done == (0, "Erased it from 1 session.\n")
    assert all(sealed not in file.read_bytes() for file in tmp_path.iterdir())


async def test_a_backup_of_either_store_restores_beside_newer_values(
    worker, open_at, vault_url, tmp_path
):
    old = await learn(await worker(), "value-1", name="a")
    backup, target = tmp_path / "backup.db", tmp_path / "target.db"
    backing_up = ("vault", "backup", backup, "--vault", vault_url)
    assert (await run_gateway(*backing_up, GATEWAY_KEY=MASTER_KEY))[0] == 0
    assert backup.stat().st_mode & 0o777 == 0o600
    assert b"value-1" not in b"".join(file.read_bytes() for file in tmp_path.glob("backup.db*"))
    assert "exists already" in (await run_gateway(*backing_up, GATEWAY_KEY=MASTER_KEY))[1]
    running = await open_at(f"sqlite://{target}")
    new = await learn(running, "value-2", name="a")
    restoring = (
        "vault",
        "restore",
        backup,
        "--vault",
        f"sqlite://{target}",
        "--data-dir",
        tmp_path,
    )
    assert await run_gateway(*restoring, GATEWAY_KEY=MASTER_KEY) == (0, "Restored 1 session.\n")
    assert [await restored(running, token, "a") for token in (old, new)] == ["value-1", "value-2"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [(["erase"], "There is no vault"), (["restore", __file__], "not a database")],
)
async def test_a_mistake_is_named(tmp_path, arguments, says):
    command = ("vault", *arguments, "--data-dir", tmp_path)
    status, output = await run_gateway(*command, stdin=b"x", GATEWAY_KEY=MASTER_KEY)
    assert (status, says in output, "Traceback" in output) == (1, True, False)


async def test_a_vault_of_format_1_opens_whole(open_at, tmp_path):
    """Never regenerate these two files: they stand for what users have on disk."""
    fixture = Path(__file__).with_name("format-1.db")
    expected = json.loads(fixture.with_suffix(".json").read_text())
    shutil.copy(fixture, tmp_path / "vault.db")
    vault = await open_at(None, keys=expected["master_key"])
    for name, records in expected["sessions"].items():
        session = await vault.session("caller", name or None)
        assert list(session.records()) == records
    assert await learn(vault, EMAIL) == expected["sessions"][""][0][1]
