"""Verified continuation for the Responses API: send only what the provider has yet to see."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from recalld_adapter.formats import Json, digest
from recalld_adapter.transport import Endpoint, ProviderError, Reply
from recalld_protocol.adapters import AdapterTerms


@dataclass(frozen=True)
class _Handle:
    """`items` are the digests of a stored response's whole input, and then of its output."""

    id: str
    options: str
    items: list[str]
    at: float


class Continuation:
    """The handle lives in memory only, and serves one request."""

    def __init__(self) -> None:
        self._handle: _Handle | None = None

    def forget(self) -> None:
        self._handle = None

    def send(
        self, endpoint: Endpoint, request: Json, terms: AdapterTerms, post: Callable[[Json], Reply]
    ) -> tuple[Reply, str]:
        """The reply, and `continued` or why the whole input was sent."""
        handle, self._handle = self._handle, None
        request = {**request, "store": True}
        options = digest((endpoint.url, endpoint.key, terms.policy, {**request, "input": None}))
        items = [digest(item) for item in request["input"]]
        outcome, reply = _doubt(handle, options, items, terms.max_age_ms) or "continued", None
        if handle and outcome == "continued":
            rest = request["input"][len(handle.items) :]
            try:
                reply = post({**request, "input": rest, "previous_response_id": handle.id})
            except ProviderError as error:
                if error.started or not terms.retry or not _is_stale(error):
                    raise
                outcome = "stale"
        reply = reply or post(request)
        if reply.whole and reply.stored:
            items += map(digest, reply.messages)
            # Wall time, since a laptop's sleep does not stop the provider's clock.
            self._handle = _Handle(reply.stored, options, items, time.time())
        return reply, outcome


def _doubt(handle: _Handle | None, options: str, items: list[str], age_ms: int) -> str | None:
    if not handle:
        return "no_handle"
    if not 0 <= (time.time() - handle.at) * 1000 < age_ms:
        return "expired"
    if options != handle.options:
        return "options_changed"
    if len(items) <= len(handle.items) or items[: len(handle.items)] != handle.items:
        return "prefix_changed"
    return None


def _is_stale(error: ProviderError) -> bool:
    named = error.error.get("param") == "previous_response_id"
    known = error.error.get("code") == "previous_response_not_found"
    return error.status in (None, 400, 404) and (named or known)
