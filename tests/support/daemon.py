"""A real daemon in a scratch home, and a bare client for it."""

import io
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import zstandard

from recalld_protocol.paths import Paths, daemon_pid
from recalld_protocol.system import PORTABLE
from tests.support.nursery import BIN

# What a download of the embedding model needs from the surroundings.
DOWNLOAD_VARIABLES = ("HF_", "SSL_CERT_", "HTTPS_PROXY", "https_proxy")


def eventually(check, seconds=60):
    """Wait for a true value. The time only ends a test that has already failed."""
    began = time.monotonic()
    while not (value := check()):
        waited = time.monotonic() - began
        assert waited < seconds, "it never happened"
        # Asking takes the processor from what is being waited for.
        time.sleep(min(0.01 + waited / 10, 0.1))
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

    nurseries = None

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

    def start(self, command=None, seconds=60, rebuilt=True, **options):
        """With nurseries, a plain start is a fork. Give `command` to start the program itself."""
        serve = ["recalld", "serve"]
        with open(self.root / "stderr", "ab") as stderr:
            if not (command or options) and self._forks(serve, self.environment):
                self.process = self.nurseries.start(serve, self.environment, self.root, stderr)
            else:
                self.process = subprocess.Popen(
                    command or serve, env=self.environment, stderr=stderr, **options
                )
        self._shared = eventually(self._try_connect, seconds)
        eventually(lambda: not (rebuilt and (self.home / "rebuild.json").exists()), seconds)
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
        command = [str(word) for word in command]
        environment = {**self.environment, **(environment or {})}
        options = {"cwd": self.root, "timeout": 150, **options}
        if options.keys() <= {"cwd", "timeout", "input"} and self._forks(command, environment):
            with self.nurseries.start(command, environment, options["cwd"]) as process:
                given = (options.get("input") or "").encode()
                printed = process.communicate(given, options["timeout"])
            texts = (io.TextIOWrapper(io.BytesIO(each), "utf-8").read() for each in printed)
            done = subprocess.CompletedProcess(command, process.returncode, *texts)
        else:
            done = subprocess.run(
                command, env=environment, capture_output=True, encoding="utf-8", **options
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

    def _forks(self, command, environment):
        return self.nurseries is not None and self.nurseries.fit(command, environment)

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
