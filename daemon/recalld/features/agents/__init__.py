"""Live agents: who is at work, what each is told unasked, and what each has claimed."""

from collections.abc import Sequence
from pathlib import Path

from recalld.core.feature import Daemon, Feature
from recalld.features.agents import tables
from recalld.features.agents.briefing import Briefer
from recalld.features.agents.capture_health import CaptureHealth
from recalld.features.agents.claims import Claims
from recalld.features.agents.handoff import Handoffs
from recalld.features.agents.methods import Agents
from recalld.features.agents.pi import PiSettings
from recalld.features.agents.presence import Presence
from recalld.features.agents.reports import Reports
from recalld.features.agents.settings import AgentSettings
from recalld.features.agents.spool import Spool
from recalld.features.capture.follower import Follower
from recalld.features.leases.keeper import Keeper
from recalld.features.memory.mirror import Mirror
from recalld.features.recall.methods import Recall
from recalld.features.sessions.session_holds import Holds

__all__ = ["FEATURE", "handoff", "pi", "settings"]


def _build(daemon: Daemon) -> Sequence[object]:
    store, config = daemon.store, daemon.config
    holds, follower = daemon.built(Holds), daemon.built(Follower)
    presence = Presence(store, config, holds, follower)
    spool = Spool(Path(daemon.paths.spool), store, config, presence)
    claims = Claims(store, config, daemon.built(Keeper), holds)
    health = CaptureHealth(store, follower)
    recall, mirror = daemon.built(Recall), daemon.built(Mirror)
    handoffs = Handoffs(holds)
    briefer = Briefer(holds, claims, handoffs, recall, daemon.tokens.count)
    reports = Reports(
        store, config, mirror, follower, presence, spool, health, briefer, recall, daemon.rebuild
    )
    agents = Agents(store, config, holds, follower, claims, handoffs)
    return [presence, spool, claims, health, reports, agents]


FEATURE = Feature(
    projections=[tables.PROJECTION], settings=[AgentSettings, PiSettings], build=_build
)
