"""One round trip to the daemon, within the event's deadline."""

import json
import socket
import time
from contextlib import suppress

from recalld_cli.hook import events
from recalld_protocol.paths import Paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_POLL_SECONDS = 0.02
_REPLY_BYTES_MAX = 2**20


class Unanswered(Exception):
    """`absent` if nobody listens, `late` if a daemon took too long, `forbidden` by privacy."""

    def __init__(
        self, cause: str, *, absent: bool = False, late: bool = False, forbidden: bool = False
    ) -> None:
        self.cause = cause
        self.absent = absent
        self.late = late
        self.forbidden = forbidden


def exchange(paths: Paths, event: events.Event) -> "list[dict[str, Any]]":
    """The results of the event's requests, in order. A session's start waits for a daemon's."""
    deadline = time.monotonic() + events.deadline(event)
    started = False
    while True:
        try:
            return _ask(paths, event, deadline)
        except (FileNotFoundError, ConnectionRefusedError) as error:
            if event.starts_session and not started:
                from recalld_client import launch

                started = launch.start_in_background(paths)
            if not started or time.monotonic() + _POLL_SECONDS >= deadline:
                raise Unanswered("the daemon is not running", absent=not started) from error
            time.sleep(_POLL_SECONDS)
        except (TimeoutError, BlockingIOError) as error:
            raise Unanswered("the daemon did not answer in time", late=True) from error
        except OSError as error:
            raise Unanswered(f"the daemon cannot be reached: {error.strerror or error}") from error
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise Unanswered("the socket does not answer as recalld does") from error


def _ask(paths: Paths, event: events.Event, deadline: float) -> "list[dict[str, Any]]":
    frames = [
        json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        for id, (method, params) in enumerate(event.requests())
    ]
    received = b""
    with socket.socket(socket.AF_UNIX) as peer:
        peer.settimeout(_left(deadline))
        peer.connect(paths.socket)
        # If the daemon refused the connection, its reason is still there to be read.
        with suppress(BrokenPipeError):
            peer.sendall("\n".join((*frames, "")).encode())
        while received.count(b"\n") < len(frames):
            peer.settimeout(_left(deadline))
            if not (data := peer.recv(_REPLY_BYTES_MAX)) or len(received) > _REPLY_BYTES_MAX:
                raise ValueError
            received += data
    replies = [json.loads(line) for line in received.split(b"\n")[: len(frames)]]
    for reply in replies:
        if "error" in reply:
            forbidden = reply["error"].get("data", {}).get("kind") == "privacy"
            raise Unanswered(reply["error"]["message"].rstrip("."), forbidden=forbidden)
    return [dict(reply["result"].items()) for reply in replies]


def _left(deadline: float) -> float:
    return max(0.001, deadline - time.monotonic())
