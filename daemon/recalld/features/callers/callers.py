"""Where a request comes from: its session, its project, and the settings in force there."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import apsw
from msgspec.structs import replace

from recalld.core import tags
from recalld.core.config import Settings
from recalld.core.privacy.settings import PrivacySettings
from recalld.core.store import sql
from recalld.features.projects import local
from recalld.features.projects import queries as projects
from recalld.features.projects.events import Seen
from recalld.features.projects.folders import Folder
from recalld.features.sessions import description, queries
from recalld.features.sessions.events import Described
from recalld.features.sessions.queries import Session
from recalld_protocol.errors import Refusal
from recalld_protocol.tags import Match, TagGroup


@dataclass(frozen=True)
class Caller:
    """With neither a session nor a folder, a request reaches `everywhere`."""

    settings: Settings
    everywhere: bool = False
    session_id: str | None = None
    session: Session | None = None
    project: str | None = None
    # What was stored before a project got its local name is still its own.
    folder: str | None = None
    automatic: dict[str, str] = field(default_factory=dict)
    # The other ids of a project that was merged from several.
    merged: tuple[str, ...] = ()

    @property
    def bindings(self) -> dict[str, str | int | None]:
        """For the conditions `IN_PROJECT` and those like it."""
        return {
            "everywhere": self.everywhere,
            "projects": sql.as_json([self.project or "", self.folder or "", *self.merged]),
            "own": self.session.num if self.session else 0,
            "own_id": self.session_id,
        }

    @property
    def stamped_tags(self) -> tuple[str, ...]:
        """The tags that a write from here gets without asking."""
        return (*self.settings[tags.TagSettings].constant, *self.automatic.values())

    def tag_filter(
        self, wanted: Sequence[str] | None, match: Match, groups: Sequence[TagGroup]
    ) -> tags.TagFilter | None:
        stored_form = self.settings[PrivacySettings].stored_label
        return tags.make_filter(wanted, match, groups, self.automatic, stored_form)


# Sessions without a folder form a project of their own.
IN_PROJECT = """(
    :everywhere
    OR coalesce(s.project, '') IN (SELECT value FROM json_each(:projects))
    OR s.folder IN (SELECT value FROM json_each(:projects))
    OR s.visited NOT NULL AND EXISTS (
        SELECT 1 FROM json_each(s.visited) WHERE value IN (SELECT value FROM json_each(:projects))
    )
)"""


def resolve(
    db: apsw.Connection, settings: Settings, session: str | None, folder: Folder | None
) -> Caller:
    """A session's own folder comes before the request's. Fails closed, as `settle` does."""
    if session is None and folder is None:
        return Caller(settings, everywhere=True)
    stored = queries.find(db, session) if session else None
    about = stored.about if stored else Described(session=session or "", harness="")
    if folder and not about.folder:
        about = located(about, folder, projects.identify(db, folder)[0])
    about, settings = settle(db, settings, about)
    automatic = description.automatic_tags(about)
    project, merged = description.project_of(about), projects.merged_ids(db, about.folder)
    return Caller(settings, False, session, stored, project, about.folder, automatic, merged)


def project_ids(db: apsw.Connection, settings: Settings, folder: Folder) -> tuple[str, ...]:
    """The id that its folder gives it, the one from a name in its settings, and merged ones."""
    named = None
    with suppress(Refusal):
        named = resolve(db, settings, None, folder).project
    own = projects.identify(db, folder)[0].project
    return (own, named or own, *projects.merged_ids(db, own))


def located(about: Described, folder: Folder, place: Seen) -> Described:
    return replace(
        about,
        cwd=folder.cwd,
        root=place.root,
        main=place.main,
        folder=place.project,
        folder_name=place.name,
        machine=None,
    )


def settle(db: apsw.Connection, settings: Settings, about: Described) -> tuple[Described, Settings]:
    """Apply the project's own settings as they are now.

    Refuses if they are invalid, or lost a name that the session has used: guessing could put
    one project's history into another.
    """
    own = settings_of(db, settings, about)
    if about.folder and not (about.detached or about.machine):
        if own.problem or (about.local_name and not own.name):
            lost = f"the name {about.local_name} that this session used is no longer set"
            raise local.unresolved(own.problem or lost, about.session or None)
        about = replace(about, local_name=own.name)
    constant = tuple(own.settings[tags.TagSettings].constant)
    about = description.with_home(about, projects.home(db, about.folder))
    return replace(about, constant_tags=constant), own.settings


def settings_of(db: apsw.Connection, settings: Settings, about: Described) -> local.ProjectSettings:
    """The user's settings, under the project's own, under those of the agent's launch."""
    own = local.ProjectSettings(settings)
    if about.folder and about.root and about.main and not about.machine:
        own = local.load(db, settings, about.folder, about.root, about.main)
    launched = {name: value for name, value in about.overrides.items() if value}
    return dataclasses.replace(own, settings=own.settings.with_environment(launched, "launch"))
