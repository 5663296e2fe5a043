"""`${file:...}`: a key that another program rotates."""

import pytest

from gateway.errors import SetupError
from gateway.policy.load import parse_policy
from gateway.server import upkeep
from tests.support import chat
from tests.support.process import eventually

OLD, NEW = "first-Vx7kq2Lm9zTb", "second-Hn4wq8Rt2pYc"
POLICY = "upstream_key: ${file:mounted/provider}\nclients: {app: {key: '${file:mounted/app}'}}"


def mount(folder, version, **keys):
    """As Kubernetes does it: a link is turned to a new folder."""
    (folder / version).mkdir()
    for name, key in keys.items():
        (folder / version / name).write_text(key + "\n")
    (folder / "next").symlink_to(version)
    (folder / "next").replace(folder / "mounted")


@pytest.fixture
async def gateway(start, tmp_path, monkeypatch):
    monkeypatch.setattr(upkeep, "POLL_SECONDS", 0.02)
    mount(tmp_path, "v1", provider=OLD, app="app-key-1")
    (tmp_path / "policy.yaml").write_text(POLICY)
    gateway = await start(POLICY)
    await gateway.stop()
    gateway.settings["policy"] = str(tmp_path / "policy.yaml")
    return await gateway.start()


async def says(gateway, text, key):
    return (await gateway.post({"messages": [chat.user(text)]}, key=key)).status == 200


async def test_rotated_keys_apply_and_the_caller_stays_the_same(gateway, provider, tmp_path):
    assert await says(gateway, "ann.lee@fastmail.com", "app-key-1")
    first = provider.last
    mount(tmp_path, "v2", provider=NEW, app="app-key-2")
    await eventually(lambda: says(gateway, f"ann.lee@fastmail.com, {OLD} {NEW}", "app-key-2"))
    assert first.headers["authorization"] == f"Bearer {OLD}"
    assert provider.last.headers["authorization"] == f"Bearer {NEW}"
    assert f"{first.token('email')}, [hidden] [hidden]" in provider.last.raw.decode()
    assert not await says(gateway, "hello", "app-key-1")


async def test_an_emptied_file_leaves_the_key_in_force(gateway, provider, tmp_path, caplog):
    (tmp_path / "mounted/provider").write_text("")
    await eventually(lambda: "it is empty" in caplog.text)
    assert await says(gateway, "hello", "app-key-1")
    assert provider.last.headers["authorization"] == f"Bearer {OLD}"


@pytest.mark.parametrize("saved", ["{}", "{}\r\n", "\ufeff{}\n\n", " {} "])
def test_a_file_as_people_save_it(tmp_path, saved):
    (tmp_path / "key").write_bytes(saved.format(OLD).encode())
    assert parse_policy("upstream_key: ${file:key}", folder=tmp_path).upstream_key == OLD


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"\n", "empty"),
        (f"{OLD}\n{NEW}".encode(), "one line"),
        (OLD.encode("utf-16"), "UTF-8"),
        (OLD.encode() * 5000, "over 64 KiB"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_a_key_is_named_and_not_quoted(tmp_path, content, cause):
    if content:
        (tmp_path / "key").write_bytes(content)
    with pytest.raises(SetupError, match=f"policy:2: .*/key: .*{cause}") as refused:
        parse_policy("\nupstream_key: ${file:key}", folder=tmp_path)
    assert OLD not in str(refused.value)
