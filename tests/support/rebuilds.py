"""A start whose rebuild stands still for as long as a test likes."""

import json
import os
import random
import shutil
import string

from tests.support.samples import record

_RANDOM = random.Random(1)


def _noise(words):
    return " ".join("".join(_RANDOM.choices(string.ascii_lowercase, k=40)) for _ in range(words))


class HeldRebuild:
    """The last blob is a pipe until `release`, so the replay waits when it has read the others."""

    def __init__(self, daemon):
        self._daemon = daemon
        record(daemon, "long", *(_noise(2000) for _ in range(12)))
        record(daemon, "held", "The heron stands still. " + _noise(500))
        self.blob = self._content = None

    def stop(self):
        """Leave the store as an upgrade finds it: its read model is of no use."""
        assert self._daemon.stop() == 0
        shutil.rmtree(self._daemon.home / "derived")
        lines = (line for each in self._daemon.segments for line in each.read_bytes().splitlines())
        events = [event for line in lines for event in json.loads(line)["events"]]
        digest = [event["blob"] for event in events if "blob" in event][-1]
        self.blob = self._daemon.home / "blobs" / f"{digest}.zst"
        self._content = self.blob.read_bytes()
        self.blob.unlink()
        os.mkfifo(self.blob)
        return self

    def start(self):
        self._daemon.start(rebuilt=False)
        return self

    def release(self, content=None, meanwhile=lambda: None):
        """`meanwhile` runs once the replay has come to the pipe."""
        with open(self.blob, "wb") as pipe:
            meanwhile()
            self.blob.unlink()
            self.blob.write_bytes(self._content)
            pipe.write(content or self._content)
