"""The one place that wires the store, the capabilities and the server together."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import structlog
import trio

from recalld import admin, tombstones
from recalld.adapters.methods import Adapters
from recalld.adapters.settings import ContinuationSettings, KvReuseSettings
from recalld.agents import tables as agent_tables
from recalld.agents.capture import Capture
from recalld.agents.claims import Claims
from recalld.agents.methods import Agents
from recalld.agents.pi import PiSettings
from recalld.agents.presence import Presence
from recalld.agents.settings import AgentSettings
from recalld.agents.spool import Spool
from recalld.archive import erasures
from recalld.archive import tables as archive_tables
from recalld.archive.importing import ExportReader
from recalld.archive.methods import Archive
from recalld.audience import Egress
from recalld.bank import erasing as bank_erasing
from recalld.bank import tables as bank_tables
from recalld.bank.methods import Bank
from recalld.bank.settings import BankSettings
from recalld.capability import Capability
from recalld.codebase.methods import Codebase
from recalld.codebase.settings import CodeSettings
from recalld.compaction import tables as summary_tables
from recalld.compaction.methods import Compactor
from recalld.compaction.settings import CompactionSettings
from recalld.config import Config, Section
from recalld.context.assessing import Assessing
from recalld.context.engine import Engine
from recalld.context.methods import Contexts
from recalld.context.settings import ContextSettings
from recalld.context.supplements import Retriever
from recalld.jobs import tables as job_tables
from recalld.jobs.board import Board
from recalld.jobs.endpoint import Endpoint
from recalld.jobs.methods import Jobs
from recalld.jobs.settings import JobSettings
from recalld.leases import tables as lease_tables
from recalld.leases.keeper import Keeper
from recalld.leases.methods import Leases
from recalld.log.ownership import Owned
from recalld.memory import merging
from recalld.memory import tables as memory_tables
from recalld.memory.methods import Memories
from recalld.memory.mirror import Mirror
from recalld.migration.methods import Migration
from recalld.observations import tables as observation_tables
from recalld.observations.methods import Observations
from recalld.observations.observer import Observer
from recalld.observations.settings import ObservationSettings
from recalld.privacy import Privacy, PrivacySettings, with_notice
from recalld.projects import tables as project_tables
from recalld.projects.methods import Projects
from recalld.purge.methods import Purging
from recalld.recall import tables as recall_tables
from recalld.recall.embedding import Embedding
from recalld.recall.learning import tables as learning_tables
from recalld.recall.learning.methods import Learning
from recalld.recall.learning.settings import RankingSettings
from recalld.recall.methods import Recall
from recalld.recall.remote import Remote
from recalld.recall.settings import AutoRecallSettings
from recalld.reflection.methods import Reflections
from recalld.retention import tables as retention_tables
from recalld.retention.settings import RetentionSettings
from recalld.server import systemd
from recalld.server.calls import Router
from recalld.server.diagnostics import LogSettings
from recalld.server.listener import Listener, Server
from recalld.sessions import erasing, joining, sources, withholding
from recalld.sessions import tables as session_tables
from recalld.sessions.flushing import Flusher, FlushSettings
from recalld.sessions.following import Follower
from recalld.sessions.holding import Holds
from recalld.sessions.importing import Importer
from recalld.sessions.indexing import LateIndexer
from recalld.sessions.intake import Intake
from recalld.sessions.methods import Sessions
from recalld.sessions.retaining import Retaining
from recalld.sessions.unstored import Unstored
from recalld.startup import Startup
from recalld.store.events import Catalog
from recalld.store.store import Store
from recalld.store.writer import Writer
from recalld.tags import TagSettings
from recalld.text.embedders import EmbeddingSettings
from recalld.text.synonyms import SynonymFile
from recalld.text.tokens import TokenCounter, TokenSettings
from recalld.tools.methods import Tools
from recalld.tools.settings import ToolSettings
from recalld.watch import Watcher
from recalld_protocol import __version__
from recalld_protocol.common import Params
from recalld_protocol.paths import Paths

logger = structlog.get_logger()

CATALOG = Catalog(
    [
        module.PROJECTION
        for module in (
            tombstones,
            lease_tables,
            project_tables,
            retention_tables,
            # It compares a session's description with the one that the next is about to replace.
            bank_tables,
            session_tables,
            sources,
            withholding,
            erasing,
            joining,
            memory_tables,
            merging,
            job_tables,
            summary_tables,
            observation_tables,
            recall_tables,
            learning_tables,
            agent_tables,
            bank_erasing,
            erasures,
            archive_tables,
        )
    ]
)
SECTIONS: Sequence[type[Section]] = (
    AgentSettings,
    AutoRecallSettings,
    BankSettings,
    CodeSettings,
    CompactionSettings,
    ContextSettings,
    ContinuationSettings,
    EmbeddingSettings,
    FlushSettings,
    JobSettings,
    KvReuseSettings,
    LogSettings,
    ObservationSettings,
    PiSettings,
    PrivacySettings,
    RankingSettings,
    RetentionSettings,
    TagSettings,
    TokenSettings,
    ToolSettings,
)

# SQLite drops the GIL at every step, and by default waits 5 ms to get it back from a busy thread.
_GIL_SWITCH_SECONDS = 0.0005


def load_config(paths: Paths) -> Config:
    config = Config(Path(paths.config), SECTIONS, os.environ)
    admin.announce(config)
    return config


def serve(paths: Paths, config: Config, lock: Owned) -> None:
    """Run until stopped."""
    sys.setswitchinterval(_GIL_SWITCH_SECONDS)
    # What is loaded by now stays for good, and need not be walked by each collection.
    gc.freeze()
    gc.enable()
    writer = Writer(paths, CATALOG, lock, working=systemd.still_working)
    if writer.log.set_aside:
        logger.warning("a torn tail was set aside", file=str(writer.log.set_aside))
    store = Store(writer)
    clean = False
    try:
        trio.run(_run, paths, config, store)
        clean = True
    finally:
        store.close(seal=clean)
    logger.info("stopped", seq=writer.log.seq)


def _capabilities(
    paths: Paths, config: Config, store: Store, privacy: Privacy, watcher: Watcher, router: Router
) -> list[Capability]:
    """In the order in which they start and stop."""
    keeper = Keeper(store)
    holds, unstored = Holds(keeper), Unstored()
    flusher = Flusher(store, config, holds)
    indexer = LateIndexer(store)
    intake = Intake(store, config, privacy, holds, flusher, unstored)
    follower = Follower(store, config, intake, holds, watcher)
    presence = Presence(store, config, holds, follower)
    spool = Spool(Path(paths.spool), store, config, presence)
    claims, capture = Claims(store, config, keeper, holds), Capture(store, follower)
    tokens = TokenCounter(Path(paths.cache))
    mirror = Mirror(store, privacy, watcher, paths)
    embedding = Embedding(store, config, privacy, Path(paths.derived))
    synonyms = SynonymFile(Path(paths.synonyms))
    bank = Bank(store, config, privacy)
    remote = Remote(store, config, privacy, bank, embedding, synonyms, tokens)
    recall = Recall(store, config, mirror, embedding, tokens, synonyms, remote)
    codebase = Codebase(store, config, privacy, keeper, Path(paths.derived))
    engine = Engine(tokens, Retriever(recall, codebase, tokens.count))
    board = Board(store, config, keeper, tokens)
    endpoint = Endpoint(config, privacy, board)
    compactor = Compactor(store, config, board, tokens, follower, unstored)
    capabilities = [
        bank,
        Leases(store, keeper),
        Observer(store, config, board, tokens, Path(paths.derived)),
        Projects(store, config),
        Sessions(store, config, holds, flusher, follower, unstored, indexer, synonyms),
        Retaining(store, config, intake, follower, unstored),
        indexer,
        Importer(store, intake, indexer, ExportReader(store, privacy)),
        presence,
        follower,
        spool,
        flusher,
        mirror,
        Memories(store, config, mirror, synonyms),
        embedding,
        recall,
        Learning(store, config, recall),
        claims,
        capture,
        Agents(
            store, config, router, mirror, tokens, holds, follower, presence, spool, claims, capture
        ),
        codebase,
        Jobs(store, config, board),
        endpoint,
        compactor,
        Observations(store, config),
        Reflections(store, config, privacy, router, board, endpoint, tokens),
        Contexts(
            store,
            config,
            engine,
            mirror,
            follower,
            intake,
            unstored,
            compactor,
            Path(paths.derived),
        ),
        Archive(store, paths, mirror, follower),
        Assessing(store, config, router, engine, unstored),
        Adapters(store, config),
        Tools(store, config, router),
        Migration(store, config, privacy, mirror, Path(paths.synonyms)),
    ]
    return [*capabilities, Purging(store, config, privacy, paths, follower, capabilities)]


async def _run(paths: Paths, config: Config, store: Store) -> None:
    async def admit(params: Params[Any]) -> Params[Any]:
        await startup.require(params)
        return await privacy.admit(params)

    privacy = Privacy(config)
    egress = Egress(config)

    router = Router(admit, with_notice, egress.screen)
    server = Server(router)
    with closing(Watcher()) as watcher:
        capabilities = _capabilities(paths, config, store, privacy, watcher, router)
        startup = Startup(store, capabilities)
        control = admin.Admin(store, config, server, capabilities)
        for capability in (*capabilities, control, egress):
            router.mount(capability)

        async with trio.open_nursery() as core:
            await core.start(_obey_signals, server, control)
            core.start_soon(store.run)
            core.start_soon(store.keep_checkpointing)
            core.start_soon(systemd.feed_watchdog)
            await startup.attempt()
            async with trio.open_nursery() as background:
                background.start_soon(startup.run)
                # Neither the socket nor what the capabilities save may go into another's store.
                await store.check_files()
                with closing(Listener(paths.socket)) as listener:
                    logger.info("ready", version=__version__, socket=paths.socket, seq=store.seq)
                    systemd.notify("READY=1")
                    await server.serve(listener, store.check_files)
                systemd.notify("STOPPING=1")
                background.cancel_scope.cancel()
            await store.check_files()
            await startup.stop()
            core.cancel_scope.cancel()


async def _obey_signals(
    server: Server, control: admin.Admin, task_status: trio.TaskStatus[None]
) -> None:
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        task_status.started()
        async for number in signals:
            if number == signal.SIGHUP:
                await control.reload()
                logger.info("configuration reloaded")
            else:
                server.stop()
