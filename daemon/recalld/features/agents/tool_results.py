"""What an agent is told once a tool has answered: precedents for its error or its file."""

from collections.abc import Iterator, Sequence
from itertools import islice

import apsw

from recalld.core.privacy.audience import UNMARKED
from recalld.core.store import sql
from recalld.core.text import fence
from recalld.features.agents import claims, wording
from recalld.features.agents.cues import Failure
from recalld.features.agents.draft import Draft
from recalld.features.agents.settings import AgentSettings
from recalld.features.drift import labels
from recalld.features.episodes import excerpts
from recalld.features.history import evidence
from recalld.features.precedents import queries, remedies
from recalld.features.precedents.file_notes import Note
from recalld.features.precedents.queries import Source
from recalld.features.precedents.remedies import Attempt
from recalld.features.precedents.runs import Run
from recalld.features.recall import injections, quotes
from recalld.features.recall import queries as recall
from recalld.features.recall.events import Given
from recalld.features.recall.settings import AutoRecallSettings
from recalld.features.sessions import description, handles
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.activity import Ran

_ERROR_CHARS = 120
_FILES_MAX = 2
_UNAIDED_SESSIONS = 2


def failure(db: apsw.Connection, draft: Draft, cue: Failure) -> None:
    if not (draft.caller.settings[AgentSettings].failures and _wants_history(draft)):
        return
    run = Run(Ran(cue.command, cue.failed, UNMARKED.masked(cue.output)))
    for error, line in run.errors.items() if run.may_have_failed else ():
        found = queries.attempts(db, draft.caller, error)
        known = [(attempt, source) for attempt, source in found if _is_wanted(db, draft, source)]
        if remedy := remedies.best((attempt for attempt, _ in known), run):
            source = next(source for attempt, source in known if attempt is remedy)
            if not (_has_seen(db, draft, source) or _is_obvious(db, known)):
                lead = f"{excerpts.clipped(line.text, _ERROR_CHARS)}\n"
                harness = sessions.by_number(db, source.session).about.harness
                _add(db, draft, "failure", wording.FIXED, source, [harness], remedy.text, lead)
            return


def files(db: apsw.Connection, draft: Draft, paths: list[str]) -> None:
    """One note for a file, so reading it again brings no second."""
    if not (draft.caller.settings[AgentSettings].files and _wants_history(draft)):
        return
    for note, source in islice(_unseen_notes(db, draft, paths), _FILES_MAX):
        session = sessions.by_number(db, source.session)
        hit = evidence.cite(db, session, note.position, note.text, note.text)
        (hit,) = labels.labelled(db, draft.caller, None, [hit], [note.path])
        about = [str(hit.role), *[note.path] * (len(paths) > 1), *hit.labels]
        _add(db, draft, "file", wording.OF_FILE, source, about, note.text)


def _unseen_notes(
    db: apsw.Connection, draft: Draft, paths: list[str]
) -> Iterator[tuple[Note, Source]]:
    for path in dict.fromkeys(claims.within(draft.session.about, each) for each in paths):
        found = (
            each for each in queries.notes(db, draft.caller, path) if _is_wanted(db, draft, each[1])
        )
        best = min(found, key=lambda each: each[0].kind, default=None)
        if best and not _has_seen(db, draft, best[1]):
            yield best


def _is_obvious(db: apsw.Connection, known: Sequence[tuple[Attempt, Source]]) -> bool:
    """Every session that met the error mended it at once, and several did so without being told."""
    if not all(attempt.at_once for attempt, _ in known):
        return False
    unaided = 0
    for number in {source.session for _, source in known}:
        about = sessions.by_number(db, number).about
        logged = recall.injections(db, (about.subagent and about.parent) or about.session)
        unaided += all(event.occasion != "failure" for _, event in logged)
    return unaided >= _UNAIDED_SESSIONS


def _wants_history(draft: Draft) -> bool:
    """A caller whose project is in doubt has no session."""
    settings = draft.caller.settings[AutoRecallSettings]
    return bool(draft.caller.session) and settings.enabled and "entry" in settings.kinds


def _is_wanted(db: apsw.Connection, draft: Draft, source: Source) -> bool:
    settings = draft.caller.settings[AutoRecallSettings]
    tagged = draft.caller.tag_filter(settings.tags, settings.tags_match, settings.tag_groups)
    if not tagged:
        return True
    about = sessions.by_number(db, source.session).about
    return tagged.admits(about.tags, description.all_automatic_tags(about))


def _has_seen(db: apsw.Connection, draft: Draft, source: Source) -> bool:
    """It was given before, or is part of the model's own conversation."""
    given = injections.in_context(db, draft.caller, draft.subagent)
    if any(item.key == source.key for event in given for item in event.items):
        return True
    query = "SELECT 1 FROM members WHERE entry = ? AND session = ? AND position > ?"
    own = (source.entry, draft.session.num, draft.session.compacted)
    return not draft.subagent and bool(db.execute(query, own).get)


def _add(
    db: apsw.Connection,
    draft: Draft,
    occasion: str,
    preamble: str,
    source: Source,
    about: list[str],
    text: str,
    lead: str = "",
) -> None:
    """The `lead` is the agent's own output, of which the log keeps nothing."""
    caveat = wording.caveat(sessions.by_number(db, source.session).about)
    heading = " | ".join(
        (f"{sql.moment(source.at):%Y-%m-%d}", *about, *caveat, handles.of(db, source.entry))
    )
    block = fence.block([fence.item(heading, lead + text)], preamble)
    if draft.room.take(block):
        quote = quotes.of(text, queries.wording(db, source.key))
        draft.add(occasion, block, [Given(key=source.key, quote=quote)])
