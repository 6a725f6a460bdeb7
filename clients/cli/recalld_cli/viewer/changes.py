"""One subscription to the daemon, shared by all open pages. It passes on no text."""

import threading
import time
from collections import deque
from datetime import datetime

from msgspec import Struct

from recalld_client.blocking import Client
from recalld_protocol.admin import Commit
from recalld_protocol.errors import RecallError

_KEPT = 50
_RETRY_SECONDS = 1


class Change(Struct):
    """`number` is the viewer's own count, since a restored store may have a lower `seq`."""

    number: int
    seq: int
    at: datetime
    events: list[str]


class Changes:
    def __init__(self) -> None:
        self._latest: deque[Change] = deque(maxlen=_KEPT)
        self._count = 0
        self._arrived = threading.Condition()

    def follow(self, after: int | None) -> None:
        """Never returns. It does not start a daemon that the user has stopped."""
        while True:
            try:
                with Client(autostart=False) as client:
                    for commit in client.subscribe(after):
                        self._add(commit)
                        after = commit.seq
            except RecallError as error:
                # Only a daemon that is away is sure to have that commit when it is back.
                after = after if error.kind == "unavailable" else None
            time.sleep(_RETRY_SECONDS)

    def after(self, number: int, seconds: float) -> list[Change]:
        """The latest of those that follow `number`. Empty if none comes in time."""
        with self._arrived:
            self._arrived.wait_for(lambda: self._count > number, seconds)
            return [change for change in self._latest if change.number > number]

    def _add(self, commit: Commit) -> None:
        kinds = list(dict.fromkeys(event["type"] for event in commit.events))
        with self._arrived:
            self._count += 1
            self._latest.append(Change(self._count, commit.seq, commit.at, kinds))
            self._arrived.notify_all()
