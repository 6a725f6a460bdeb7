"""The part of Hindsight's HTTP API that recalld uses.

No error repeats what the server said, since that may quote a text and errors are logged.
"""

import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import trio
from msgspec import Meta, Struct

from recalld.core.host import outbound
from recalld.features.observations.settings import Entity, Preset
from recalld_protocol.tags import TagGroup

T = TypeVar("T")

REQUEST_SECONDS = 60
_ABSENT = re.compile(rb'"detail":\s*"(?:Document|Bank|Operation)\b')

Id = Annotated[str, Meta(pattern=r"^[\w-]{1,100}\Z")]


class BankDocument(Struct, kw_only=True):
    document_id: str
    content: str
    timestamp: datetime
    context: str
    tags: list[str]
    metadata: dict[str, str]
    entities: Sequence[Entity]
    observation_scopes: Preset | list[list[str]]
    update_mode: str = "replace"


class Accepted(Struct):
    operation_id: Id


class Operation(Struct):
    status: Literal["pending", "processing", "completed", "failed", "cancelled", "not_found"]
    child_operations: list[Accepted] | None = None


class Result(Struct, kw_only=True):
    """A fact that the server extracted, an observation or, if it has no model, a raw chunk."""

    id: Id
    text: str
    mentioned_at: datetime | None = None
    metadata: dict[str, str] | None = None
    tags: list[str] | None = None
    source_fact_ids: list[str] | None = None


class Results(Struct):
    results: list[Result]
    source_facts: dict[str, Result] | None = None


class Trouble(Exception):
    """A request failed. `wait` is how long the server asked to be left alone."""

    def __init__(self, cause: str, status: int = 0, wait: float = 0) -> None:
        super().__init__(cause)
        self.cause = cause
        self.status = status
        self.wait = wait

    @property
    def busy(self) -> bool:
        return self.status in (429, 503)


class Absent(Trouble):
    """The server said that it has no such thing. A bare 404 only says that the URL is wrong."""


class Hindsight(trio.abc.AsyncResource):
    def __init__(self, address: str, client: outbound.Client) -> None:
        self._address = address
        self._client = client

    async def aclose(self) -> None:
        await self._client.aclose()

    async def check(self) -> None:
        """Unlike the health route, this tries the address and the key too."""
        await self.operation(str(uuid.uuid4()))

    async def retain(self, document: BankDocument, operation: str) -> None:
        """The server starts no second operation under the same id."""
        body = {"items": [document], "async": True, "operation_id": operation}
        if (await self._call("POST", "memories", Accepted, body)).operation_id != operation:
            raise Trouble("the server is too old to take an operation id")

    async def operation(self, id: str) -> Operation:
        with suppress(Absent):
            return await self._call("GET", f"operations/{id}", Operation)
        return Operation("not_found")

    async def forget_operation(self, id: str, operation: Operation) -> None:
        """A finished operation keeps the text that it was given, even once the document is gone."""
        for each in (*(child.operation_id for child in operation.child_operations or ()), id):
            try:
                await self._call("DELETE", f"operations/{each}/delete", Struct)
            except Trouble as trouble:
                # A key may lack the right to, which is no reason to deliver nothing.
                if trouble.status not in (403, 404, 405, 409):
                    raise

    async def delete(self, document_id: str) -> None:
        with suppress(Absent):
            await self._call("DELETE", f"documents/{document_id}", Struct)

    async def recall(
        self, query: str, groups: Sequence[TagGroup], budget: str, max_tokens: int
    ) -> Results:
        body = {
            "query": query,
            "tag_groups": groups,
            "budget": budget,
            "max_tokens": max_tokens,
            "include": {"entities": None, "source_facts": {}},
        }
        with suppress(Absent):
            return await self._call("POST", "memories/recall", Results, body)
        return Results([])

    async def _call(self, method: str, path: str, result: type[T], body: Any = None) -> T:
        try:
            with trio.fail_after(REQUEST_SECONDS):
                reply = await self._client.send(method, f"{self._address}/{path}", body)
            if reply.ok:
                return msgspec.json.decode(reply.content, type=result)
        except trio.TooSlowError:
            raise Trouble(f"no answer within {REQUEST_SECONDS} s") from None
        except (msgspec.DecodeError, RecursionError):
            raise Trouble("the answer is too long, or not Hindsight's") from None
        except outbound.Failed as error:
            raise Trouble(f"the connection failed ({error})") from None
        kind = Absent if reply.status == 404 and _ABSENT.search(reply.content) else Trouble
        raise kind(f"HTTP {reply.status}", reply.status, reply.wait)
