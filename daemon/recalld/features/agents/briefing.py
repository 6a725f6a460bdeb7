"""What an agent is told unasked: the answer to its cues, worked out on one snapshot."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import apsw
from msgspec.structs import replace

import recalld_harnesses as harnesses
from recalld.core.privacy import audience
from recalld.core.store import sql
from recalld.core.text import fence, tokens
from recalld.features.agents import handoff, queries, rule_changes, tool_results, wording
from recalld.features.agents.claims import Claims
from recalld.features.agents.cues import Cue, Edit, Failure, Prompt, Read, Start, Subagent
from recalld.features.agents.draft import Draft
from recalld.features.agents.handoff import Handoffs
from recalld.features.agents.settings import AgentSettings
from recalld.features.briefs import brief, briefs
from recalld.features.briefs.brief import Material
from recalld.features.callers.callers import Caller
from recalld.features.memory import queries as memories
from recalld.features.recall import injections, quotes
from recalld.features.recall import queries as recall_queries
from recalld.features.recall.budget import Room
from recalld.features.recall.events import Given, Injected
from recalld.features.recall.methods import Recall
from recalld.features.recall.remote_source import Send
from recalld.features.recall.standing import Standing
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld.features.sessions.session_holds import Holds
from recalld_protocol import recall
from recalld_protocol.errors import Refusal

_RECALL_BYTES_MIN = 400


class Briefer:
    def __init__(
        self,
        holds: Holds,
        claims: Claims,
        handoffs: Handoffs,
        recall: Recall,
        count: Callable[[str], int],
    ) -> None:
        self._holds = holds
        self._claims = claims
        self._handoffs = handoffs
        self._recall = recall
        self._count = count

    def estimating(self) -> "Briefer":
        """One that does not wait for the token vocabulary."""
        return Briefer(self._holds, self._claims, self._handoffs, self._recall, tokens.estimate)

    def brief(
        self,
        db: apsw.Connection,
        caller: Caller,
        cues: Sequence[Cue],
        room: Room,
        *,
        provider: str | None,
        send: Send,
        subagent: str | None,
    ) -> Draft:
        """It only reads. Refuses if the provider may be sent nothing at all."""
        provider = provider or caller.settings[AgentSettings].provider
        cleared, max_bytes = audience.of(caller.settings, provider), room.left
        session = caller.session or sessions.require(db, caller.session_id or "")
        draft = Draft(caller, session, provider, cleared, room, self._count, subagent)
        if restated := _has_lost_rules(db, draft, cues):
            self._start(db, draft, "compacted")
        for cue in cues:
            match cue:
                case Start("start") if _is_briefed_at_prompt(session):
                    pass
                case Start():
                    self._start(db, draft, cue.occasion)
                case Prompt():
                    if not restated:
                        self._changed_rules(db, draft)
                    self._requested_handoff(db, draft, cue.text)
                    # A caller whose project is in doubt has no session, and gets no recall.
                    if cue.recall and caller.session:
                        self._search(db, draft, cue.text, max_bytes, send)
                case Edit():
                    self._claimed_files(db, draft, cue.paths)
                case Subagent():
                    _subagent_start(db, draft)
                case Failure():
                    tool_results.failure(db, draft, cue)
                case Read():
                    self._claimed_and_read(db, draft, cue.paths)
                    tool_results.files(db, draft, cue.paths)
        return draft

    async def finish(self, draft: Draft) -> None:
        """Follows the snapshot and any remote query: add the best of what recall found."""
        if draft.found:
            injected, recalled = await self._recall.choose(draft.found)
            if injected:
                draft.texts.append(recalled.text)
                draft.events.append(injected)

    def _start(self, db: apsw.Connection, draft: Draft, occasion: str) -> None:
        """When room is short it goes to rules first, then the brief, the other agents, and pins."""
        settings, session = draft.caller.settings[AgentSettings], draft.session
        in_force = memories.cleared(db, draft.caller, draft.audience)
        standing = Standing(draft.room, [wording.GUIDANCE] * settings.guidance)
        standing.add(each for each in in_force if each.kind == "rule")
        if occasion == "resume":
            # The conversation still holds what it was given before.
            known = wording.known_standing(_logged(db, draft)) or {}
            _, gone = rule_changes.since(db, draft, known, in_force)
            rule_changes.add(draft, [], gone)
        # In the log, what holds now must follow what was withdrawn.
        position = len(draft.events)
        if settings.briefs and occasion == "compacted" and session.size:
            _add_brief(db, draft, "brief", wording.OWN_BRIEF, session, briefs.material(db, session))
        if settings.briefs and occasion == "start":
            self._handoff(db, draft)
        if settings.peers and occasion != "compacted":
            self._peers(db, draft)
        standing.add(each for each in in_force if each.kind == "pin")
        draft.standing = standing.text()
        draft.events.insert(position, draft.event(occasion, draft.standing, standing.items))

    def _changed_rules(self, db: apsw.Connection, draft: Draft) -> None:
        logged = _logged(db, draft)
        if (known := wording.known_standing(logged)) is None:
            # The hook at the session's start did not get through, or was told nothing.
            self._start(db, draft, "resume" if logged or draft.session.flushed else "start")
        else:
            in_force = memories.cleared(db, draft.caller, draft.audience)
            rule_changes.add(draft, *rule_changes.since(db, draft, known, in_force))

    def _search(
        self, db: apsw.Connection, draft: Draft, prompt: str, max_bytes: int, send: Send
    ) -> None:
        left = max_bytes - fence.size("\n\n".join((draft.standing, *draft.texts, "")))
        if left < _RECALL_BYTES_MIN:
            return
        asked = recall.Recall(
            query=prompt,
            session=draft.session_id,
            auto=True,
            max_bytes=left,
            provider=draft.provider,
        )
        with suppress(Refusal):
            draft.found = self._recall.find(db, draft.caller, asked, send, unlogged=draft.events)

    def _handoff(self, db: apsw.Connection, draft: Draft) -> None:
        root = draft.session.about.root
        if root and (found := self._handoffs.find(db, root, draft.caller, asked=False)):
            _add_brief(db, draft, "handoff", wording.HANDOFF, *found)

    def _requested_handoff(self, db: apsw.Connection, draft: Draft, prompt: str) -> None:
        root, wanted = draft.session.about.root, draft.caller.settings[AgentSettings].briefs
        # The transcript may have this very prompt already.
        asked = handoff.is_asked_for(prompt, opens_session=draft.session.size <= 1)
        if not (root and wanted and asked) or any(e.occasion == "handoff" for e in draft.events):
            return
        found = self._handoffs.find(db, root, draft.caller, asked=True)
        if found and not handoff.was_given(db, found[0], draft.session_id):
            _add_brief(db, draft, "handoff", wording.HANDOFF, *found)

    def _peers(self, db: apsw.Connection, draft: Draft) -> None:
        found = queries.with_holds(db, draft.caller) if draft.caller.project else []
        others = (each.about for each in found if each.about.session != draft.session_id)
        live = [about for about in others if self._holds.is_held(db, about.session)]
        claims = self._claims.by_session(db)
        peers = [(about, claims.get(about.session, [])) for about in live]
        draft.add("peers", wording.peers_block(draft.room, peers), [])

    def _claimed_files(self, db: apsw.Connection, draft: Draft, paths: list[str]) -> None:
        taken = self._claims.against(db, draft.session.about, paths)
        _add_claims(draft, taken, wording.CLAIMED)

    def _claimed_and_read(self, db: apsw.Connection, draft: Draft, paths: list[str]) -> None:
        """A warning before an edit arrives only with its result. This one is in time."""
        wanted = draft.caller.settings[AgentSettings].peers
        if wanted and (taken := self._claims.against(db, draft.session.about, paths)):
            given = injections.in_context(db, draft.caller, draft.subagent)
            known = {token for event in given for token in event.claims}
            new = {token: text for token, text in taken.items() if token not in known}
            _add_claims(draft, new, wording.CLAIMED_AND_READ)


def _is_briefed_at_prompt(session: Session) -> bool:
    name = session.about.harness
    return name in harnesses.NAMES and harnesses.named(name).is_briefed_at_prompt


def _has_lost_rules(db: apsw.Connection, draft: Draft, cues: Sequence[Cue]) -> bool:
    """Whether a compaction has taken them, in a harness that runs no hook after one."""
    name = draft.session.about.harness
    if draft.subagent or not draft.session.compactions or name not in harnesses.NAMES:
        return False
    if harnesses.named(name).reports_compacted or any(isinstance(cue, Start) for cue in cues):
        return False
    since = recall_queries.injections(db, draft.session_id, draft.session.compactions)
    return all(event.occasion not in wording.STANDING_OCCASIONS for _, event in since)


def _add_claims(draft: Draft, taken: dict[int, str], preamble: str) -> None:
    draft.room.take(fence.block([""], preamble))
    items = {
        token: item
        for token, text in taken.items()
        if draft.room.take(item := fence.item(text, ""))
    }
    if text := fence.block(list(items.values()), preamble):
        draft.texts.append(text)
        draft.events.append(replace(draft.event("claim", text, []), claims=list(items)))


def _subagent_start(db: apsw.Connection, draft: Draft) -> None:
    """No guidance, since it may have no memory tools, and no brief, since it has its task."""
    if not draft.caller.settings[AgentSettings].subagents:
        return
    in_force = memories.cleared(db, draft.caller, draft.audience)
    standing = Standing(draft.room, [])
    for kind in ("rule", "pin"):
        standing.add(each for each in in_force if each.kind == kind)
    if standing.items:
        draft.standing = standing.text()
        draft.events.append(draft.event("subagent", draft.standing, standing.items))


def _logged(db: apsw.Connection, draft: Draft) -> list[Injected]:
    logged = recall_queries.injections(db, draft.session_id)
    return [event for _, event in logged if not event.subagent]


def _add_brief(
    db: apsw.Connection, draft: Draft, occasion: str, preamble: str, of: Session, material: Material
) -> None:
    at = sql.moment(of.updated_at or 0)
    key = sessions.at_position(db, of, of.size)[1]
    block, text = wording.brief_block(draft.room, preamble, of.about, at, material)
    quote = quotes.of(text, brief.render(material))
    draft.add(occasion, block, [Given(key=key, brief=of.about.session, quote=quote)])
