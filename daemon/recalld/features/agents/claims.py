"""Claims on files and tasks: leases that last as long as their session is held.

A restart ends every hold by a connection, and an idle agent does not notice. So a claim names the
process behind that connection, and the next daemon holds the session for as long as it runs.
"""

import os
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Literal

import apsw
import trio

from recalld.core.config import Config
from recalld.core.host import deadline, exits, platform
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.leases import queries as leases
from recalld.features.leases.events import Ended
from recalld.features.leases.grants import HeldLease
from recalld.features.leases.keeper import Keeper
from recalld.features.retention import retention_terms
from recalld.features.sessions import queries, session_holds
from recalld.features.sessions.events import Described
from recalld.features.sessions.session_holds import Holds
from recalld_protocol import agents, processes
from recalld_protocol.common import Empty
from recalld_protocol.errors import Refusal
from recalld_protocol.leases import RESERVED_PREFIX
from recalld_protocol.processes import Process

_PREFIX = f"{RESERVED_PREFIX}claim/"
# After a restart, a client that held its session by a connection returns when it next needs to.
_RETURN_SECONDS = 3600


class Claims(Service):
    """A claim whose session is not held counts for nothing, whether or not it has been swept."""

    def __init__(self, store: Store, config: Config, keeper: Keeper, holds: Holds) -> None:
        self._store = store
        self._config = config
        self._keeper = keeper
        self._holds = holds
        self._left: set[str] = set()
        # By session: the token of the hold that is kept for a process, and that process.
        self._kept: dict[str, tuple[int, Process]] = {}
        self._changed = trio.Event()
        store.listen(Ended, self._hold_ended)

    @serves(agents.AcquireClaim)
    async def acquire(self, call: Call, params: agents.AcquireClaim) -> agents.Claim:
        caller = next(iter(processes.ancestors(call.peer.pid)), None)

        def decide(tx: Transaction) -> int:
            about = queries.require(tx.db, params.session).about
            if not self._holds.is_held(tx.db, about.session):
                message = f"The session {about.session} is not live, so it can claim nothing."
                raise Refusal("conflict", message, "Open the session first.")
            name = _name(tx.db, about, params.file, params.task)
            if params.task:
                # Its name is the session's own words, and goes into the log.
                retention_terms.check_saving(tx.db, self._config.settings, about.session, tx.now)
            for lease in self._keeper.live(tx.db, name):
                if lease.holder == about.session:
                    return lease.token
                if self._holds.is_held(tx.db, lease.holder):
                    raise _taken(tx.db, lease)
                self._keeper.release(tx, lease)
            process = caller if self._holds.of(tx.db, about.session, call.peer) else None
            return self._keeper.grant(tx, name, "exclusive", about.session, None, None, process)

        def present(db: apsw.Connection, token: int) -> agents.Claim:
            if lease := leases.by_token(db, token):
                return _shown(lease)
            raise Refusal("stale_token", "That claim has ended.", "Claim it again.")

        return await self._store.write_and_show(call.actor, params, decide, int, present)

    @serves(agents.ReleaseClaim)
    async def release(self, call: Call, params: agents.ReleaseClaim) -> Empty:
        def decide(tx: Transaction) -> Empty:
            about = queries.require(tx.db, params.session).about
            own = [
                each for each in leases.with_prefix(tx.db, _PREFIX) if each.holder == about.session
            ]
            if params.file or params.task:
                name = _name(tx.db, about, params.file, params.task)
                if not (own := [lease for lease in own if lease.name == name]):
                    message = f"This session has no claim on {params.file or params.task}."
                    raise Refusal("not_found", message, "`recall who` lists the claims.")
            for lease in own:
                self._keeper.release(tx, lease)
            return Empty()

        return await self._store.write(call.actor, params, decide)

    def by_session(self, db: apsw.Connection) -> dict[str, list[agents.Claim]]:
        found: dict[str, list[agents.Claim]] = {}
        for lease in leases.with_prefix(db, _PREFIX):
            found.setdefault(lease.holder, []).append(_shown(lease))
        return found

    def against(
        self, db: apsw.Connection, about: Described, paths: Iterable[str]
    ) -> dict[int, str]:
        """Other live sessions' claims on these files or their folders, in words and by token."""
        files, fold = _prefix(about, "file"), _folding(about)
        wanted = [fold(f"{files}{within(about, path)}/") for path in paths]
        return {
            lease.token: _taken(db, lease).message
            for lease in leases.with_prefix(db, files)
            if lease.holder != about.session
            and any(path.startswith(fold(f"{lease.name}/")) for path in wanted)
            and self._holds.is_held(db, lease.holder)
        }

    async def after_start(self) -> None:
        def keep(session: str, process: Process, tx: Transaction) -> int:
            return self._holds.keep_for(tx, queries.require(tx.db, session).about, process)

        claims = await self._store.read(partial(leases.with_prefix, prefix=_PREFIX))
        running = {
            each.holder: each.process
            for each in claims
            if each.process and processes.is_running(each.process)
        }
        for session, process in running.items():
            with suppress(Refusal):
                token = await self._store.maintain(partial(keep, session, process))
                self._kept[session] = token, process

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            for session, (_, process) in self._kept.items():
                nursery.start_soon(self._outlive, session, process)
            await self._keep_sweeping()

    async def _outlive(self, session: str, process: Process) -> None:
        await exits.wait_for(process)
        self._let_go(session)

    def _let_go(self, session: str) -> None:
        if kept := self._kept.pop(session, None):
            self._keeper.disconnect(kept[0])

    async def _keep_sweeping(self) -> None:
        everyone_at = trio.current_time() + _RETURN_SECONDS
        while True:
            with trio.move_on_at(everyone_at) as waiting:
                await self._changed.wait()
            self._changed, left = trio.Event(), set(self._left)
            if waiting.cancelled_caught:
                everyone_at = float("inf")
            with suppress(Refusal):
                await self._sweep(None if waiting.cancelled_caught else left)
            self._left -= left

    def backlog(self) -> int:
        return len(self._left)

    async def _sweep(self, sessions: set[str] | None) -> None:
        def decide(tx: Transaction) -> None:
            for lease in leases.with_prefix(tx.db, _PREFIX):
                chosen = sessions is None or lease.holder in sessions
                if chosen and not self._holds.is_held(tx.db, lease.holder):
                    self._keeper.release(tx, lease)

        await self._store.maintain(decide)

    def _hold_ended(self, event: Ended) -> None:
        restarts = event.reason == "restart" or self._keeper.stopping
        if not restarts and (session := session_holds.session_of(event)):
            if event.reason != "expired":
                # The agent came back after the restart, and has left since.
                self._let_go(session)
            self._left.add(session)
            self._changed.set()


