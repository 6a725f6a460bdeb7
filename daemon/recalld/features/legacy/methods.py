from collections.abc import Iterator, Sequence, Set
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal

import apsw
import trio
from msgspec.structs import replace

from recalld.core.config import Config, Settings
from recalld.core.privacy.gate import Privacy
from recalld.core.privacy.redaction import redacted
from recalld.core.privacy.secrets import Redactor
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.capture.importer import transcripts
from recalld.features.legacy import ds4, epimetheus, memoria, synonyms
from recalld.features.legacy.carrier import Carrier, Fate
from recalld.features.legacy.items import LegacyMemory
from recalld.features.memory.mirror import Mirror
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import probe
from recalld_protocol import migration
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import Kind
from recalld_protocol.migration import Carried, Left, Tally

Outcome = tuple[LegacyMemory, Fate | None, Left | None]

_SLICE_ITEMS = 200
_PLURALS: dict[Kind, Literal["rules", "facts", "pins"]] = {
    "rule": "rules",
    "fact": "facts",
    "pin": "pins",
}


class Migration(Service):
    def __init__(
        self, store: Store, config: Config, privacy: Privacy, mirror: Mirror, synonyms: Path
    ) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._mirror = mirror
        self._synonyms = synonyms

    @serves(migration.CheckSettings)
    async def check(self, _: Call, params: migration.CheckSettings) -> migration.Mistakes:
        clean, mistakes = Settings(self._config.settings.sections), {}
        for name, value in params.settings.items():
            table, _dot, key = name.partition(".")
            tried = clean.with_tables(
                {table: {key: value}}, "project" if params.project else "file"
            )
            if tried.warnings:
                mistakes[name] = tried.warnings[0].rsplit(". ", 1)[0].rstrip(".")
        return migration.Mistakes(mistakes)

    @serves(migration.Carry)
    async def carry(self, call: Call, params: migration.Carry) -> Carried:
        sent: migration.Carry = call.sent
        found = await trio.to_thread.run_sync(list, _read(sent, self._privacy.redactor()))
        items = [each for each in found if isinstance(each, LegacyMemory)]
        carried = Carried(left=[each for each in found if isinstance(each, Left)])
        ids = {item.id for item in items}
        folders = {cwd: await probe(cwd) for cwd in {item.cwd for item in items}}
        await self._mirror.sync()
        for start in range(0, len(items), _SLICE_ITEMS):
            some = items[start : start + _SLICE_ITEMS]
            if params.preview:
                outcomes = await self._store.read(partial(_foresee, some, ids))
            else:
                decide = self._store.fenced(params, partial(self._carry, some, ids, folders))
                outcomes = await self._store.maintain(decide, actor=call.actor, background=True)
            _count(carried, outcomes)
        await self._mirror.sync()
        if sent.memoria:
            source = Path(sent.memoria, "synonyms.json")
            await trio.to_thread.run_sync(
                synonyms.merge, source, self._synonyms, carried, params.preview
            )
        return carried

    def _carry(
        self,
        items: Sequence[LegacyMemory],
        ids: Set[str | None],
        folders: dict[str | None, Folder | None],
        tx: Transaction,
    ) -> list[Outcome]:
        carrier = Carrier(tx.db, items, ids)
        outcomes: list[Outcome] = []
        for item in items:
            try:
                fate, loss = carrier.carry(tx, self._config.settings, item, folders[item.cwd])
                outcomes.append((item, fate, Left(item.where, loss) if loss else None))
            except Refusal as refusal:
                cause = f"{refusal.message} {refusal.hint}"
                outcomes.append((item, None, Left(item.where, cause, refusal.kind != "privacy")))
        return outcomes


def _read(params: migration.Carry, redactor: Redactor) -> Iterator[LegacyMemory | Left]:
    files = [Path(path) for path in transcripts(params.sessions)]
    if params.memoria and not Path(params.memoria).is_dir():
        raise Refusal("not_found", f"There is no folder {params.memoria}.", "Check the path.")
    for each in chain(
        memoria.read(Path(params.memoria)) if params.memoria else (),
        epimetheus.read([Path(folder) for folder in params.epimetheus], files),
        ds4.read(files, Path(params.ds4) if params.ds4 else None),
    ):
        if isinstance(each, LegacyMemory):
            reason = redacted(each.reason, redactor)
            each = replace(each, draft=redacted(each.draft, redactor), reason=reason)
        yield each


def _foresee(
    items: Sequence[LegacyMemory], ids: Set[str | None], db: apsw.Connection
) -> list[Outcome]:
    carrier = Carrier(db, items, ids)
    return [(item, carrier.fate(item), None) for item in items]


def _count(carried: Carried, outcomes: Sequence[Outcome]) -> None:
    for item, fate, left in outcomes:
        if fate:
            tally = carried.tallies.setdefault(_PLURALS[item.kind], Tally())
            setattr(tally, fate, getattr(tally, fate) + 1)
        if left:
            carried.left.append(left)
