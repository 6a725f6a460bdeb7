"""A real daemon in a scratch home, and a bare client for it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import zstandard

from recalld_protocol.paths import Paths, daemon_pid
from recalld_protocol.system import PORTABLE
from tests.support.nursery import Forked

BIN = Path(sys.executable).parent
# What a download of the embedding model needs from the surroundings.
DOWNLOAD_VARIABLES = ("HF_", "SSL_CERT_", "HTTPS_PROXY", "https_proxy")


def eventually(check, seconds=60):
    """Wait for a true value. The time only ends a test that has already failed."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def files_holding(home, text):
    def content(path):
        data = path.read_bytes()
        return zstandard.decompress(data) if path.suffix == ".zst" else data

    files = (path for path in home.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in content(path)]


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error)
        self.message = error["message"]
        self.data = error["data"]
        self.kind = self.data["kind"]


class Wire:
    """JSON lines on the socket, as a client in any language would send them."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(120)
        self.lines = self.socket.makefile("rb")
        self.last_id = 0

    def send(self, method, /, **params):
        self.last_id += 1
        request = {"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}
        self.socket.sendall(json.dumps(request).encode() + b"\n")
        return self.last_id

    def receive(self):
        if not (line := self.lines.readline()):
            raise ConnectionError("the daemon closed the connection")
        return json.loads(line)

    def result(self):
        reply = self.receive()
        if "error" in reply:
            raise Refused(reply["error"])
        return reply["result"]

    def __call__(self, method, /, **params):
        self.send(method, **params)
        return self.result()

    def refusal(self, method, /, **params):
        try:
            result = self(method, **params)
        except Refused as refused:
            return refused
        raise AssertionError(f"{method} was not refused: {result}")

    def close(self):
        self.lines.close()
        self.socket.close()


class Daemon:
    """Embeddings are off unless `environment` switches them on."""

    nursery = None

    def __init__(self, **environment):
        # A socket's path must be short, and pytest's folders are not.
        self.root = Path(tempfile.mkdtemp(prefix="recalld-")).resolve()
        self.user_home = self.root / "home"
        self.user_home.mkdir()
        self.home = self.root / "store"
        self.home.mkdir()
        self.socket = self.home / "recalld.sock"
        self.environment = {
            "PATH": f"{BIN}:/usr/bin:/bin",
            "HOME": str(self.user_home),
            "RECALLD_HOME": str(self.home),
            "RECALLD_EMBEDDING": "off",
            "TZ": "UTC",
            **{
                name: value
                for name, value in os.environ.items()
                if name.startswith((*DOWNLOAD_VARIABLES, PORTABLE))
            },
            **environment,
        }
        self.process = None
        self._wires = []
        self._shared = None

    def start(self, command=None, seconds=60, **options):
        """With a nursery, a plain start is a fork. Give `command` to start the program itself."""
        plain = not (command or options or "PYTHONPATH" in self.environment)
        with open(self.root / "stderr", "ab") as stderr:
            if plain and self.nursery:
                self.process = Forked(self.nursery, self.environment, stderr)
            else:
                command = command or ("recalld", "serve")
                self.process = subprocess.Popen(
                    command, env=self.environment, stderr=stderr, **options
                )
        self._shared = eventually(self._try_connect, seconds)
        return self

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        code = self.process.wait(60)
        self._hang_up()
        return code

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        assert self.stop() == 0, self.stderr
        return self.start()

    def rebuild(self):
        """Start again with nothing but the log and its blobs."""
        assert self.stop() == 0, self.stderr
        shutil.rmtree(self.home / "derived")
        return self.start()

    def connect(self):
        self._wires.append(Wire(self.socket))
        return self._wires[-1]

    def __call__(self, method, /, **params):
        self._shared = self._shared or self.connect()
        return self._shared(method, **params)

    def refusal(self, method, /, **params):
        return self._shared.refusal(method, **params)

    def settle(self, seconds=120):
        return eventually(lambda: (status := self("status"))["backlog"] == 0 and status, seconds)

    def configure(self, text):
        (self.home / "config.toml").write_text(text)
        return self("config.reload") if self._shared else None

    def run(self, *command, check=True, environment=None, **options):
        done = subprocess.run(
            [str(word) for word in command],
            env={**self.environment, **(environment or {})},
            capture_output=True,
            encoding="utf-8",
            **{"cwd": self.root, "timeout": 150, **options},
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def recall(self, *arguments, **options):
        return self.run("recall", *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.recall(*arguments, "--json", **options).stdout)

    @property
    def stderr(self):
        return (self.root / "stderr").read_text()

    @property
    def segments(self):
        return sorted((self.home / "log").glob("*.jsonl"))

    def files_holding(self, text):
        return files_holding(self.home, text)

    def memory_mb(self, measure="VmHWM"):
        status = Path(f"/proc/{self('status')['pid']}/status").read_text()
        return int(status.split(f"{measure}:")[1].split()[0]) / 1024

    def close(self):
        self._hang_up()
        if self.process and self.process.poll() is None:
            self.kill()
        # One that a command started for this home.
        if pid := daemon_pid(Paths(self.home)):
            os.kill(pid, signal.SIGKILL)
            eventually(lambda: daemon_pid(Paths(self.home)) is None)
        shutil.rmtree(self.root)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _hang_up(self):
        for wire in self._wires:
            wire.close()
        self._wires, self._shared = [], None

    def _try_connect(self):
        assert self.process.poll() is None, self.stderr
        try:
            return self.connect()
        except (FileNotFoundError, ConnectionRefusedError):
            return None