def _name(db: apsw.Connection, about: Described, file: str | None, task: str | None) -> str:
    if file and not task:
        files, fold = _prefix(about, "file"), _folding(about)
        name = files + within(about, file)
        # A file keeps the spelling under which it is claimed already.
        claimed = (each.name for each in leases.with_prefix(db, files))
        return next((each for each in claimed if fold(each) == fold(name)), name)
    if task and not file:
        return _prefix(about, "task") + " ".join(task.casefold().split())
    raise Refusal("invalid_params", "A claim is on one thing.", "Give either `file` or `task`.")


def _prefix(about: Described, kind: Literal["file", "task"]) -> str:
    return f"{_PREFIX}{about.folder or '-'}/{kind}/"


def within(about: Described, path: str) -> str:
    """The same in every worktree. A file outside the project keeps its whole path."""
    whole = os.path.normpath(os.path.join(about.cwd or "/", path.replace("\0", "")))
    with suppress(TimeoutError):
        whole = deadline.look(os.path.dirname(whole), partial(os.path.realpath, whole))
    for top in filter(None, (about.root, about.main)):
        *above, below = whole.split("/", top.count("/") + 1)
        if (start := "/".join(above)) == top or (
            _folded(start) == _folded(top) and _folding(about) is _folded
        ):
            return below
    return whole if about.cwd or os.path.isabs(path) else whole.removeprefix("/")


def _folding(about: Described) -> Callable[[str], str]:
    """Makes equal the spellings of a path that are one file where the session works."""
    with suppress(TimeoutError):
        if about.root and deadline.look(about.root, partial(platform.ignores_case, about.root)):
            return _folded
    return str


def _folded(path: str) -> str:
    return unicodedata.normalize("NFD", path).casefold()


def _shown(lease: HeldLease) -> agents.Claim:
    _, kind, subject = lease.name.removeprefix(_PREFIX).split("/", 2)
    return agents.Claim(
        kind="file" if kind == "file" else "task",
        subject=subject,
        session=lease.holder,
        token=lease.token,
        since=lease.granted_at,
    )


def _taken(db: apsw.Connection, lease: HeldLease) -> Refusal:
    claim, about = _shown(lease), queries.require(db, lease.holder).about
    branch = f" on the branch {about.branch}" if about.branch else ""
    return Refusal(
        "lease_held",
        f"The {claim.kind} {claim.subject} is claimed by the {about.harness} session"
        f" {about.session}{branch}, since {claim.since:%Y-%m-%d %H:%M}Z.",
        "Work on something else, or ask the user.",
        holders=[lease.holder],
    )
