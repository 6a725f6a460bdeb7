"""A mock HTTP server on the loopback interface."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(answer):
    """`answer(request)` gives a status, bytes and any headers.

    The server has a `url` and its `requests`.
    """

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.requests.append(self)
            status, content, *headers = answer(self)
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        def handle(self):
            # A client may stop waiting.
            with suppress(ConnectionError):
                super().handle()

        do_GET = do_PUT = do_POST = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
