"""Waiting for a process that is not our child to end."""

import os

import trio

from recalld.core.host import platform
from recalld_protocol import processes

_POLL_SECONDS = 0.25


async def wait_for(process: processes.Process) -> None:
    if (descriptor := platform.exit_descriptor(process[0])) is None:
        while processes.is_running(process):  # noqa: ASYNC110
            await trio.sleep(_POLL_SECONDS)
        return
    try:
        # The descriptor may be of a later process with the same id.
        if processes.is_running(process):
            await trio.lowlevel.wait_readable(descriptor)
    finally:
        os.close(descriptor)
