"""Starting `recalld` and `recall` without importing them anew, which is most of what a start costs.

`python -m tests.support.nursery SOCKET PROGRAM` loads its modules once. For each connection it
forks a process that runs the program with the given arguments, environment, folder and standard
streams, and reports how that ends.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

BIN = Path(sys.executable).parent

_MAIN = {"recalld": "recalld.__main__", "recall": "recalld_cli.__main__"}
# Only modules that read no variable as they load. Those of `recall` itself do.
_LOADED = {
    "recalld": "recalld.app recalld.core.runtime recalld.core.host.inotify httpx2 psutil",
    "recall": "cyclopts rich.progress rich.prompt recalld_client.blocking recalld_protocol.tools",
}
# Python reads these as it starts.
_START_VARIABLES = ("PYTHON", "LANG", "LC_")


class Nurseries(ExitStack):
    """Each starts when it is first needed, and ends when its input does."""

    def __init__(self, only_serving, jitter=False):
        super().__init__()
        self._options = ["--jitter"] * jitter
        self._only_serving = only_serving
        self._sockets = {}
        self._starting = threading.Lock()

    def fit(self, command, environment):
        """Whether a fork would behave as the program does. A hook starts quickly by itself."""
        return (
            command[0] in _MAIN
            and "hook" not in command[1:2]
            and ("serve" in command[1:2] or not self._only_serving)
            and shutil.which(command[0], path=environment["PATH"]) == str(BIN / command[0])
            and not any(name.startswith(_START_VARIABLES) for name in environment)
        )

    def start(self, command, environment, cwd, output=None):
        """Without a file for its `output`, its standard streams are pipes."""
        program = command[0]
        with self._starting:
            if program not in self._sockets:
                self._sockets[program] = self._open(program)
        return Forked(self._sockets[program], command, environment, cwd, output)

    def _open(self, program):
        folder = self.enter_context(tempfile.TemporaryDirectory())
        process = subprocess.Popen(
            [sys.executable, "-m", __name__, f"{folder}/socket", program, *self._options],
            cwd=Path(__file__).parents[2],
            env={"HOME": folder, "OPENBLAS_NUM_THREADS": "1", "TIKTOKEN_CACHE_DIR": ""},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.enter_context(process).stdout.readline() == b"ready\n"
        return f"{folder}/socket"


class Forked:
    """What the tests use of `subprocess.Popen`."""

    def __init__(self, nursery, command, environment, cwd, output):
        self.returncode = None
        self._peer = socket.socket(socket.AF_UNIX)
        self._peer.connect(nursery)
        with ExitStack() as theirs:
            if output:
                streams = [theirs.enter_context(open(os.devnull)), output, output]
            else:
                (given, self.stdin), (self.stdout, out), (self.stderr, err) = map(_pipe, range(3))
                streams = list(map(theirs.enter_context, (given, out, err)))
            order = json.dumps([command, environment, str(cwd)]).encode()
            socket.send_fds(self._peer, [b"%16d" % len(order)], [s.fileno() for s in streams])
            self._peer.sendall(order)
        self.pid = int(self._peer.recv(16, socket.MSG_WAITALL))

    def communicate(self, given, seconds):
        def feed():
            with suppress(BrokenPipeError), self.stdin:
                self.stdin.write(given)

        with ThreadPoolExecutor(3) as pool:
            pool.submit(feed)
            reads = [pool.submit(stream.read) for stream in (self.stdout, self.stderr)]
            try:
                self.wait(seconds)
            finally:
                self.kill()
            return [each.result() for each in reads]

    def wait(self, seconds=None):
        if self.returncode is None:
            self._peer.settimeout(seconds)
            self.returncode = int(self._peer.recv(16))
            self._peer.close()
        return self.returncode

    def poll(self):
        try:
            return self.wait(0)
        except BlockingIOError:
            return None

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for stream in (self.stdout, self.stderr, self.stdin):
            stream.close()
        self.wait()


def _pipe(_):
    return tuple(map(open, os.pipe(), ("rb", "wb")))


def _accept(listener):
    """Returns only in a new process that is to run a program."""
    import select

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as peer:
            if os.fork():
                continue
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            size, streams, _, _ = socket.recv_fds(peer, 16, 3)
            order = json.loads(peer.recv(int(size), socket.MSG_WAITALL))
            if not (pid := os.fork()):
                return *order, streams
            for stream in streams:
                os.close(stream)
            peer.sendall(b"%16d" % pid)
            peer.sendall(b"%16d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)
    sys.exit()


def _main(path, program, *options):
    import gc

    gc.disable()
    for name in _LOADED[program].split():
        import_module(name)
    if program == "recalld":
        import_module("recalld.core.text.tokens").encoding_named("cl100k_base_offline")
        if "--jitter" in options:
            import_module("tests.support.jitter").install()
    assert threading.active_count() == 1
    gc.freeze()
    gc.enable()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        print("ready", flush=True)
        (_, *arguments), environment, cwd, streams = _accept(listener)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    sys.argv = [str(BIN / program), *arguments]
    import_module(_MAIN[program]).main()


if __name__ == "__main__":
    _main(*sys.argv[1:])
