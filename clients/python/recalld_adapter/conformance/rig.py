"""A scratch daemon, a loopback provider and the adapter's process, for the checks to use."""

import json
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from recalld_adapter.conformance.provider import Exchange, Provider
from recalld_adapter.formats import Json
from recalld_client import launch, units
from recalld_client.blocking import Client
from recalld_protocol import admin, sessions

REMOTE = {"provider": "openai", "id": "model", "context_window": 100_000}
LOCAL = {**REMOTE, "provider": "llama.cpp"}
_POLL_SECONDS = 0.02
_PASSED_ON = ("PATH", "LANG", "PYTHONPATH")


class Failure(Exception):
    """What the adapter did wrong."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


class Rig:
    """Nothing in it sees the user's own home, store or keys."""

    def __init__(self, command: Sequence[str], seconds: float = 30) -> None:
        self.command = command
        self.seconds = seconds
        # A socket's path must be short.
        self._scratch = tempfile.TemporaryDirectory(prefix="recalld-", dir="/tmp")
        self.root = Path(self._scratch.name)
        self._environment = {
            **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
            "HOME": str(self.folder()),
            "RECALLD_HOME": str(self.folder()),
            "RECALLD_AUTOSTART": "off",
            "RECALLD_EMBEDDING": "off",
        }
        self.client = Client(self._environment["RECALLD_HOME"], autostart=False)
        self.provider = Provider()
        self._daemon: subprocess.Popen[bytes] | None = None
        self._adapter: subprocess.Popen[bytes] | None = None
        self.session = self.cwd = ""
        self._opening: Json = {}

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.root))

    def reset(self) -> None:
        self.provider.exchanges.clear()
        self.provider.faults.clear()
        self.provider.stored.clear()
        self._start_daemon()
        self.configure("")

    def configure(self, text: str) -> None:
        Path(self.client.paths.config).write_text(text)
        if self._daemon:
            self.client.call(admin.ReloadConfig())

    @contextmanager
    def without_daemon(self) -> Iterator[None]:
        self._stop_daemon()
        yield
        self._start_daemon()

    def ask(self, op: str, **fields: Any) -> Json:
        if not self._adapter:
            self._adapter = self._spawn()
        assert self._adapter.stdin and self._adapter.stdout
        try:
            self._adapter.stdin.write(json.dumps({"op": op, **fields}).encode() + b"\n")
            self._adapter.stdin.flush()
            reply = json.loads(self._line(self._adapter.stdout.fileno(), op))
        except BrokenPipeError as error:
            raise Failure(f"It ended before `{op}`.") from error
        except ValueError as error:
            raise Failure(f"Its answer to `{op}` is not one line of JSON.") from error
        expect(isinstance(reply, dict), f"Its answer to `{op}` is not an object.")
        return dict(reply)

    def open(self, api: str = "chat") -> None:
        """A new session, in a project of its own."""
        cwd = self.folder()
        self.session, self.cwd = f"kit-{cwd.name}", str(cwd)
        self._opening = {"cwd": self.cwd, "state": str(self.folder()), "api": api}
        self.ask("open", session=self.session, **self._opening)

    def resume(self) -> None:
        """The same session, in a new process."""
        self.ask("close")
        self.end_adapter()
        self.ask("open", session=self.session, **self._opening)

    def attempt(self, messages: list[Json], model: Json = REMOTE, **options: Any) -> Json:
        return self.ask(
            "complete", url=self.provider.url, model=model, messages=messages, options=options
        )

    def turn(
        self, history: list[Json], said: str, model: Json = REMOTE, **options: Any
    ) -> Exchange:
        """Add a request and its reply to `history`, and give the provider's last exchange."""
        history.append({"role": "user", "content": said})
        before = len(self.provider.exchanges)
        reply = self.attempt(history, model, **options)
        expect(reply.get("messages"), f"A model call gave {reply} in place of messages.")
        expect(len(self.provider.exchanges) > before, "A model call never reached the provider.")
        history += reply["messages"]
        return self.provider.exchanges[-1]

    def recorded(self) -> sessions.Transcript:
        return self.client.call(sessions.Read(session=self.session, limit=1000))

    def end_adapter(self) -> None:
        if process := self._adapter:
            self._adapter = None
            # Leaving the block closes its input, which ends one that a wrapper started.
            with suppress(BrokenPipeError), process:
                process.kill()

    def close(self) -> None:
        self.end_adapter()
        self._stop_daemon()
        self.provider.close()
        self._scratch.cleanup()

    def _spawn(self) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment
            )
        except OSError as error:
            raise Failure(f"{self.command[0]} cannot be run: {error.strerror}.") from error

    def _line(self, descriptor: int, op: str) -> bytes:
        line, deadline = b"", time.monotonic() + self.seconds
        while b"\n" not in line:
            ready = select.select([descriptor], [], [], max(0, deadline - time.monotonic()))[0]
            expect(ready, f"It did not answer `{op}` within {self.seconds:g} seconds.")
            expect(chunk := os.read(descriptor, 2**16), f"It ended without answering `{op}`.")
            line += chunk
        return line

    def _start_daemon(self) -> None:
        if self._daemon:
            return
        self._daemon = subprocess.Popen(
            units.SERVE, env=self._environment, stderr=subprocess.DEVNULL
        )
        while not (peer := launch.try_connect(self.client.paths)):
            if self._daemon.poll() is not None:
                raise launch.Unavailable(
                    "The scratch daemon did not start.", "Run `recall doctor`."
                )
            time.sleep(_POLL_SECONDS)
        peer.close()

    def _stop_daemon(self) -> None:
        self.client.close()
        if self._daemon:
            self._daemon.terminate()
            self._daemon.wait()
        self._daemon = None
