"""Starting a real daemon without importing it anew, which is most of what a start costs.

`python -m tests.support.nursery SOCKET` loads the daemon's modules once. For each connection it
forks a process that runs `recalld serve` in the given environment, and reports how that ends.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path


class Forked:
    """What the tests use of `subprocess.Popen`."""

    def __init__(self, nursery, environment, stderr):
        self.returncode = None
        self._peer = socket.socket(socket.AF_UNIX)
        self._peer.connect(nursery)
        socket.send_fds(self._peer, [json.dumps(environment).encode()], [stderr.fileno()])
        self.pid = int(self._peer.recv(16, socket.MSG_WAITALL))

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
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@contextmanager
def running():
    """The socket of a nursery, which ends when its input does."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/nursery.sock"
        with subprocess.Popen(
            [sys.executable, "-m", __name__, path],
            cwd=Path(__file__).parents[2],
            env={"HOME": folder, "OPENBLAS_NUM_THREADS": "1", "TIKTOKEN_CACHE_DIR": ""},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process:
            assert process.stdout.readline() == b"ready\n"
            yield path


def _accept(listener):
    """Returns only in a new process that is to be a daemon."""
    import select

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as peer:
            if os.fork():
                continue
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            environment, (stderr,), _, _ = socket.recv_fds(peer, 2**20, 1)
            if not (pid := os.fork()):
                return json.loads(environment), stderr
            peer.sendall(b"%16d" % pid)
            peer.sendall(b"%16d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)
    sys.exit()


def _main(path):
    import gc

    import recalld.app
    from recalld.__main__ import main

    recalld.core.text.tokens.encoding_named("cl100k_base_offline")
    assert recalld.app and threading.active_count() == 1
    gc.freeze()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        print("ready", flush=True)
        environment, stderr = _accept(listener)
    for descriptor in (1, 2):
        os.dup2(stderr, descriptor)
    os.close(stderr)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    sys.argv = ["recalld", "serve"]
    main()


if __name__ == "__main__":
    _main(sys.argv[1])
