"""One model call, from the host's messages to the recorded reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import httpx

from recalld_adapter import transport
from recalld_adapter.continuation import Continuation
from recalld_adapter.formats import CHAT, Json
from recalld_adapter.session import Prepared, Session
from recalld_adapter.slots import Slots
from recalld_adapter.transport import Endpoint, Listener, Reply
from recalld_protocol.adapters import CAPABILITIES
from recalld_protocol.context import Model

_TIMEOUT = httpx.Timeout(600, connect=10)
# These would put something before the model that was neither planned nor checked.
_RESERVED = frozenset({"model", "messages", "input", "previous_response_id", "conversation"})


@dataclass(frozen=True)
class Completion:
    """Add `messages` to the history. `reuse` is `continued`, `reused`, or why neither."""

    messages: list[Json]
    usage: Json | None
    whole: bool
    prepared: Prepared
    reuse: str


class Adapter:
    """Its own HTTP client ignores proxy variables, so that a local provider's text stays local."""

    def __init__(self, session: Session, http: httpx.Client | None = None) -> None:
        self.session = session
        self._own_http = http is None
        self._http = http or httpx.Client(trust_env=False, timeout=_TIMEOUT)
        chat = session.format is CHAT
        self._capability = "kv_reuse" if chat else "continuation"
        self._reuse = Slots(self._http) if chat else Continuation()

    def complete(
        self,
        endpoint: Endpoint,
        model: Model,
        history: Sequence[Json],
        listener: Listener = lambda _: None,
        /,
        **options: Any,
    ) -> Completion:
        """`history` is the whole conversation, and `listener` hears each event of the stream.

        Raises ProviderError, or before anything is sent a Refusal of the kind `privacy`.
        """
        if reserved := _RESERVED & options.keys():
            raise ValueError(f"The adapter decides {', '.join(sorted(reserved))} itself.")
        request = {"model": model.id, self.session.format.field: list(history), **options}
        wanted = {self._capability: CAPABILITIES[self._capability]}
        prepared = self.session.prepare(model, request, wanted)
        reply, reuse = self._send(endpoint, prepared, listener)
        self.session.report(prepared, reply.usage)
        self.session.record([*history, *reply.messages])
        return Completion(reply.messages, reply.usage, reply.whole, prepared, reuse)

    def close(self) -> None:
        self._reuse.forget()
        self.session.close()
        if self._own_http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(
        self, endpoint: Endpoint, prepared: Prepared, listener: Listener
    ) -> tuple[Reply, str]:
        format, request, terms = self.session.format, prepared.request, prepared.terms

        def post(body: Json) -> Reply:
            return transport.send(self._http, endpoint, format, body, listener)

        declined = format is not CHAT and request.get("store") is False
        if terms and terms.capabilities[self._capability].enabled and not declined:
            return self._reuse.send(endpoint, request, terms, post)
        self._reuse.forget()
        # The Responses API stores a response unless it is told not to.
        return post(request if format is CHAT else {"store": False, **request}), "off"
