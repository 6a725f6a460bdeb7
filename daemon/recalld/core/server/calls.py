"""What a method's handler is given, and how handlers are found."""

import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from recalld.core.server import requests
from recalld.core.server.outbox import Outbox
from recalld_protocol import wire
from recalld_protocol.common import Params
from recalld_protocol.errors import Refusal

R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Awaitable[Any]])

_numbers = itertools.count(1)


@dataclass(eq=False)
class Peer:
    """The other end of one connection."""

    pid: int
    outbox: Outbox
    on_close: list[Callable[["Peer"], None]] = field(default_factory=list)
    number: int = field(default_factory=lambda: next(_numbers))
    # The daemon is stopping, so the connection's end does not mean that the client has gone.
    dismissed: bool = False


@dataclass(eq=False)
class Call:
    peer: Peer
    id: wire.RequestId | msgspec.UnsetType
    # The parameters before redaction. Nothing of them but paths and sizes may be stored.
    sent: Any = None
    answered: bool = False
    # Whose model the result is for. The methods that this one invokes inherit it.
    provider: str | None = None

    @property
    def actor(self) -> str:
        return f"pid:{self.peer.pid}"

    def answer(self, **outcome: Any) -> None:
        """Queue the one reply. A handler that goes on afterwards calls this itself."""
        if not self.answered and self.id is not msgspec.UNSET:
            self.peer.outbox.put(wire.frame(id=self.id, **outcome))
        self.answered = True

    async def notify(self, method: str, **params: Any) -> None:
        """Send a notification about this request, waiting while the client does not read."""
        await self.peer.outbox.room()
        self.peer.outbox.put(wire.frame(method=method, params={"request": self.id or 0, **params}))


def serves(params: type[Params[Any]]) -> Callable[[F], F]:
    """Mark a method as the handler of `params`."""

    def mark(handler: F) -> F:
        handler.serves = params  # type: ignore[attr-defined]
        return handler

    return mark


@dataclass(frozen=True)
class Route:
    params: type[Params[Any]]
    handler: Callable[[Call, Any], Awaitable[Any]]

    @cached_property
    def decoder(self) -> "msgspec.json.Decoder[Params[Any]]":
        """Made on first use, since making them all delays the start."""
        return msgspec.json.Decoder(self.params)


class Router:
    """`admit` sees all parameters before their handler does, and may replace or refuse them.

    `annotate` may add to a result, given the parameters as sent and as admitted. `screen` may
    replace or refuse a result that is meant for a provider's model.
    """

    def __init__(
        self,
        admit: Callable[[Params[Any]], Awaitable[Params[Any]]],
        annotate: Callable[[Params[Any], Params[Any], Any], Any],
        screen: Callable[[str, Any], Any],
    ) -> None:
        self._admit = admit
        self._annotate = annotate
        self._screen = screen
        self.routes: dict[str, Route] = {}

    def mount(self, service: object) -> None:
        members = (vars(kind).items() for kind in type(service).__mro__[:-1])
        for name, function in itertools.chain(*members):
            if params := getattr(function, "serves", None):
                self.routes[params.method] = Route(params, getattr(service, name))

    async def invoke(self, call: Call, params: Params[R]) -> R:
        """Run another method for the same caller. `params` are checked as if they were sent."""
        route = self.find(params.method)
        request = requests.Request(msgspec.UNSET, params.method, msgspec.json.encode(params))
        sent = requests.decode_params(route.decoder, request)
        result: R = await self.run(Call(call.peer, msgspec.UNSET, sent, provider=call.provider))
        return result

    async def run(self, call: Call) -> Any:
        provider = call.provider = call.sent.provider or call.provider
        if not provider or call.sent.screens_itself:
            return await self._handle(call)
        try:
            result = await self._handle(call)
        except Refusal as refusal:
            refusal.details = self._screen(provider, refusal.details)
            raise
        return self._screen(provider, result)

    def find(self, method: str) -> Route:
        if method not in self.routes:
            raise Refusal(
                "unknown_method",
                f"There is no method {method[:80]!r}.",
                "See the protocol's schema. If this client is newer, run `recall restart`.",
            )
        return self.routes[method]

    async def _handle(self, call: Call) -> Any:
        handler = self.find(call.sent.method).handler
        params = await self._admit(call.sent)
        return self._annotate(call.sent, params, await handler(call, params))
