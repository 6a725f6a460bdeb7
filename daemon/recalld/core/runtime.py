"""Running a daemon with some features, from opening its store to sealing it."""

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

from recalld.core.config import Config, Section
from recalld.core.feature import Daemon, Feature, catalog_of
from recalld.core.host import platform
from recalld.core.host.watch import open_watcher
from recalld.core.log.ownership import Owned
from recalld.core.privacy.egress import Egress
from recalld.core.privacy.gate import Privacy, with_notice
from recalld.core.privacy.settings import PrivacySettings
from recalld.core.rebuild import Rebuild
from recalld.core.server import diagnostics, systemd
from recalld.core.server.calls import Router
from recalld.core.server.diagnostics import LogSettings
from recalld.core.server.listener import Listener, Server
from recalld.core.startup import Startup
from recalld.core.store import replay
from recalld.core.store.store import Store
from recalld.core.store.writer import Writer
from recalld.core.tags import TagSettings
from recalld.core.text.synonyms import SynonymFile
from recalld.core.text.tokens import TokenCounter, TokenSettings
from recalld_protocol import __version__
from recalld_protocol.common import Params
from recalld_protocol.paths import Paths

logger = structlog.get_logger()

# SQLite drops the GIL at every step, and by default waits 5 ms to get it back from a busy thread.
_GIL_SWITCH_SECONDS = 0.0005


def sections_of(features: Sequence[Feature]) -> list[type[Section]]:
    own = (LogSettings, PrivacySettings, TagSettings, TokenSettings)
    declared = (section for feature in features for section in feature.settings)
    return sorted((*own, *declared), key=lambda section: section.table)


def serve(features: Sequence[Feature], paths: Paths, lock: Owned) -> None:
    """Run until stopped."""
    config = Config(Path(paths.config), sections_of(features), os.environ)
    diagnostics.announce(config)
    platform.allow_more_open_files()
    sys.setswitchinterval(_GIL_SWITCH_SECONDS)
    # What is loaded by now stays for good, and need not be walked by each collection.
    gc.freeze()
    gc.enable()
    writer = Writer(paths, catalog_of(features), lock, source=replay.commits_if_few)
    if writer.log.set_aside:
        logger.warning("a torn tail was set aside", file=str(writer.log.set_aside))
    store = Store(writer)
    clean = False
    try:
        trio.run(run, features, paths, config, store)
        # A log that was not read to its end is left as it was found.
        clean = not store.early
    finally:
        store.close(seal=clean)
    logger.info("stopped", seq=writer.log.seq)


async def run(features: Sequence[Feature], paths: Paths, config: Config, store: Store) -> None:
    async def admit(params: Params[Any]) -> Params[Any]:
        await startup.require(params)
        admitted = await privacy.admit(params)
        # A rebuild may have ended meanwhile, and the services have yet to start.
        await startup.require(params)
        return admitted

    privacy = Privacy(config)
    egress = Egress(config)

    router = Router(admit, with_notice, egress.screen)
    server = Server(router)
    with closing(open_watcher()) as watcher:
        tokens, synonyms = TokenCounter(Path(paths.cache)), SynonymFile(Path(paths.synonyms))
        rebuild = Rebuild(store, server, Path(paths.rebuild))
        daemon = Daemon(paths, config, store, privacy, server, watcher, tokens, synonyms, rebuild)
        _build(daemon, features)
        startup = Startup(store, daemon.services, rebuild)
        for service in (*daemon.services, egress):
            router.mount(service)

        async with trio.open_nursery() as core:
            await core.start(_obey_signals, daemon)
            core.start_soon(store.run)
            core.start_soon(store.keep_checkpointing)
            core.start_soon(systemd.feed_watchdog)
            await startup.attempt()
            async with trio.open_nursery() as background:
                background.start_soon(startup.run)
                # Neither the socket nor what the services save may go into another's store.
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
    if rebuild.failure:
        raise rebuild.failure


def _build(daemon: Daemon, features: Sequence[Feature]) -> None:
    for feature in features:
        daemon.add(feature.build(daemon))


async def _obey_signals(daemon: Daemon, task_status: trio.TaskStatus[None]) -> None:
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        task_status.started()
        async for number in signals:
            if number == signal.SIGHUP:
                await daemon.reload()
                logger.info("configuration reloaded")
            else:
                daemon.server.stop()
