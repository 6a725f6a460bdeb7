"""systemd's side channels: sd_listen_fds(3), sd_notify(3) and the watchdog."""

import os
import socket
from contextlib import suppress

import trio

_FIRST_DESCRIPTOR = 3


def activated_socket() -> socket.socket | None:
    """Only the first call gets it: once it is closed, its number may be another file's."""
    if os.environ.pop("LISTEN_PID", "") != str(os.getpid()) or os.environ.get("LISTEN_FDS") != "1":
        return None
    os.set_inheritable(_FIRST_DESCRIPTOR, False)
    return socket.socket(fileno=_FIRST_DESCRIPTOR)


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        abstract = "\0" + address[1:] if address.startswith("@") else address
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, abstract)


async def feed_watchdog() -> None:
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    period = os.environ.get("WATCHDOG_USEC", "")
    while ours and period.isdigit():
        notify("WATCHDOG=1")
        await trio.sleep(int(period) / 2e6)
