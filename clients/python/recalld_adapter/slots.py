"""Exact-prefix KV reuse on llama.cpp's server.

The cache stays in the server, and every request carries the whole prompt. A hit sends it to the
slot that this session filled last, where the server reuses the tokens that match from the start.
Anything else has the server evaluate all of it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import httpx
import msgspec

from recalld_adapter.formats import Json, digest
from recalld_adapter.transport import Endpoint, ProviderError, Reply
from recalld_protocol.adapters import AdapterTerms

T = TypeVar("T")

_ASKING_SECONDS = 2


class _Runtime(msgspec.Struct):
    """The part of `/props` that a cache depends on."""

    model_path: str
    build_info: str
    chat_template: str = ""


class _Slot(msgspec.Struct):
    """`id_task` is the last task that it ran."""

    id: int
    is_processing: bool
    id_task: int = -1


@dataclass(frozen=True)
class _Handle:
    slot: _Slot
    fingerprint: str
    opening: str


class Slots:
    """The handle lives in memory only, and serves one request."""

    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self._handle: _Handle | None = None

    def forget(self) -> None:
        self._handle = None

    def send(
        self, endpoint: Endpoint, request: Json, terms: AdapterTerms, post: Callable[[Json], Reply]
    ) -> tuple[Reply, str]:
        """The reply, and `reused` or why the whole prompt was evaluated."""
        handle, self._handle = self._handle, None
        runtime = self._ask(endpoint, "props", _Runtime, request)
        slots = runtime and self._ask(endpoint, "slots", list[_Slot], request)
        if not runtime or not slots:
            return post(request), "unavailable"
        options = {**request, "messages": None}
        fingerprint = digest((endpoint.url, msgspec.to_builtins(runtime), terms.policy, options))
        opening = digest(request["messages"][:1])
        outcome = _doubt(handle, fingerprint, opening, slots) or "reused"
        slot = handle.slot if handle and handle.slot in slots else _least_wanted(slots)
        if not slot:
            return post({**request, "cache_prompt": False}), "busy"
        # `n_cache_reuse` would also take chunks from beyond the first difference.
        pinned = {"id_slot": slot.id, "cache_prompt": outcome == "reused", "n_cache_reuse": 0}
        try:
            reply = post({**request, **pinned})
        except ProviderError as error:
            if error.started or outcome != "reused" or error.status not in (400, 500):
                raise
            return post({**request, "cache_prompt": False}), "rejected"
        for after in self._ask(endpoint, "slots", list[_Slot], request) or ():
            if after.id == slot.id:
                self._handle = _Handle(_Slot(after.id, False, after.id_task), fingerprint, opening)
        return reply, outcome

    def _ask(self, endpoint: Endpoint, path: str, shape: type[T], request: Json) -> T | None:
        try:
            response = self._http.get(
                f"{endpoint.url.rstrip('/').removesuffix('/v1')}/{path}",
                # A server that routes between models needs it, and any other ignores it.
                params={"model": request["model"]},
                headers=endpoint.headers,
                timeout=_ASKING_SECONDS,
            )
            return msgspec.json.decode(response.raise_for_status().content, type=shape)
        except (httpx.HTTPError, msgspec.DecodeError):
            return None


def _doubt(
    handle: _Handle | None, fingerprint: str, opening: str, slots: list[_Slot]
) -> str | None:
    if not handle:
        return "no_handle"
    if handle.fingerprint != fingerprint:
        return "options_changed"
    if handle.slot not in slots:
        return "stale"
    return "prefix_changed" if handle.opening != opening else None


def _least_wanted(slots: list[_Slot]) -> _Slot | None:
    idle = (slot for slot in slots if not slot.is_processing)
    return min(idle, key=lambda slot: slot.id_task, default=None)
