"""A scripted model on loopback. Each API key has its own script, so agents can run at once."""

import json
import threading
import uuid
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.harnesses import dialects

# A harness in a loop would otherwise ask for ever.
TURNS_MAX = 40


class Reply:
    """Texts and `Call`s in one response. A huge `input_tokens` makes a harness compact."""

    def __init__(self, *parts, input_tokens=100):
        self.parts = parts
        self.input_tokens = input_tokens


class Refusal(Reply):
    """An HTTP error."""

    def __init__(self, status):
        self.status = status


class Hang:
    """Answers nothing until it is released. `reached` is set once the request has come."""

    def __init__(self):
        self.reached = threading.Event()
        self.released = threading.Event()


class Request:
    """What the model was sent, whatever the API."""

    def __init__(self, body):
        self.body = body
        self.messages = body.get("messages") or body.get("input") or body.get("contents") or []
        self.tools = body.get("tools", [])
        system = map(body.get, ("system", "instructions", "systemInstruction"))
        self.text = text_of([*system, self.messages])

    def __contains__(self, words):
        return words in self.text

    def __repr__(self):
        return f"<request ending {self.text[-3000:]!r}>"


def text_of(value):
    """Every string in a JSON value, each on its own lines."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(filter(None, map(text_of, value)))
    return value if isinstance(value, str) else ""


class Script:
    """A step is a text, a `Call`, a `Reply` or a `Hang`. After the last, the answer is "Done."."""

    # Those that allow no tool ask for a title or a summary.
    skips_side_requests = False

    def __init__(self, steps):
        self.key = f"key-{uuid.uuid4().hex}"
        self.steps = deque(steps)
        self.requests = []
        self.hangs = []

    def answer(self, body):
        if self.skips_side_requests and (
            not body.get("tools") or body.get("tool_choice") == "none"
        ):
            return Reply("An aside.")
        self.requests.append(Request(body))
        if len(self.requests) > TURNS_MAX:
            return Refusal(400)
        while isinstance(step := self.steps.popleft() if self.steps else "Done.", Hang):
            self.hangs.append(step)
            step.reached.set()
            step.released.wait()
        return step if isinstance(step, Reply) else Reply(step)


class Model(ThreadingHTTPServer):
    """Also the harnesses' proxy, which refuses everything: nothing leaves the machine."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts = {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *steps):
        script = Script(steps)
        self.scripts[script.key] = script
        return script

    def __exit__(self, *_):
        for script in self.scripts.values():
            for hang in script.hangs:
                hang.released.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        keys = map(self.headers.get, ("X-Api-Key", "X-Goog-Api-Key", "Authorization"))
        key = next(filter(None, keys), "")
        script = self.server.scripts.get(key.removeprefix("Bearer "))
        dialect = dialects.BY_PATH.get(urlsplit(self.path).path)
        if not (script and dialect):
            self.send_error(404)
        elif isinstance(reply := script.answer(json.loads(body)), Refusal):
            self.send_error(reply.status)
        elif isinstance(answer := dialect(reply.parts, reply.input_tokens), dict):
            self._send("application/json", json.dumps(answer))
        else:
            self._send("text/event-stream", "".join(f"{event}\n\n" for event in answer))

    def _send(self, kind, text):
        # The harness may have been killed while it waited.
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
