"""What a tool's function is given: the caller's place, the methods, and a way to ask the user."""

import hmac
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

import msgspec
from msgspec.structs import replace

from recalld.core.server.calls import Call, Router
from recalld_protocol import ids, tools
from recalld_protocol.common import Params, Write
from recalld_protocol.errors import Refusal

R = TypeVar("R")
Runner = Callable[["Use", Any], Awaitable[str]]
F = TypeVar("F", bound=Runner)


def runs(function: F) -> F:
    """Mark a function as the tool whose struct its `arguments` are."""
    function.runs = get_type_hints(function)["arguments"]  # type: ignore[attr-defined]
    return function


class Unconfirmed(Exception):
    def __init__(self, confirmation: tools.Confirmation) -> None:
        self.confirmation = confirmation


@dataclass(frozen=True)
class Use:
    """One call of one tool. `cwd` is the session's own folder, if it has one."""

    router: Router
    call: Call
    request: tools.Call
    cwd: str | None
    confirms_all: bool
    key: bytes
    switched_on: Sequence[str]

    @property
    def session(self) -> str | None:
        return self.request.session

    def required_session(self) -> str:
        if not self.session:
            raise wrong("This call comes from no session.", "Go on without this tool.")
        return self.session

    async def read(self, params: Params[R]) -> R:
        return await self.router.invoke(self.call, params)

    async def memory_id(self, typed: str, *, changing: bool = False) -> str:
        return (await self.read(ids.Resolve(id=typed, kind="memory", changing=changing))).id

    async def write(self, params: Write[R]) -> R:
        """Under the call's own request id and lease, so that repeating the call is harmless."""
        id = self.request.request_id
        own = id and hmac.new(params.method.encode(), id.encode(), "sha256").hexdigest()
        return await self.read(replace(params, request_id=own, lease=self.request.lease))

    def confirm(self, question: str, *, always: bool, revision: int | None = None) -> None:
        """Return if the write may happen. A token fits one call, question and target revision."""
        if not always and not self.confirms_all:
            return
        request = self.request
        bound = (request.name, request.arguments, self.session, self.cwd, question, revision)
        token = hmac.new(self.key, msgspec.json.encode(bound, order="sorted"), "sha256").hexdigest()
        if not hmac.compare_digest(token.encode(), (request.confirmation or "").encode()):
            raise Unconfirmed(tools.Confirmation(question=question, token=token))


def wrong(message: str, hint: str) -> Refusal:
    return Refusal("invalid_params", message, hint)
