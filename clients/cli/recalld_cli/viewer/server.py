"""HTTP. Under /TOKEN/ are the page's files, `call/METHOD` and the stream `changes`."""

import os
import socketserver
import threading
import zlib
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Self

import msgspec

from recalld_cli.viewer import access, relay
from recalld_cli.viewer.changes import Changes
from recalld_protocol import limits
from recalld_protocol.errors import RecallError
from recalld_protocol.paths import Paths

# The longest memory, with every character escaped.
BODY_BYTES_MAX = 20 * limits.MEMORY_CHARS_MAX
# Only a write shows that a page has closed.
_HEARTBEAT_SECONDS = 15
# Below those that the system hands out.
_USUAL_PORTS = range(20_000, 30_000)
_PAGE = Path(__file__).with_name("page")
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class Viewer(socketserver.ThreadingTCPServer):
    """Not an HTTPServer, which adds only a look-up of this machine's name."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, port: int) -> None:
        super().__init__((access.ADDRESS, port), _Handler)
        self.access = access.Access(self.server_address[1])
        self.changes = Changes()
        self.files = {
            path.relative_to(_PAGE).as_posix(): path
            for path in _PAGE.rglob("*")
            if path.suffix in _MEDIA_TYPES
        }

    @classmethod
    def on_usual_port(cls) -> Self:
        """A browser keeps drafts and places for one port, so each store has its own."""
        try:
            return cls(_USUAL_PORTS[zlib.crc32(os.fsencode(Paths().socket)) % len(_USUAL_PORTS)])
        except OSError:
            return cls(0)

    def run(self, seq: int) -> None:
        """The pages are told of every commit that follows `seq`."""
        threading.Thread(target=self.changes.follow, args=(seq,), daemon=True).start()
        self.serve_forever()


class _Handler(BaseHTTPRequestHandler):
    server: Viewer
    timeout = 60

    def handle(self) -> None:
        # A page hangs up on a search as soon as another key is typed.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Every path holds the token."""

    def do_GET(self) -> None:
        if (route := self._route()) is None:
            return
        if route == "changes":
            self._stream()
        elif path := self.server.files.get(route or "index.html"):
            self._send(HTTPStatus.OK, _MEDIA_TYPES[path.suffix], path.read_bytes())
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")

    def do_POST(self) -> None:
        if (route := self._route()) is None:
            return
        length = self.headers.get("Content-Length", "")
        if not route.startswith("call/"):
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")
        elif self.headers.get_content_type() != "application/json":
            self._refuse(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send application/json.")
        elif not length.isdecimal():
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "Send a Content-Length.")
        elif float(length) > BODY_BYTES_MAX:
            message = f"A request may have {BODY_BYTES_MAX:,} bytes."
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        else:
            self._call(route.removeprefix("call/"), self.rfile.read(int(length)))

    def _route(self) -> str | None:
        """What follows the token. If None, the request has been answered."""
        allowed = self.server.access
        secret, slash, route = self.path.partition("?")[0].removeprefix("/").partition("/")
        if not allowed.is_own(self.headers["Host"], self.headers["Origin"]):
            self._refuse(HTTPStatus.FORBIDDEN, "The viewer answers only its own page.")
        elif allowed.is_token(secret) and slash:
            return route
        elif allowed.is_token(secret) or allowed.redeem(secret):
            self._begin(HTTPStatus.SEE_OTHER, {"Location": f"/{allowed.token}/"})
        else:
            self._refuse(HTTPStatus.FORBIDDEN, "Open the whole address that `recall ui` printed.")
        return None

    def _call(self, method: str, body: bytes) -> None:
        """As on the socket, a refusal is an answer like any other."""
        try:
            reply = {"result": relay.call(method, body)}
        except RecallError as error:
            reply = {"error": error.to_wire()}
        self._send(HTTPStatus.OK, "application/json", msgspec.json.encode(reply))

    def _stream(self) -> None:
        self._begin(HTTPStatus.OK, {"Content-Type": "text/event-stream"})
        number = 0
        while True:
            changes = self.server.changes.after(number, _HEARTBEAT_SECONDS)
            number = changes[-1].number if changes else number
            self.wfile.write(b"data: %s\n\n" % msgspec.json.encode(changes))

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, "text/plain", f"{message}\n".encode())

    def _send(self, status: HTTPStatus, media_type: str, body: bytes) -> None:
        headers = {"Content-Type": f"{media_type}; charset=utf-8", "Content-Length": str(len(body))}
        self._begin(status, headers)
        self.wfile.write(body)

    def _begin(self, status: HTTPStatus, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (access.HEADERS | headers).items():
            self.send_header(name, value)
        self.end_headers()
