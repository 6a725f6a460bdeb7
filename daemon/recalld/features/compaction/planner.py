"""What it takes to summarise a branch, given the summaries and jobs that there are."""

import hashlib
from dataclasses import dataclass
from itertools import count

import apsw
import msgspec

from recalld.core.config import Settings
from recalld.core.privacy.audience import Audience
from recalld.features.callers import callers
from recalld.features.compaction import queries, summariser, summary_steps
from recalld.features.compaction.events import Cover, Summarised
from recalld.features.compaction.settings import CompactionSettings
from recalld.features.compaction.summary_steps import Sized, Sizes, SummaryStep
from recalld.features.jobs.events import JobQueued
from recalld.features.jobs.recipes import Sieve
from recalld.features.jobs.settings import JobSettings
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import BranchEntry, Session
from recalld_protocol.errors import Refusal


@dataclass(frozen=True)
class Work:
    """`overflow` stands for the entries after `base` that are too many to give a model."""

    base: Summarised | None
    overflow: Summarised | None
    steps: list[SummaryStep]
    jobs: list[JobQueued]

    @property
    def root(self) -> str | None:
        return self.steps[-1].id if self.steps else self.base.id if self.base else None


class Planning:
    """For one branch, from its root through the position `last`, on one snapshot."""

    def __init__(
        self,
        db: apsw.Connection,
        settings: Settings,
        session: Session,
        last: int | None,
        audience: Audience,
    ) -> None:
        if not last:
            message = f"The session {session.about.session} has no stored entries."
            raise Refusal("not_found", message, "Append its entries first.")
        self._db = db
        self._audience = audience
        self.session = session
        self.links = sessions.climb(db, session, last)
        self.settings = callers.settings_of(db, settings, session.about).settings[
            CompactionSettings
        ]
        self._sizes = Sizes.of(settings[JobSettings].request_tokens, self.settings.summary_tokens)

    def base(self) -> Summarised | None:
        positions = [link.position for link in self.links]
        return queries.best_prefix(self._db, self.session, positions, self._audience)

    def extractive(self, first: int = 0, stop: int | None = None) -> Summarised:
        links = self.links[first:stop]
        keys = self._key(links[0]), self._key(links[-1])
        cover = Cover(first=keys[0], last=keys[1], entries=len(links), start=keys[0])
        id = self._id(cover, "extractive")
        return queries.find(self._db, id) or summariser.extractive(
            self._db, self.session, id, cover
        )

    def work(self, tokens: summariser.Count) -> Work:
        base = self.base()
        done = base.cover.entries if base else 0
        if done == len(self.links):
            return Work(base, None, [], [])
        entries = self._newest(self.links[done:], tokens)
        skipped = len(self.links) - done - len(entries)
        overflow = self.extractive(done, done + skipped) if skipped else None
        earlier = [SummaryStep(each.id, each.cover) for each in (base, overflow) if each]
        steps = summary_steps.steps(earlier, entries, self._sizes, self._name)
        return Work(base, overflow, steps, [self._job(step) for step in steps])

    def _newest(self, links: list[BranchEntry], tokens: summariser.Count) -> list[Sized]:
        """As many as the segments hold, starting with no tool's result."""
        left = self.settings.max_segments * self._sizes.room
        taken: list[tuple[BranchEntry, Sized]] = []
        for link in reversed(links):
            blocks = sessions.blocks(self._db, link.entry)
            text = summariser.quoted(
                link.role, list(summariser.spelled(blocks, Sieve(self._audience)))
            )
            taken.append((link, Sized(self._key(link), tokens(text) + 1, blocks)))
            left -= taken[-1][1].tokens
            if left <= 0 and link.role != "tool":
                break
        return [sized for _, sized in reversed(taken)]

    def _job(self, step: SummaryStep) -> JobQueued:
        spec = summariser.Spec(
            cover=step.cover,
            allowed=sorted(self._audience.allowed),
            request_tokens=self._sizes.request,
            output_tokens=self._sizes.output,
        )
        return JobQueued(
            job=step.id,
            kind="summary",
            session=self.session.about.session,
            spec=msgspec.to_builtins(spec),
            after=list(step.cover.children),
            tokens=step.cost(self._sizes),
        )

    def _name(self, cover: Cover) -> str:
        """The same work has the same id, so none is done twice, unless a model failed at it."""
        for attempt in count():
            id = self._id(cover, sorted(self._audience.allowed), attempt)
            if not (stored := queries.find(self._db, id)) or stored.model:
                break
        return id

    def _id(self, *identity: object) -> str:
        named = msgspec.json.encode((self.session.about.session, identity))
        return f"s_{hashlib.sha256(named).hexdigest()[:16]}"

    def _key(self, link: BranchEntry) -> str:
        return sessions.at_position(self._db, self.session, link.position)[1]
