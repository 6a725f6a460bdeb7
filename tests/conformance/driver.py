"""The test's end of a driver process."""

import itertools
import json
import subprocess


class Driver:
    def __init__(self, command, environment):
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._ids = itertools.count(1)
        self._replies = {}

    def send(self, op, **fields):
        id = next(self._ids)
        self.process.stdin.write(json.dumps({"id": id, "op": op, **fields}).encode() + b"\n")
        self.process.stdin.flush()
        return id

    def reply(self, id):
        while id not in self._replies:
            line = self.process.stdout.readline()
            assert line, "the driver ended"
            reply = json.loads(line)
            self._replies[reply["id"]] = reply
        return self._replies.pop(id)

    def __call__(self, op, **fields):
        reply = self.reply(self.send(op, **fields))
        assert "error" not in reply, reply["error"]
        return reply["result"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()
