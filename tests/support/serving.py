"""`gateway serve` as a process of its own."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress


@contextmanager
def until_ready(command, ready=r"Listening on (\S+?)\.?\s", **options):
    """Gives the match of `ready` in what the command prints, and stops it afterwards."""
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    ) as process:
        try:
            output = ""
            while not (match := re.search(ready, output)):
                line = process.stdout.readline()
                assert line, f"{command} ended with:\n{output}"
                output += line
            yield match
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            process.stdout.read()
