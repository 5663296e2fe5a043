"""Where the master key comes from: the environment, a file, or the data folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from gateway.errors import SetupError
from gateway.vault import disk
from gateway.vault.keys import new_key

FILE_NAME = "master.key"


@dataclass(frozen=True)
class MasterKeySource:
    key: str | None = field(repr=False)
    file: Path
    """Read if there is no `key`, and read again whenever the vault's key has been rotated."""
    next_key: str | None = field(default=None, repr=False)
    next_file: Path | None = None

    @property
    def pending_file(self) -> Path:
        """Holds the new key while the one in `file` is being rotated."""
        return self.file.with_name(self.file.name + ".next")

    def __call__(self) -> list[str]:
        """The current key, then the next one if there is any."""
        upcoming = self._upcoming()  # first, because a rotation ends by moving it to `file`
        if not (self.key or os.path.exists(self.file)):
            raise SetupError(
                f"There is no key file {self.file}. Give the vault's master key in GATEWAY_KEY or"
                " --key-file."
            )
        return [self.key or read_secret(self.file), *filter(None, [upcoming])]

    def _upcoming(self) -> str | None:
        if self.next_key or self.next_file:
            return read_secret(self.next_file) if self.next_file else self.next_key
        return read_secret(self.pending_file) if os.path.exists(self.pending_file) else None


def read_secret(path: Path) -> str:
    try:
        secret = path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise SetupError(f"Cannot read {path}: {reason}.") from None
    if not secret:
        raise SetupError(f"Cannot use {path}: it is empty.")
    return secret


def create_key_file(path: Path) -> None:
    """The file appears whole or not at all, and of two gateways that start at once, one wins."""
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(new_key() + "\n")
        disk.sync(draft)
        os.link(draft, path)
        draft.unlink()
        disk.sync(path.parent)
    except FileExistsError:
        draft.unlink()
    except OSError as error:
        raise SetupError(f"Cannot write the key file {path}: {error.strerror}.") from None
