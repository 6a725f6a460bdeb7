"""Embedding in the background: memories first, then history from the newest back.

Whatever fails here, recall goes on by keywords.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import apsw
import numpy as np
import structlog
import trio

from recalld.core.concurrency import Bell
from recalld.core.config import Config
from recalld.core.host import outbound, platform
from recalld.core.privacy import audience
from recalld.core.privacy.audience import Audience
from recalld.core.privacy.gate import Privacy
from recalld.core.privacy.settings import PrivacySettings
from recalld.core.service import Service
from recalld.core.store.erasure import Erasure
from recalld.core.store.readers import READERS_MAX
from recalld.core.store.store import Store
from recalld.features.corpus import corpus
from recalld.features.corpus.columns import Floats, Ids
from recalld.features.corpus.sources import ENTRIES, INDEXED, Source
from recalld.features.embedding import embedders
from recalld.features.embedding.embedders import Embedder, EmbeddingSettings, EndpointError
from recalld.features.embedding.retries import backoff, rejection
from recalld.features.embedding.vectors import Similarities, VectorCache, prune
from recalld.features.embedding.waiting import Pace, Queue
from recalld.features.memory import events as memory_events
from recalld.features.observations.events import Observed
from recalld.features.sessions.events import Appended, Corrected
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
_RETRY_SECONDS = 5
_BUSY_RETRY_SECONDS = 1
_PROBE = "ready"
# Writes come in bursts, and are not to share the processor with this.
_QUIET_SECONDS = 0.02
_QUIET_WAIT_SECONDS_MAX = 1


@dataclass(frozen=True)
class _Model:
    embedder: Embedder
    cache: VectorCache
    settings: EmbeddingSettings


class Embeddings(Service):
    def __init__(self, store: Store, config: Config, privacy: Privacy, folder: Path) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._folder = folder
        self._worker = ThreadPoolExecutor(1, "embedding", platform.lower_thread_priority)
        self._comparers = ThreadPoolExecutor(READERS_MAX, "comparing")
        self._model: _Model | None = None
        self._queues: dict[Source, Queue] = {}
        # By model and digest, vectors from another machine for passages that wait in a queue.
        self._offered: dict[str, dict[int, bytes]] = {}
        self._new_text = trio.Event()
        self._paused = Bell()
        self._running = trio.CancelScope()
        self._wanted = self._choice()
        self._problem: str | None = None
        self._failures = 0
        self._pace = Pace()
        self._slice = _SLICE_PASSAGES[0]
        self.state: SemanticState = "loading" if self._wanted[0].enabled else "off"
        for kind in (Appended, Corrected, memory_events.Added, memory_events.Revised, Observed):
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
        if not model or self.state != "ready" or not query.strip():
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

    def stored(self, source: Source, digests: Sequence[int]) -> tuple[str, dict[int, bytes]]:
        """The model's name, and the vectors that it has made for these. From any thread."""
        if not (model := self._model):
            return "", {}
        return model.cache.model, model.cache.sets[source.name].of(np.array(digests, np.int64))

    def offer(self, model: str, vectors: Mapping[int, bytes]) -> None:
        """For passages that were just committed. Only what a stored passage needs is kept."""
        if self.state in ("loading", "ready"):
            self._offered.setdefault(model, {}).update(vectors)

    async def run(self) -> None:
        try:
            while True:
                with trio.CancelScope() as self._running:
                    await self._serve(*self._wanted)
                    self._paused.ring()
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

    async def erase(self, erasure: Erasure) -> None:
        """The passages have new ids, so start over, with the vectors of those that are left."""
        self._offered = {}
        left = await self._store.read(
            lambda db: {each.name: corpus.embeddable(db, each, 0)[1] for each in INDEXED}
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

    async def caught_up(self) -> None:
        """Returns once all stored text has its vectors, or none can be made."""
        while self.backlog():
            await self._paused.wait()

    def warnings(self) -> list[str]:
        state = "Embedding is paused" if self.state == "ready" else "Recall is by keywords only"
        found = [f"{state}: {self._problem}."] if self._problem else []
        causes = [
            each.cause
            for queue in list(self._queues.values())
            for each in list(queue.rejected.values())
        ]
        if causes:
            found.append(
                f"Passages that the embedding endpoint rejects ({causes[-1]}): {len(causes)}."
                " Keywords still find them."
            )
        return found

    def health(self, db: apsw.Connection) -> dict[str, Any]:
        model = self._model
        embedded = sum(map(len, model.cache.sets.values())) if model else 0
        return {
            "semantic": self.state,
            "embedded": embedded,
            "to_embed": (waiting := self._waiting()),
            "embedding_seconds": None if self._problem else self._pace.seconds_for(waiting),
        }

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
        self._failures = 0
        while True:
            try:
                async with AsyncExitStack() as resources:
                    await self._load(await _embedder(settings, local, resources), settings)
                    await self._keep_up()
            except Exception as error:
                self._unload()
                await self._back_off(settings, error)

    async def _back_off(self, settings: EmbeddingSettings, error: Exception) -> None:
        """A busy endpoint stays in use for queries."""
        busy, asked = (error.busy, error.wait) if isinstance(error, EndpointError) else (False, 0)
        cause, in_use = embedders.cause(error), busy and self._model
        self.state = "ready" if in_use else "unavailable"
        self._problem = (
            f"the embedding model {settings.model} {'is busy' if busy else 'failed'} ({cause})"
        )
        message = "embedding is paused" if in_use else "recall is by keywords only"
        own = backoff(_BUSY_RETRY_SECONDS if busy else _RETRY_SECONDS, self._failures)
        self._failures += 1
        seconds = max(own, asked)
        logger.warning(message, error=type(error).__name__, seconds=round(seconds))
        self._paused.ring()
        await trio.sleep(seconds)

    async def _load(self, embedder: Embedder, settings: EmbeddingSettings) -> None:
        (probe,) = await self._offload(partial(embedder.embed, [_PROBE], timeout=SLICE_SECONDS))
        # An endpoint may come to serve another model under the same name.
        model = f"{embedder.name}-{probe.size}"
        names = [source.name for source in INDEXED]
        cache = await self._offload(partial(VectorCache, self._folder, model, names))
        self._model = _Model(embedder, cache, settings)
        self._queues = {source: Queue() for source in INDEXED}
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
                    platform.release_memory()
                await self._idle()
            worked += 1
            await self._quiet()
            if self._new_text.is_set():
                await self._scan(model)
            if source := next((each for each in INDEXED if self._queues[each].ids.size), None):
                await self._embed_slice(model, source)

    async def _idle(self) -> None:
        """Until there is new text, or a rejected passage is due again."""
        if not self._new_text.is_set():
            self._failures, self._offered = 0, {}
            self._paused.ring()
        with trio.move_on_at(min(queue.retry_at() for queue in self._queues.values())):
            await self._new_text.wait()
        for queue in self._queues.values():
            queue.take_back(trio.current_time())

    async def _quiet(self) -> None:
        seq = -math.inf
        with trio.move_on_after(_QUIET_WAIT_SECONDS_MAX):
            while self._new_text.is_set() and seq != self._store.seq:
                seq = self._store.seq
                await trio.sleep(_QUIET_SECONDS)

    async def _scan(self, model: _Model) -> None:
        seq = self._store.seq
        for source, queue in self._queues.items():
            query = partial(corpus.embeddable, source=source, after=queue.scanned)
            ids, digests = await self._store.read(query, background=True)
            if ids.size:
                lacking = ids[model.cache.sets[source.name].lacks(digests)]
                dated = partial(corpus.dated, source=source, ids=lacking)
                queue.add(*await self._store.read(dated, background=True))
                queue.scanned = int(ids[-1])
        if seq == self._store.seq:
            self._new_text = trio.Event()

    async def _embed_slice(self, model: _Model, source: Source) -> None:
        queue = self._queues[source]
        chosen = queue.ids[-self._slice :].tolist()
        started = trio.current_time()
        if (error := await self._embed_or_blame(model, source, chosen)) is not None:
            for id in reversed(chosen):
                own = await self._embed_or_blame(model, source, [id]) if chosen[1:] else error
                if own is not None:
                    queue.rejected[id] = rejection(
                        queue.rejected.get(id), str(own), busy=own.busy, now=trio.current_time()
                    )
        self._pace.note(len(chosen), seconds := trio.current_time() - started)
        quick = seconds < _MOMENT_SECONDS and not model.settings.url
        wanted = len(chosen) * 2 if quick else self._slice // 2
        self._slice = max(_SLICE_PASSAGES[0], min(_SLICE_PASSAGES[1], wanted))
        queue.remove_newest(len(chosen))

    async def _embed_or_blame(
        self, model: _Model, source: Source, ids: list[int]
    ) -> EndpointError | None:
        """The error, if these passages fail twice although the endpoint works in between.

        No status tells a bad passage from an outage: llama-server answers 500 to a long one.
        """
        blamed = None
        for _ in range(2):
            try:
                await self._embed(model, source, ids)
            except EndpointError as error:
                blamed = error
                await self._await_endpoint(model, error)
            else:
                return None
        return blamed

    async def _await_endpoint(self, model: _Model, error: EndpointError) -> None:
        """Returns once it embeds a single word."""
        if error.busy or error.wait:
            await self._back_off(model.settings, error)
        while True:
            try:
                await self._offload(partial(model.embedder.embed, [_PROBE], timeout=SLICE_SECONDS))
            except EndpointError as again:
                await self._back_off(model.settings, again)
            else:
                self.state, self._problem = "ready", None
                return

    async def _embed(self, model: _Model, source: Source, ids: list[int]) -> None:
        queue = self._queues[source]
        query = partial(
            corpus.passage_texts, source=source, ids=ids, audience=self._audience(model)
        )
        texts = await self._store.read(query, background=True)

        def work() -> None:
            lacks = model.cache.sets[source.name].lacks(np.array(list(texts), np.int64))
            if digests := [digest for digest, lacking in zip(texts, lacks, strict=True) if lacking]:
                offered = self._offered.get(model.cache.model, {})
                found = {d: np.frombuffer(offered[d], np.int8) for d in digests if d in offered}
                if new := [digest for digest in digests if digest not in found]:
                    made = model.embedder.embed([texts[d] for d in new], timeout=SLICE_SECONDS)
                    found.update(zip(new, made, strict=True))
                model.cache.add(source.name, list(found), list(found.values()))

        await self._offload(work)
        self._failures = 0
        for id in ids:
            queue.rejected.pop(id, None)

    async def _offload(self, work: Callable[[], T]) -> T:
        try:
            return await trio.to_thread.run_sync(
                self._worker.submit(work).result, abandon_on_cancel=True
            )
        finally:
            # A reload may have come just as the work ended, and its state must stand.
            await trio.lowlevel.checkpoint_if_cancelled()

    def _waiting(self) -> int:
        return sum(queue.ids.size for queue in list(self._queues.values()))


async def _embedder(
    settings: EmbeddingSettings, local: bool, resources: AsyncExitStack
) -> Embedder:
    if settings.url:
        client = await outbound.client(settings.api_key, local=local)
        return embedders.RemoteEmbedder(settings, await resources.enter_async_context(client))
    with trio.fail_after(LOAD_SECONDS):
        return await trio.to_thread.run_sync(embedders.load, settings, abandon_on_cancel=True)
