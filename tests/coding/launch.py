"""`gateway run` as a process, with a scratch home and none of the user's keys."""

import asyncio
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE

from tests.support.needs import ROOT


async def launched(home, *arguments, cwd=None, **variables):
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(ROOT)}
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "gateway", "run", *arguments),
        env=environment | variables,
        cwd=cwd or home,
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=PIPE,
        start_new_session=True,
    )


async def finished(home, *arguments, **options):
    """Exit status, output and error output."""
    process = await launched(home, *arguments, **options)
    try:
        out, err = await asyncio.wait_for(process.communicate(), 120)
    finally:
        if process.returncode is None:
            process.terminate()
    return process.returncode, out.decode(), err.decode()
