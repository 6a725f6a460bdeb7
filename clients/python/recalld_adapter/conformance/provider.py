"""A loopback model server: Chat Completions with llama.cpp's slots, and Responses."""

import itertools
import json
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal

from recalld_adapter.formats import Json

# A status, or how a stream goes wrong.
Fault = int | Literal["cut", "stale_before_output", "stale_after_output", "incomplete"]

PROMPT_TOKENS, CACHED_TOKENS = 1000, 300
_STALE = {
    "type": "invalid_request_error",
    "code": "previous_response_not_found",
    "param": "previous_response_id",
    "message": "Previous response not found.",
}


@dataclass(frozen=True)
class Exchange:
    """`seen` is all that the model was shown: the request's list, after any that it continued."""

    body: Json
    seen: list[Json]


class Provider:
    """Each request takes the next of `faults`, if there is one."""

    def __init__(self) -> None:
        self.exchanges: list[Exchange] = []
        self.faults: deque[Fault] = deque()
        self.stored: dict[str, list[Json]] = {}
        self.pages: dict[str, Any] = {
            "/props": {"model_path": "a.gguf", "build_info": "b1-0", "total_slots": 2},
            "/slots": [{"id": id, "is_processing": False} for id in range(2)],
        }
        self._numbers = itertools.count(1)
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path: str, body: Json) -> tuple[int, Json | list[Json | str]]:
        """A status, and an object or the events of a stream."""
        earlier = self.stored.get(body.get("previous_response_id") or "")
        seen = [*(earlier or ()), *(body.get("messages") or body.get("input") or ())]
        self.exchanges.append(Exchange(body, seen))
        fault = self.faults.popleft() if self.faults else None
        if isinstance(fault, int):
            return fault, {"error": {"type": "server_error", "message": f"Status {fault}."}}
        if body.get("previous_response_id") and earlier is None:
            return 400, {"error": _STALE}
        if path not in ("/v1/responses", "/v1/chat/completions"):
            return 404, {"error": {"message": "No such path."}}
        reply = self._response if path == "/v1/responses" else self._completion
        whole, events = reply(body, seen, next(self._numbers), fault)
        if not fault or fault == "incomplete":
            return 200, events if body.get("stream") else whole
        stale: list[Json | str] = [{**_STALE, "type": "error"}]
        if fault == "cut":
            return 200, events[:2]
        return 200, events[: 1 if fault == "stale_before_output" else 2] + stale

    def _response(
        self, body: Json, seen: list[Json], number: int, fault: Fault | None
    ) -> tuple[Json, list[Json | str]]:
        part = {"type": "output_text", "text": f"Answer {number}.", "annotations": []}
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
        output = [{**item, "status": "completed", "content": [part]}]
        status = "incomplete" if fault == "incomplete" else "completed"
        begun = {"id": f"resp_{number}", "object": "response", "store": body.get("store", True)}
        usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": 3}
        details = {"input_tokens_details": {"cached_tokens": CACHED_TOKENS}}
        whole = {**begun, "status": status, "output": output, "usage": usage | details}
        if begun["store"]:
            self.stored[begun["id"]] = [*seen, *output]
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        events: list[Json] = [
            {"type": "response.created", "response": {**begun, "output": []}},
            {"type": "response.output_item.added", "output_index": 0, "item": item | _OPENED},
            {"type": "response.content_part.added", **place, "part": {**part, "text": ""}},
            {"type": "response.output_text.delta", **place, "delta": part["text"]},
            {"type": "response.output_item.done", "output_index": 0, "item": output[0]},
            {"type": f"response.{status}", "response": whole},
        ]
        return whole, [{**event, "sequence_number": at} for at, event in enumerate(events)]

    def _completion(
        self, body: Json, _: list[Json], number: int, fault: Fault | None
    ) -> tuple[Json, list[Json | str]]:
        if slots := self.pages.get("/slots"):
            slots[max(0, body.get("id_slot", 0))]["id_task"] = number
        usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": 3}
        details = {"prompt_tokens_details": {"cached_tokens": CACHED_TOKENS}}
        counted = {"id": f"chatcmpl-{number}", "model": body.get("model"), "usage": usage | details}
        ended = {"index": 0, "finish_reason": "length" if fault == "incomplete" else "stop"}
        message = {"role": "assistant", "content": f"Answer {number}."}
        choices: list[Json] = [
            {"index": 0, "delta": {"role": "assistant", "content": "Answer "}},
            {"index": 0, "delta": {"content": f"{number}."}},
            {**ended, "delta": {}},
        ]
        chunk = {**counted, "object": "chat.completion.chunk"}
        events: list[Json | str] = [{**chunk, "usage": None, "choices": [c]} for c in choices]
        if (body.get("stream_options") or {}).get("include_usage"):
            events.append({**chunk, "choices": []})
        whole = {**counted, "object": "chat.completion", "choices": [{**ended, "message": message}]}
        return whole, [*events, "[DONE]"]


_OPENED: Json = {"status": "in_progress", "content": []}


class _Server(ThreadingHTTPServer):
    provider: Provider


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        page = self.server.provider.pages.get(self.path.partition("?")[0])
        self._send(200 if page else 404, "application/json", json.dumps(page))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.server.provider.answer(self.path, body)
        if isinstance(answer, dict):
            self._send(status, "application/json", json.dumps(answer))
        else:
            self._send(status, "text/event-stream", "".join(map(_framed, answer)))

    def log_message(self, *_: Any) -> None:
        pass

    def _send(self, status: int, kind: str, content: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(content.encode())


def _framed(event: Json | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    named = f"event: {event['type']}\n" if "type" in event else ""
    return f"{named}data: {json.dumps(event)}\n\n"
