"""Embedding in the background: memories first, then history from the newest back.

Whatever fails here, recall goes on by keywords.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import apsw
import numpy as np
import structlog
import trio

from recalld import audience, host, outbound
from recalld.audience import Audience
from recalld.capability import Capability
from recalld.config import Config
from recalld.memory import events as memory_events
from recalld.observations.events import Observed
from recalld.privacy import Privacy, PrivacySettings
from recalld.recall import queries
from recalld.recall.columns import Floats, Ids
from recalld.recall.sources import ENTRIES, INDEXED, Source
from recalld.recall.vectors import Similarities, VectorCache, prune
from recalld.sessions.events import Appended
from recalld.store.doom import Doom
from recalld.store.readers import READERS_MAX
from recalld.store.store import Store
from recalld.text import embedders
from recalld.text.embedders import Embedder, EmbeddingSettings
from recalld_protocol.admin import SemanticState

logger = structlog.get_logger()
T = TypeVar("T")
Cosines = dict[Source, Similarities]

# A slice grows while the embedder is done with it in a moment.
_SLICE_PASSAGES = (16, 4096)
_MOMENT_SECONDS = 0.1
_SLICES_WORTH_A_TRIM = 50
QUERY_SECONDS = 2
SLICE_SECONDS = 30
LOAD_SECONDS = 600
_RETRY_SECONDS = (5, 30, 120, 600, 3600)
# Writes come in bursts, and are not to share the processor with this.
_QUIET_SECONDS = 0.02
_QUIET_WAIT_SECONDS_MAX = 1


@dataclass
class _Queue:
    """The passages of one source that lack a vector, oldest first."""

    scanned: int = 0
    ids: Ids = field(default_factory=lambda: np.empty(0, np.int64))


@dataclass(frozen=True)
class _Model:
    embedder: Embedder
    cache: VectorCache
    settings: EmbeddingSettings


class Embedding(Capability):
    def __init__(self, store: Store, config: Config, privacy: Privacy, folder: Path) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._folder = folder
        self._worker = ThreadPoolExecutor(1, "embedding", host.lower_thread_priority)
        self._comparers = ThreadPoolExecutor(READERS_MAX, "comparing")
        self._model: _Model | None = None
        self._queues: dict[Source, _Queue] = {}
        self._new_text = trio.Event()
        self._running = trio.CancelScope()
        self._wanted = self._choice()
        self._problem: str | None = None
        self._slice = _SLICE_PASSAGES[0]
        self.state: SemanticState = "loading" if self._wanted[0].enabled else "off"
        for kind in (Appended, memory_events.Added, memory_events.Revised, Observed):
            store.listen(kind, lambda _: self._new_text.set())

    @property
    def calibrated(self) -> bool:
        """Whether the cosines mean what the relevance thresholds assume."""
        return "all-minilm-l6-v2" in self._wanted[0].model.lower()

    def compare_soon(
        self, query: str, sources: Sequence[Source], among: Ids | None
    ) -> Future[Cosines | None]:
        """None without vectors. `among` narrows those of entries.

        The model and the scan leave the GIL, so the keyword index is read meanwhile.
        """
        return self._comparers.submit(self._compare, query, sources, among)

    def _compare(self, query: str, sources: Sequence[Source], among: Ids | None) -> Cosines | None:
        model = self._model
        if not model or not query.strip():
            return None
        try:
            text = query
            if model.settings.url:
                text = self._audience(model).masked(self._privacy.redactor().redact(query))
            (vector,) = model.embedder.embed([text], timeout=QUERY_SECONDS)
            return {
                source: model.cache.sets[source.name].compare(
                    vector, among if source is ENTRIES else None
                )
                for source in sources
            }
        except Exception as error:
            logger.warning("a query was not embedded", error=type(error).__name__)
            return None

    def cosines(self, query: str, texts: list[str]) -> Floats | None:
        """For texts that are not stored. They are given to no endpoint, only to a local model."""
        model = self._model
        if not model or model.settings.url:
            return None
        vectors = np.array(model.embedder.embed([query, *texts], timeout=QUERY_SECONDS), np.float64)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
        cosines: Floats = vectors[1:] @ vectors[0]
        return cosines

    async def run(self) -> None:
        try:
            while True:
                with trio.CancelScope() as self._running:
                    await self._serve(*self._wanted)
                    await trio.sleep_forever()
        finally:
            self._unload()
            self._worker.shutdown(wait=False)
            self._comparers.shutdown(wait=False)

    def reconfigure(self) -> None:
        if (choice := self._choice()) != self._wanted or self.state == "unavailable":
            self._wanted, self._problem = choice, None
            self.state = "loading" if choice[0].enabled else "off"
            self._unload()
            self._running.cancel()

    async def erase(self, doom: Doom) -> None:
        """The passages have new ids, so start over, with the vectors of those that are left."""
        left = await self._store.read(
            lambda db: {each.name: queries.embeddable(db, each, 0)[1] for each in INDEXED}
        )
        self.state = "loading" if self._wanted[0].enabled else "off"
        self._unload()
        self._running.cancel()
        # The one worker does this after the last slice, and before it loads the cache again.
        await self._offload(partial(prune, self._folder, left))

    def backlog(self) -> int:
        if self.state != "ready":
            return int(self.state == "loading")
        return self._waiting() + self._new_text.is_set()

    def warnings(self) -> list[str]:
        return [f"Recall is by keywords only: {self._problem}."] if self._problem else []

    def health(self, db: apsw.Connection) -> dict[str, Any]:
        model = self._model
        embedded = sum(map(len, model.cache.sets.values())) if model else 0
        return {"semantic": self.state, "embedded": embedded, "to_embed": self._waiting()}

    def _audience(self, model: _Model) -> Audience:
        """An endpoint goes by the rules for the provider `embedding`."""
        remote = model.settings.url
        return audience.of(self._config.settings, "embedding") if remote else audience.PERSON

    def _choice(self) -> tuple[EmbeddingSettings, bool, bool]:
        """The settings, whether privacy permits them, and whether their endpoint is local."""
        settings = self._config[EmbeddingSettings]
        listed = settings.url in self._config[PrivacySettings].allow_remote_embedding
        closed = PrivacySettings.table in self._config.settings.closed
        local = bool(settings.url) and audience.of(self._config.settings, "embedding").local
        return settings, not settings.url or (listed and not closed), local

    async def _serve(self, settings: EmbeddingSettings, permitted: bool, local: bool) -> None:
        if not settings.enabled:
            return
        if not permitted:
            self.state = "unavailable"
            self._problem = "embedding.url is not listed in privacy.allow_remote_embedding"
            return
        for attempt in count():
            try:
                async with AsyncExitStack() as resources:
                    await self._load(await _embedder(settings, local, resources), settings)
                    await self._keep_up()
            except Exception as error:
                self._unload()
                self.state = "unavailable"
                self._problem = (
                    f"the embedding model {settings.model} failed ({embedders.cause(error)})"
                )
                logger.warning("recall is by keywords only", error=type(error).__name__)
                await trio.sleep(_RETRY_SECONDS[min(attempt, len(_RETRY_SECONDS) - 1)])

    async def _load(self, embedder: Embedder, settings: EmbeddingSettings) -> None:
        (probe,) = await self._offload(partial(embedder.embed, ["ready"], timeout=SLICE_SECONDS))
        # An endpoint may come to serve another model under the same name.
        model = f"{embedder.name}-{probe.size}"
        names = [source.name for source in INDEXED]
        cache = await self._offload(partial(VectorCache, self._folder, model, names))
        self._model = _Model(embedder, cache, settings)
        self._queues = {source: _Queue() for source in INDEXED}
        self._new_text.set()
        self.state, self._problem = "ready", None

    def _unload(self) -> None:
        if self._model:
            self._worker.submit(self._model.cache.close)
        self._model, self._queues = None, {}

    async def _keep_up(self) -> None:
        worked = _SLICES_WORTH_A_TRIM
        while model := self._model:
            if not self._waiting():
                if not self._new_text.is_set() and worked >= _SLICES_WORTH_A_TRIM:
                    worked = 0
                    host.release_memory()
                await self._new_text.wait()
            worked += 1
            await self._quiet()
            if self._new_text.is_set():
                await self._scan(model)
            if source := next((each for each in INDEXED if self._queues[each].ids.size), None):
                await self._embed_slice(model, source)

    async def _quiet(self) -> None:
        seq = -math.inf
        with trio.move_on_after(_QUIET_WAIT_SECONDS_MAX):
            while self._new_text.is_set() and seq != self._store.seq:
                seq = self._store.seq
                await trio.sleep(_QUIET_SECONDS)

    async def _scan(self, model: _Model) -> None:
        seq = self._store.seq
        for source, queue in self._queues.items():
            query = partial(queries.embeddable, source=source, after=queue.scanned)
            ids, digests = await self._store.read(query, background=True)
            if ids.size:
                lacking = ids[model.cache.sets[source.name].lacks(digests)]
                queue.ids, queue.scanned = np.concatenate([queue.ids, lacking]), int(ids[-1])
        if seq == self._store.seq:
            self._new_text = trio.Event()

    async def _embed_slice(self, model: _Model, source: Source) -> None:
        queue = self._queues[source]
        chosen = queue.ids[-self._slice :].tolist()
        query = partial(
            queries.passage_texts, source=source, ids=chosen, audience=self._audience(model)
        )
        texts = await self._store.read(query, background=True)

        def work() -> None:
            lacks = model.cache.sets[source.name].lacks(np.array(list(texts), np.int64))
            if digests := [digest for digest, lacking in zip(texts, lacks, strict=True) if lacking]:
                vectors = model.embedder.embed(
                    [texts[each] for each in digests], timeout=SLICE_SECONDS
                )
                model.cache.add(source.name, digests, vectors)

        started = trio.current_time()
        await self._offload(work)
        quick = trio.current_time() - started < _MOMENT_SECONDS and not model.settings.url
        wanted = len(chosen) * 2 if quick else self._slice // 2
        self._slice = max(_SLICE_PASSAGES[0], min(_SLICE_PASSAGES[1], wanted))
        queue.ids = queue.ids[: -len(chosen)]

    async def _offload(self, work: Callable[[], T]) -> T:
        return await trio.to_thread.run_sync(
            self._worker.submit(work).result, abandon_on_cancel=True
        )

    def _waiting(self) -> int:
        return sum(queue.ids.size for queue in list(self._queues.values()))


async def _embedder(
    settings: EmbeddingSettings, local: bool, resources: AsyncExitStack
) -> Embedder:
    if settings.url:
        client = await outbound.client(settings.api_key, local=local)
        return embedders.Remote(settings, await resources.enter_async_context(client))
    with trio.fail_after(LOAD_SECONDS):
        return await trio.to_thread.run_sync(embedders.load, settings, abandon_on_cancel=True)
