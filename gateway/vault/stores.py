"""Which store a `--vault` URL names."""

from pathlib import Path

from gateway.errors import SetupError
from gateway.vault.sqlite import SqliteStore
from gateway.vault.store import Store

FILE_NAME = "vault.db"
_SQLITE = "sqlite://"


def is_remote(url: str | None) -> bool:
    return (url or "").startswith(("redis://", "rediss://"))


def file_of(url: str | None, data_dir: Path) -> Path:
    if not url:
        return data_dir / FILE_NAME
    if not url.startswith(_SQLITE):
        # It is not quoted, since it may hold a password.
        raise SetupError("--vault must start with redis://, rediss:// or sqlite:///.")
    return Path(url.removeprefix(_SQLITE))


def open_store(url: str | None, data_dir: Path) -> Store:
    if not url or not is_remote(url):
        return SqliteStore(file_of(url, data_dir))
    try:
        from gateway.vault.redis import RedisStore
    except ModuleNotFoundError:
        raise SetupError("A Redis vault needs: pip install 'llm-egress-gateway[redis]'") from None
    return RedisStore(url)
