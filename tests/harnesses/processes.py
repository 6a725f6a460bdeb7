"""A running harness, and the requests that it has made."""

import json
import os
import signal
import subprocess
import tempfile
import termios
import threading
from contextlib import suppress

_SECONDS = 120


class Run:
    """In a process group of its own, so that `close` leaves none of its children behind."""

    def __init__(self, command, script, cwd, environment, **streams):
        self.script = script
        self.requests = script.requests
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [str(word) for word in command],
            cwd=cwd,
            env=environment,
            **{"stdin": subprocess.DEVNULL, "stdout": self._output, **streams},
            stderr=self._output,
            start_new_session=True,
        )

    @property
    def output(self):
        return os.pread(self._output.fileno(), 2**24, 0).decode(errors="replace")

    def finish(self):
        if self.process.stdin:
            self.process.stdin.close()
        assert self.process.wait(_SECONDS) == 0, self.output
        return self

    def reach(self, hang):
        """Wait until the harness waits for this `Hang`."""
        while not hang.reached.wait(0.05):
            assert self.process.poll() is None, self.output
        return self

    def kill(self):
        """SIGKILL, so that no hook or handler runs."""
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait(_SECONDS)

    def close(self):
        self.kill()
        for file in (self._output, self.process.stdin, self.process.stdout):
            if file:
                file.close()


class Terminal(Run):
    """A harness on a pseudo-terminal. `output` is what it has drawn."""

    def __init__(self, command, script, cwd, environment):
        screen, device = os.openpty()
        termios.tcsetwinsize(device, (40, 120))
        environment = {"TERM": "xterm", **environment}
        super().__init__(command, script, cwd, environment, stdin=device, stdout=device)
        os.close(device)
        threading.Thread(target=self._watch, args=(screen,), daemon=True).start()

    def _watch(self, screen):
        with open(screen, "rb", buffering=0) as file, suppress(OSError, ValueError):
            while drawn := file.read(4096):
                os.write(self._output.fileno(), drawn)


class Dialogue(Run):
    """A harness that takes and gives JSON lines. `events` is all that it has said."""

    def __init__(self, *arguments):
        super().__init__(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.events = []

    def send(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def until(self, **fields):
        """Read on to the next event that has these fields."""
        for line in self.process.stdout:
            self.events.append(event := json.loads(line))
            self.on_event(event)
            if fields.items() <= event.items():
                return event
        raise AssertionError(f"it ended before {fields}: {self.output}")

    def on_event(self, event):
        pass


class PiRpc(Dialogue):
    """`pi --mode rpc`. Each dialog takes the next of `confirmations`, or else no.

    In a `select`, no is only pressing Enter.
    """

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.confirmations = []

    def command(self, type, **fields):
        """Returns the response's data. For a slash command, `command("prompt", message=...)`."""
        self.send({"type": type, **fields})
        response = self.until(type="response", command=type)
        assert response["success"], response
        return response.get("data")

    def prompt(self, message, *steps):
        """Returns the requests that this prompt led to."""
        before = len(self.requests)
        self.script.steps.extend(steps)
        self.command("prompt", message=message)
        self.until(type="agent_settled")
        return self.requests[before:]

    def on_event(self, event):
        if event["type"] == "extension_ui_request" and event["method"] in ("confirm", "select"):
            answer = {"confirmed": bool(self.confirmations) and self.confirmations.pop(0)}
            if event["method"] == "select":
                answer = {"value": "Yes" if answer["confirmed"] else event["options"][0]}
            self.send({"type": "extension_ui_response", "id": event["id"], **answer})


class CodexServer(Dialogue):
    """`codex app-server`, through which Codex's own front ends work."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.call("initialize", clientInfo={"name": "tests", "version": "0"})
        self.send({"method": "initialized"})

    def call(self, method, /, **params):
        id = f"{method}-{len(self.events)}"
        self.send({"id": id, "method": method, "params": params})
        reply = self.until(id=id)
        assert "result" in reply, reply
        return reply["result"]
