"""One conversation's dealings with the daemon. It sends nothing to any model."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self, TypeVar, get_args

from recalld_adapter import applying, formats, recording
from recalld_adapter.formats import CHAT, Format, Json, Unit
from recalld_client import launch, offline, rebuilding
from recalld_client.blocking import Client
from recalld_protocol import adapters, context, privacy, sessions
from recalld_protocol.common import Classification, Params
from recalld_protocol.errors import RecallError, Refusal

R = TypeVar("R")

# The system prompt and tools are not recorded, so this errs on the high side.
_BYTES_PER_TOKEN = 3
_BARRING_KEYS = ("default_classification", "remote_allowed", "providers")


@dataclass(frozen=True)
class Prepared:
    """`request` is the body to send. With a `fallback`, it has the host's own messages."""

    request: Json
    manifest: str | None = None
    fallback: str | None = None
    terms: adapters.AdapterTerms | None = None


class Session:
    """For one thread at a time. Keep `ledger` with the messages, to resume without duplicates."""

    def __init__(
        self,
        id: str,
        *,
        cwd: str | os.PathLike[str] | None = None,
        harness: str = "openai",
        format: Format = CHAT,
        ledger: recording.Ledger | None = None,
        home: str | os.PathLike[str] | None = None,
        timeout: float = 10,
    ) -> None:
        self.id = id
        self.format = format
        self._open = sessions.Open(
            session=id, cwd=None if cwd is None else os.path.abspath(cwd), harness=harness
        )
        self._ledger = {} if ledger is None else ledger
        self._client = Client(
            home,
            autostart=False,
            timeout=timeout,
            reconnect_seconds=0,
            on_rebuild=rebuilding.give_up,
        )
        self._opened = False
        self._away: RecallError | None = None
        self._instance = self._leaf = ""
        self._appended: set[str] = set()
        # What the daemon last said of each provider. None: it may be sent nothing.
        self._cleared: dict[str, adapters.AdapterTerms | None] = {}

    def prepare(
        self, model: context.Model, request: Json, capabilities: Mapping[str, int] | None = None
    ) -> Prepared:
        """Record, plan and check. Raises a Refusal of the kind `privacy`, and no other."""
        self._away = None
        prepared = Prepared(request)
        try:
            prepared = replace(prepared, terms=self._negotiate(model, dict(capabilities or {})))
            prepared = self._planned(model, prepared)
        except RecallError as error:
            if error.kind == "privacy":
                raise
            prepared = replace(prepared, fallback=error.message)
        return replace(prepared, request=self._checked(model.provider, prepared.request))

    def record(self, messages: Sequence[Json]) -> None:
        """Add the end of a conversation now. What fails is sent with the next `prepare`."""
        with suppress(RecallError):
            self._record(formats.units(messages, self.format))

    def report(self, prepared: Prepared, usage: Json | None) -> None:
        """`usage` is the provider's own, whose total includes what was cached."""
        usage = usage or {}
        total = usage.get("prompt_tokens") or usage.get("input_tokens")
        details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
        if not prepared.manifest or not total:
            return
        cached = min(details.get("cached_tokens") or 0, total)
        with suppress(RecallError):
            self._call(
                context.ReportUsage(
                    manifest=prepared.manifest,
                    input_tokens=total - cached,
                    cache_read_tokens=cached,
                )
            )

    def close(self) -> None:
        """Hand the session to other sessions' recall. Repeating this is harmless."""
        if self._opened:
            with suppress(RecallError):
                self._client.call(sessions.Event(session=self.id, event="quit"))
        self._opened = False
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, params: Params[R]) -> R:
        """A daemon that is away or slow costs one wait for each model call."""
        if self._away:
            raise self._away
        try:
            if not self._opened:
                self._client.call(self._open)
                self._opened = True
            return self._client.call(params)
        except launch.Unavailable as error:
            self._away = error
            launch.start_in_background(self._client.paths)
            raise

    def _negotiate(
        self, model: context.Model, capabilities: dict[str, int]
    ) -> adapters.AdapterTerms:
        asked = adapters.Negotiate(
            contract=adapters.CONTRACT, session=self.id, model=model, capabilities=capabilities
        )
        try:
            terms = self._cleared[model.provider] = self._call(asked)
        except Refusal as refusal:
            if refusal.kind == "privacy":
                self._cleared[model.provider] = None
            raise
        if terms.instance != self._instance:
            # What retention keeps off the disk has not survived the restart.
            self._instance, self._appended = terms.instance, set()
        return terms

    def _record(self, units: Sequence[Unit]) -> dict[str, int]:
        """The index of each entry's unit."""
        entries = recording.entries(units, self._ledger)
        waiting = [entry for entry in entries.values() if entry.id not in self._appended]
        added = 0
        for batch in recording.batches(waiting):
            added = self._call(sessions.Append(session=self.id, entries=batch)).appended
            self._appended.update(entry.id for entry in batch)
        places = {entry.id: index for index, entry in entries.items()}
        leaf = next(reversed(places), "")
        if leaf and leaf != self._leaf and not added:
            self._call(sessions.Event(session=self.id, event="tree", leaf=leaf))
        self._leaf = leaf
        return places

    def _planned(self, model: context.Model, prepared: Prepared) -> Prepared:
        request, field = prepared.request, self.format.field
        units = formats.units(request[field], self.format)
        if not (places := self._record(units)):
            return replace(prepared, fallback="There is nothing to plan but instructions.")
        overhead = {**request, field: [unit.messages for unit in units if not unit.role]}
        size = len(json.dumps(overhead, ensure_ascii=False).encode(errors="replace"))
        plan = self._call(
            context.MakePlan(
                session=self.id,
                model=model,
                overhead_tokens=size // _BYTES_PER_TOKEN,
                leaf=self._leaf,
            )
        )
        if any(item.entry and item.entry not in places for item in plan.items):
            return replace(prepared, fallback="The plan names a message that the host lacks.")
        if plan.fallback:
            # The daemon may lack some of them, and the last check still covers privacy.
            return replace(prepared, fallback=plan.fallback)
        request = {**request, field: applying.applied(plan.items, units, places)}
        return replace(prepared, request=request, manifest=plan.manifest)

    def _checked(self, provider: str, request: Json) -> Json:
        try:
            checked = self._call(privacy.Check(provider=provider, payload=request))
        except RecallError as error:
            if error.kind != "privacy" and self._needs_no_check(provider, request):
                return request
            message = f"Nothing was sent, because its privacy is in doubt. {error.message}"
            raise Refusal("privacy", message, error.hint) from error
        return checked.payload if checked.changed else request

    def _needs_no_check(self, provider: str, request: Json) -> bool:
        if provider in self._cleared:
            if not (terms := self._cleared[provider]):
                return False
            if set(terms.allowed) == set(get_args(Classification)):
                return True
        else:
            try:
                if offline.mentions(self._client.paths, *_BARRING_KEYS):
                    return False
            except OSError:
                return False
        return not offline.MARKER.search(json.dumps(request))
