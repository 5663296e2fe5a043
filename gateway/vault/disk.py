"""Making what was written outlast a power failure."""

import fcntl
import os
from pathlib import Path


def sync(*paths: Path) -> None:
    """A new name is safe only once its folder is synced too."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if hasattr(fcntl, "F_FULLFSYNC"):  # on macOS, fsync stops at the drive's cache
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)
