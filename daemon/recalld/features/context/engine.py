"""From a request for a plan to the plan and its manifest. It never writes to the store."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import takewhile
from typing import Literal

import apsw
import msgspec
import structlog

from recalld.core.config import Settings
from recalld.core.privacy import audience
from recalld.core.text.tokens import TokenCounter
from recalld.features.callers import callers as places
from recalld.features.context import profiles
from recalld.features.context.branches import Branch
from recalld.features.context.parts import Part
from recalld.features.context.planner import Inputs, Memo, NoPlan, Planner
from recalld.features.context.settings import ContextSettings
from recalld.features.context.supplements import Retriever
from recalld.features.retention.unstored import Unstored
from recalld.features.sessions import queries
from recalld.features.sessions.placement import Arrival
from recalld.features.sessions.queries import Session
from recalld_protocol.context import Category, MakePlan, Manifest, Plan
from recalld_protocol.errors import Refusal

logger = structlog.get_logger()


@dataclass
class Workspace:
    """What is kept from one plan of a session to its next. One plan uses it at a time."""

    branch: Branch = field(default_factory=Branch)
    memo: Memo = field(default_factory=Memo)
    last: list[Part] = field(default_factory=list)
    last_overhead: int | None = None


@dataclass(frozen=True)
class OffDisk:
    """The session's entries that are only in memory. Some after `lost_after` have gone."""

    arrivals: Sequence[Arrival] = ()
    leaf: str | None = None
    lost_after: int | None = None

    @classmethod
    def of(cls, unstored: Unstored, session: str) -> "OffDisk":
        return cls(unstored.of(session), unstored.leaf_of(session))


class Engine:
    def __init__(self, tokens: TokenCounter, retriever: Retriever) -> None:
        self._tokens = tokens
        self._retriever = retriever

    @property
    def estimator(self) -> Literal["exact", "estimated"]:
        return "exact" if self._tokens.is_exact() else "estimated"

    def plan(
        self,
        db: apsw.Connection,
        settings: Settings,
        params: MakePlan,
        space: Workspace,
        held: OffDisk,
        ratio: float = 1,
        own: ContextSettings | None = None,
    ) -> tuple[Plan, Manifest]:
        """`settings` are the user's. Any failure but one of privacy gives the host's context.

        `own` takes the place of the session's [context], whatever its project says.
        """
        session = queries.require(db, params.session)
        own = own or places.settings_of(db, settings, session.about).settings[ContextSettings]
        inputs = Inputs(
            session=session,
            branch=branch_of(db, session, params.leaf, space.branch, held),
            params=params,
            audience=audience.of(settings, params.model.provider),
            limits=profiles.limits(own, params.model, ratio if own.calibrate else 1),
            step_target=profiles.limits(own, params.model).target,
            artifact_chars=own.artifact_chars,
            memories=db.execute("SELECT max(num) FROM memories").get or 0,
            lost_after=held.lost_after,
        )
        if space.memo.audience != inputs.audience:
            space.memo = Memo(inputs.audience)
        planner = Planner(db, inputs, space.memo, self._tokens.count)
        planned, fallback = self._attempt(db, settings, planner, params.session)
        mode = params.mode or own.mode
        managed = mode == "managed" and not fallback
        sent = planned if managed else planner.host_context()
        space.memo.turn_over()
        manifest = self._manifest(inputs, space, sent if fallback else planned, mode, fallback)
        tokens = params.overhead_tokens + sum(part.tokens for part in sent)
        # A host keeps some messages from before its compaction, and does not say which.
        manifest.host_tokens = None if managed or session.compacted else tokens
        plan = Plan(
            items=[part.item for part in sent if part.item],
            tokens=tokens,
            hard_limit=inputs.limits.hard,
            manifest=manifest.id,
            managed=managed,
            fallback=fallback,
        )
        return plan, manifest

    def _attempt(
        self, db: apsw.Connection, settings: Settings, planner: Planner, session: str
    ) -> tuple[list[Part], str | None]:
        try:
            return planner.plan(places.resolve(db, settings, session, None), self._retriever), None
        except NoPlan as reason:
            return [], str(reason)
        except Refusal as refusal:
            if refusal.kind == "privacy":
                raise
            return [], f"a refusal of the kind {refusal.kind}"
        except (apsw.CorruptError, apsw.NotADBError):
            # The store rebuilds its read model, and asks again.
            raise
        except Exception:
            logger.exception("a plan failed")
            return [], "a fault in recalld, which its log locates"

    def _manifest(
        self,
        inputs: Inputs,
        space: Workspace,
        planned: list[Part],
        mode: Literal["managed", "observer"],
        fallback: str | None,
    ) -> Manifest:
        params, nodes = inputs.params, inputs.branch.nodes
        sent = [part for part in planned if part.item]
        included = [line for part in planned for line in part.included]
        categories: Counter[Category] = Counter({"overhead": params.overhead_tokens})
        for line in included:
            categories[line.category] += line.tokens
        same = takewhile(
            lambda pair: pair[0].item == pair[1].item, zip(sent, space.last, strict=False)
        )
        reused = params.overhead_tokens + sum(part.tokens for part, _ in same)
        reused *= space.last_overhead == params.overhead_tokens
        space.last, space.last_overhead = sent, params.overhead_tokens
        leaf = nodes[-1].id if nodes else None
        # The same plan has the same id. It is no hash of any text.
        identity = msgspec.json.encode((params, leaf, mode, inputs.limits, included))
        return Manifest(
            id=f"p_{hashlib.sha256(identity).hexdigest()[:16]}",
            session=params.session,
            leaf=leaf,
            at=datetime.now(UTC),
            model=params.model,
            mode=mode,
            fallback=fallback,
            estimator=self.estimator,
            limits=inputs.limits,
            tokens=categories.total(),
            host_tokens=None,
            reused_tokens=reused,
            categories=dict(+categories),
            included=included,
            excluded=[line for part in planned for line in part.excluded],
        )


def branch_of(
    db: apsw.Connection, session: Session, leaf: str | None, stored: Branch, held: OffDisk
) -> Branch:
    """The branch that ends at `leaf`, by default the active one."""
    in_memory = any(arrival.id == leaf for arrival in held.arrivals)
    position = queries.position_of(db, session, leaf) if leaf and not in_memory else session.leaf
    stored.move_to(db, session, position)
    if not held.arrivals:
        return stored
    return stored.including(held.arrivals, leaf or held.leaf)
