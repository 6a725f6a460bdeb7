"""Retention, as it applies to one session."""

from dataclasses import dataclass
from datetime import datetime

import apsw
from msgspec.structs import replace

from recalld.core.config import Settings
from recalld.features.callers import callers
from recalld.features.projects import queries as projects
from recalld.features.projects.folders import Folder
from recalld.features.retention import decision
from recalld.features.retention import queries as retention
from recalld.features.retention.decision import Pause
from recalld.features.retention.settings import RetentionSettings
from recalld.features.sessions import queries
from recalld.features.sessions.events import Described, Visit
from recalld.features.sessions.filters import Policy
from recalld_protocol.errors import Refusal
from recalld_protocol.overrides import RETAIN
from recalld_protocol.retention import Decider

_GENERATIONS_MAX = 16


@dataclass(frozen=True)
class RetentionTerms:
    """`retained` leaves any pause aside."""

    about: Described
    settings: RetentionSettings
    retained: bool
    decided_by: Decider
    pauses: list[Pause]

    @property
    def policy(self) -> Policy:
        return decision.policy(self.settings, subagent=self.about.subagent)

    def pause_at(self, moment: datetime) -> Pause | None:
        return next((pause for pause in self.pauses if pause.covers(moment)), None)

    def stores(self, now: datetime) -> bool:
        return self.retained and not self.pause_at(now)

    def check_flush(self) -> None:
        # A subagent's session is not one that the user knows, so name its parent.
        named = (self.about.subagent and self.about.parent) or self.about.session
        decision.guard(self.settings, named, self.about.extra_context)

    def check_saving(self, now: datetime) -> None:
        if self.pause_at(now):
            raise Refusal(
                "privacy", "Nothing is saved during a pause.", "The user can run `recall resume`."
            )
        if not self.retained:
            raise Refusal(
                "privacy",
                "Nothing is saved from a session whose retention is off.",
                f"The user can run `recall retain on --session {self.about.session}`.",
            )


def terms(db: apsw.Connection, settings: Settings, about: Described) -> RetentionTerms:
    """Refuses if the retention settings are wrong."""
    about = _inheriting(db, about)
    own = callers.settings_of(db, settings, about).settings
    retained, decider = _decide(db, settings, own, about)
    if retained and (visit := about.visiting):
        there = replace(about, folder=visit.project, root=visit.root, main=visit.main)
        allowed, by = _decide(
            db, settings, callers.settings_of(db, settings, there).settings, there
        )
        retained, decider = allowed, decider if allowed else by
    return RetentionTerms(about, decision.in_force(own), retained, decider, retention.pauses(db))


def working_in(db: apsw.Connection, about: Described, folder: Folder) -> Described:
    """The session while it works in this folder."""
    place = projects.identify(db, folder)[0]
    project = place.project
    chosen = (
        retention.of_project(db, project) is not None
        or projects.is_trusted(db, project)
        or projects.merged_into(db, project)
    )
    # Outside git, each folder is a project, but one within the session's own is hardly another.
    within = f"{place.root}/".startswith(f"{about.root}/")
    at_home = (project, place.root) == (about.folder, about.root) or (within and not chosen)
    return replace(about, visiting=None if at_home else Visit(project, place.root, place.main))


def check_saving(
    db: apsw.Connection, settings: Settings, session: str | None, now: datetime
) -> None:
    """Refuses words that come from a session of which nothing may be stored."""
    if session and (found := queries.find(db, session)):
        terms(db, settings, found.about).check_saving(now)


def _decide(
    db: apsw.Connection, settings: Settings, own: Settings, about: Described
) -> tuple[bool, Decider]:
    """A merged project stores only what both it and the one that it joined would."""
    choice = retention.of_project(db, about.folder)
    decided = decision.decide(own, about.retained, choice, about.marked)
    if not decided[0] or not (home := projects.home(db, about.folder)):
        return decided
    there = replace(about, folder=home.project, root=home.main, main=home.main)
    theirs = retention.of_project(db, home.project)
    at_home = callers.settings_of(db, settings, there).settings
    allowed = decision.decide(
        at_home, about.retained, choice if theirs is None else theirs, about.marked
    )
    return decided if allowed[0] else allowed


def _inheriting(db: apsw.Connection, about: Described) -> Described:
    """A fork or a subagent goes by its parent's choices until it makes its own."""
    child = about
    for _ in range(_GENERATIONS_MAX):
        if not child.parent or not (parent := queries.find(db, child.parent)):
            break
        inherited = {
            name: getattr(parent.about, name)
            for name in ("retained", "marked", "extra_context")
            if getattr(about, name) is None
        }
        if child.subagent:
            inherited["overrides"] = parent.about.overrides
        elif about.overrides.get(RETAIN) not in (None, parent.about.overrides.get(RETAIN)):
            # The fork was launched with a choice of its own.
            inherited.pop("retained", None)
        about, child = replace(about, **inherited), parent.about
    return about
