"""Streaming one request from an OpenAI-style server."""

import json
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import httpx

from recalld_adapter.formats import CHAT, Format, Json

Listener = Callable[[Json], object]

_BEFORE_OUTPUT = ("response.created", "response.queued", "response.in_progress")
_FINAL = ("response.completed", "response.incomplete")


@dataclass(frozen=True)
class Endpoint:
    """`url` is the base, such as `https://api.openai.com/v1`."""

    url: str
    key: str | None = field(default=None, repr=False)

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}


class ProviderError(Exception):
    """`error` is the server's own account. If output had `started`, the listener has seen some."""

    def __init__(self, error: Any, status: int | None = None, retry_after: str | None = None):
        self.error: Json = error if isinstance(error, dict) else {"message": str(error)}
        self.status = status
        self.retry_after = retry_after
        self.started = False
        super().__init__(self.error.get("message") or f"status {status}")


@dataclass(frozen=True)
class Reply:
    """A reply that is not `whole` ended at a limit or a filter. `stored` is its id, if it is."""

    messages: list[Json]
    usage: Json | None
    whole: bool
    stored: str | None = None


def send(
    http: httpx.Client, endpoint: Endpoint, format: Format, body: Json, listener: Listener
) -> Reply:
    """The listener hears nothing until output starts, so that a retry is invisible to it."""
    started = False

    def heard(events: Iterator[Json]) -> Iterator[Json]:
        nonlocal started
        waiting = []
        for event in events:
            waiting.append(event)
            if event.get("type") not in _BEFORE_OUTPUT:
                started = True
                while waiting:
                    listener(waiting.pop(0))
                yield event

    body = {**body, "stream": True}
    if format is CHAT:
        body["stream_options"] = {**body.get("stream_options", {}), "include_usage": True}
    try:
        with closing(_events(http, endpoint, format, body)) as events:
            return (_chat_reply if format is CHAT else _response)(heard(events))
    except ProviderError as error:
        error.started = started
        raise


def _events(
    http: httpx.Client, endpoint: Endpoint, format: Format, body: Json
) -> Generator[Json, None, None]:
    url = f"{endpoint.url.rstrip('/')}/{format.path}"
    headers = {**endpoint.headers, "Content-Type": "application/json"}
    try:
        with http.stream("POST", url, content=json.dumps(body), headers=headers) as response:
            if not response.is_success:
                raise _refused(response)
            for data in _data(response):
                if data == b"[DONE]":
                    return
                yield _unless_failed(json.loads(data))
    except (httpx.HTTPError, ValueError) as error:
        raise ProviderError(f"The request to the model failed: {error}") from error


def _data(response: httpx.Response) -> Iterator[bytes]:
    """Split as bytes: as text, a U+2028 in a model's output would end its line."""
    rest, data = b"", []
    for chunk in response.iter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:].strip())
            elif data and not line.strip():
                yield b"\n".join(data)
                data = []


def _refused(response: httpx.Response) -> ProviderError:
    response.read()
    try:
        error = response.json()["error"]
    except (ValueError, KeyError, TypeError):
        error = response.text[:500]
    return ProviderError(error, response.status_code, response.headers.get("Retry-After"))


def _unless_failed(event: Json) -> Json:
    if event.get("type") == "response.failed":
        raise ProviderError(event["response"].get("error") or "The response failed.")
    if event.get("type") == "error" or event.get("error"):
        raise ProviderError(event.get("error") or event)
    return event


def _response(events: Iterator[Json]) -> Reply:
    for event in events:
        if event.get("type") in _FINAL:
            response = event["response"]
            whole = event["type"] == "response.completed"
            stored = response["id"] if response.get("store", True) else None
            return Reply(response["output"], response.get("usage"), whole, stored)
    raise ProviderError("The stream ended before the response did.")


def _chat_reply(events: Iterator[Json]) -> Reply:
    message: Json = {"role": "assistant", "content": None}
    calls: dict[int, Json] = {}
    usage = finish = None
    for event in events:
        usage = event.get("usage") or usage
        for choice in (each for each in event.get("choices") or () if not each.get("index")):
            finish, delta = choice.get("finish_reason") or finish, dict(choice.get("delta") or {})
            for call in map(dict, delta.pop("tool_calls", None) or ()):
                # Some servers number no calls, and send each whole.
                _extend(calls.setdefault(call.pop("index", len(calls)), {}), call)
            _extend(message, delta)
    if not finish:
        raise ProviderError("The stream ended before the reply did.")
    if calls:
        message["tool_calls"] = list(calls.values())
    return Reply([message], usage, finish in ("stop", "tool_calls"))


def _extend(whole: Json, delta: Json) -> None:
    for name, value in delta.items():
        if isinstance(value, dict):
            _extend(whole.setdefault(name, {}), value)
        elif isinstance(value, str) and name not in ("role", "id", "type"):
            whole[name] = (whole.get(name) or "") + value
        elif value:
            whole[name] = value
