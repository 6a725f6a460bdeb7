"""Working out, on one snapshot, what an agent is told on each occasion."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import apsw

from recalld.core.privacy import audience
from recalld.core.store import sql
from recalld.core.text import fence
from recalld.features.agents import queries, wording
from recalld.features.agents.claims import Claims
from recalld.features.agents.settings import AgentSettings
from recalld.features.briefs import briefs
from recalld.features.briefs.brief import Material
from recalld.features.callers.callers import Caller
from recalld.features.memory import queries as memories
from recalld.features.recall import queries as recall
from recalld.features.recall.budget import Room
from recalld.features.recall.events import Given, Injected
from recalld.features.recall.standing import Standing
from recalld.features.sessions import activity
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld.features.sessions.session_holds import Holds
from recalld_protocol import agents
from recalld_protocol.memory import Memory


@dataclass
class Told:
    provider: str
    standing: str = ""
    texts: list[str] = field(default_factory=list)
    events: list[Injected] = field(default_factory=list)


class Teller:
    """When room is short it goes to rules first, then the brief, the other agents, and pins."""

    def __init__(
        self,
        db: apsw.Connection,
        where: Caller,
        report: agents.Report,
        holds: Holds,
        claims: Claims,
        count: Callable[[str], int],
    ) -> None:
        self._db = db
        self._where = where
        self._report = report
        self._holds = holds
        self._claims = claims
        self._count = count
        self._settings = where.settings[AgentSettings]
        self._told = Told(report.provider or self._settings.provider)
        self._audience = audience.of(where.settings, self._told.provider)
        self._session = sessions.require(db, report.session)
        self._room = Room(report.max_bytes)

    def tell(self) -> Told:
        occasion = self._report.occasion
        if occasion in wording.STANDING_OCCASIONS:
            self._tell_standing(occasion)
        elif occasion == "prompt":
            self._tell_changes()
        elif occasion == "tool":
            self._tell_claims()
        return self._told

    def _tell_standing(self, occasion: str) -> None:
        in_force = self._standing()
        standing = Standing(self._room, [wording.GUIDANCE] * self._settings.guidance)
        standing.add(each for each in in_force if each.kind == "rule")
        if occasion == "resume":
            # The conversation still holds what it was given before.
            _, gone = self._changes(wording.known_standing(self._logged()) or {}, in_force)
            self._tell_changed([], gone)
        # In the log, what holds now must follow what was withdrawn.
        position = len(self._told.events)
        if self._settings.briefs and occasion == "compacted" and self._session.size:
            material = briefs.material(self._db, self._session)
            self._tell_brief("brief", wording.OWN_BRIEF, self._session, material)
        if self._settings.briefs and occasion == "start":
            self._tell_handoff()
        if self._settings.peers and occasion != "compacted":
            self._tell_peers()
        standing.add(each for each in in_force if each.kind == "pin")
        self._told.standing = standing.text()
        event = self._event(occasion, self._told.standing, standing.items)
        self._told.events.insert(position, event)

    def _tell_changes(self) -> None:
        logged = self._logged()
        if (known := wording.known_standing(logged)) is None:
            # The hook at the session's start did not get through.
            self._tell_standing("resume" if logged or self._session.flushed else "start")
        else:
            self._tell_changed(*self._changes(known, self._standing()))

    def _logged(self) -> list[Injected]:
        return [event for _, event in recall.injections(self._db, self._report.session)]

    def _changes(
        self, known: Mapping[str, Given], in_force: list[Memory]
    ) -> tuple[list[Memory], list[Memory]]:
        """What is new to the session, and what it was given that no longer holds."""
        now = {each.id: each for each in in_force}
        changed = {id for id in known if id not in now or now[id].revision != known[id].revision}
        then = {id: memories.find(self._db, id, known[id].revision) for id in sorted(changed)}
        # A change of priority or tags is nothing that a model needs to hear.
        same = {
            id for id, old in then.items() if old and id in now and old.content == now[id].content
        }
        new = [each for id, each in now.items() if id not in known or id in changed - same]
        told = {id for id in changed - same if known[id].state == "given"}
        gone = self._audience.screened([old for id, old in then.items() if old and id in told])
        return new, gone

    def _tell_changed(self, new: list[Memory], gone: list[Memory]) -> None:
        if new or gone:
            standing = wording.changed_standing(self._room, new, gone)
            self._add("rules", standing.text(), standing.items)

    def _standing(self) -> list[Memory]:
        return memories.cleared(self._db, self._where, self._audience)

    def _tell_handoff(self) -> None:
        root = self._session.about.root
        if root and (found := unfinished(self._db, self._holds, root, self._report.session)):
            self._tell_brief("handoff", wording.HANDOFF, *found)

    def _tell_brief(self, occasion: str, preamble: str, of: Session, material: Material) -> None:
        at = sql.moment(of.updated_at or 0)
        key = sessions.at_position(self._db, of, of.size)[1]
        block = wording.brief_block(self._room, preamble, of.about, at, material)
        self._add(occasion, block, [Given(key=key, brief=of.about.session)])

    def _tell_peers(self) -> None:
        others = set(self._holds.held(self._db)) - {self._report.session}
        found = queries.among(self._db, self._where, others) if self._where.project else []
        peers = [(each.about, self._claims.of(self._db, each.about.session)) for each in found]
        self._add("peers", wording.peers_block(self._room, peers), [])

    def _tell_claims(self) -> None:
        paths = activity.files_to_edit(self._report.tool or "", self._report.arguments)
        taken = self._claims.against(self._db, self._session.about, paths)
        self._room.take(fence.block([""], wording.CLAIMED))
        items = [item for each in taken if self._room.take(item := fence.item(each, ""))]
        self._add("claim", fence.block(items, wording.CLAIMED), [])

    def _add(self, occasion: str, text: str, items: list[Given]) -> None:
        if text:
            self._told.texts.append(text)
            self._told.events.append(self._event(occasion, text, items))

    def _event(self, occasion: str, text: str, items: list[Given]) -> Injected:
        tokens = self._count(text)
        return Injected(session=self._report.session, items=items, tokens=tokens, occasion=occasion)


def unfinished(
    db: apsw.Connection, holds: Holds, root: str, asker: str | None
) -> tuple[Session, Material] | None:
    """One of the worktree's last sessions, if it ended mid-task and nobody took it up."""
    others = [session for session in holds.held(db) if session != asker]
    taken = {
        item.brief
        for session in (others if asker else ())
        if sessions.require(db, session).size
        for _, event in recall.injections(db, session)
        for item in event.items
    }
    for last in queries.last_in_worktree(db, root, [*others, asker or ""]):
        if last.about.excluded or last.flushed < last.size or last.about.session in taken:
            continue
        if (material := briefs.material(db, last, last.policy)).unfinished:
            return last, material
    return None
