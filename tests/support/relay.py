"""A way to a port on the loopback interface that can be cut."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class _Passing(BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as far:
            other = {self.request: far, far: self.request}
            for each in other:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                ready = select.select(other, [], [])[0][0]
                if not (data := ready.recv(65_536)) or self.server.is_cut:
                    return
                other[ready].sendall(data)


@contextmanager
def relaying(port):
    """The relay has a `url`. While it `is_cut`, it hangs up on whoever sends anything."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Passing) as relay:
        relay.daemon_threads = True
        relay.port, relay.is_cut = port, False
        relay.url = f"http://127.0.0.1:{relay.server_address[1]}"
        threading.Thread(target=relay.serve_forever, args=(0.05,)).start()
        try:
            yield relay
        finally:
            relay.shutdown()
