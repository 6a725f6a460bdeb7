"""Stands between a client and the daemon, to record requests and to cause faults."""

import json
import socket
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from recalld_protocol import wire
from recalld_protocol.errors import Refusal

FAULTS = (None, "lose_reply", "lose_all_replies", "silence", "stranger", "refuse", "split")


class Relay:
    def __init__(self, daemon):
        self.home = Path(tempfile.mkdtemp(prefix="relay-", dir=daemon.root))
        self.requests = []
        self.fault = None
        self._upstream = str(daemon.socket)
        self._listener = None
        self._peers = []
        self.listen()

    def listen(self):
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(self.home / "recalld.sock"))
        self._listener.listen()
        _spawn(self._accept, self._listener)

    def stop_listening(self):
        (self.home / "recalld.sock").unlink(missing_ok=True)
        _hang_up(self._listener)

    def cut(self):
        _hang_up(*self._peers)

    def close(self):
        self.stop_listening()
        self.cut()

    def _accept(self, listener):
        with listener:
            while True:
                _spawn(self._serve, listener.accept()[0])

    def _serve(self, client):
        with client, socket.socket(socket.AF_UNIX) as daemon, client.makefile("rb") as lines:
            self._peers.append(client)
            daemon.connect(self._upstream)
            _spawn(self._pass_replies, daemon, client)
            try:
                for line in lines:
                    self._pass_request(line, client, daemon)
            finally:
                _hang_up(daemon)

    def _pass_request(self, line, client, daemon):
        self.requests.append(json.loads(line))
        if self.fault == "stranger":
            client.sendall(b"HTTP/1.1 400 Bad Request\n")
        elif self.fault == "refuse":
            refusal = Refusal("forbidden", "Not yours.", "Run your own.")
            client.sendall(wire.frame(id=None, error=refusal.to_wire()))
            _hang_up(client)
        elif self.fault != "silence":
            daemon.sendall(line)

    def _pass_replies(self, daemon, client):
        try:
            with daemon.makefile("rb") as lines:
                for line in lines:
                    if self.fault == "lose_reply":
                        self.fault = None
                        return
                    if self.fault == "lose_all_replies":
                        return
                    self._send(client, line)
        finally:
            _hang_up(client)

    def _send(self, client, line):
        if self.fault != "split":
            client.sendall(line)
            return
        for byte in line:
            client.sendall(bytes([byte]))
            time.sleep(0.0002)  # Lets the client read each byte on its own.


def _spawn(work, *arguments):
    def run():
        # Either end may hang up at any moment.
        with suppress(OSError):
            work(*arguments)

    threading.Thread(target=run, daemon=True).start()


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
