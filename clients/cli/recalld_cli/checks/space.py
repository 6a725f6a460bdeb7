"""The spaces that this store syncs with."""

import shlex
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from recalld_cli import output
from recalld_cli.checks.findings import Finding
from recalld_protocol.sync import Machine, SpaceStatus, SyncProblem
from recalld_protocol.teams import Team

_AWAY = timedelta(days=30)
_REPAIR_SHOWN = timedelta(days=7)


def name_of(machine: Machine) -> str:
    return f"{machine.member} on {machine.name}" if machine.member else machine.name


def is_failure(problem: SyncProblem) -> bool:
    return problem.kind not in ("waiting", "clock")


def findings(space: SpaceStatus) -> list[Finding]:
    fine = f"{space.place}: {output.counted(len(space.machines), 'machine')}."
    return list(troubles(space)) or [Finding("sync", "ok", fine)]


def troubles(space: SpaceStatus) -> Iterator[Finding]:
    for each in space.problems:
        yield Finding("sync", "fail" if is_failure(each) else "warn", each.message, each.remedy)
    if space.undeleted:
        message = f"The place still has {output.counted(space.undeleted, 'object')} to erase."
        yield Finding("sync", "warn", message, "Run `recall sync now`.")
    if space.repaired_at and datetime.now(UTC) - space.repaired_at < _REPAIR_SHOWN:
        yield Finding(
            "sync",
            "warn",
            f"{space.place} was found emptied or rolled back at {output.when(space.repaired_at)},"
            " and this machine has put its part back.",
            "Run `recall sync now` on the others. To be rid of a space, `recall sync leave` first.",
        )
    option = f" --project {shlex.quote(space.root)}" if isinstance(space, Team) else ""
    for machine in space.machines:
        if trouble := None if machine.own else _trouble_with(machine):
            forget = f"recall sync forget {machine.id}{option}"
            remedy = f"Run `recall sync now` there, or `{forget}` if lost."
            yield Finding("sync", "warn", f"{name_of(machine)} {trouble}.", remedy)
    if isinstance(space, Team) and space.offers:
        yield Finding(
            "sync",
            "warn",
            f"Teammates offer {output.counted(len(space.offers), 'rule or pin', 'rules or pins')}.",
            "See `recall sync status`, then `recall sync accept ID` or `recall sync decline ID`.",
        )
    for conflict in space.conflicts:
        yield Finding(
            "sync",
            "warn",
            f"Two machines changed {conflict.id} at once, and revision {conflict.revision} lost.",
            f"Compare them with `recall memory history {conflict.id}`. A new text settles it.",
        )


def _trouble_with(machine: Machine) -> str | None:
    if machine.unconfirmed:
        erasures = output.counted(len(machine.unconfirmed), "erasure")
        return f"has yet to confirm {erasures}, and may still hold the text"
    if machine.behind and datetime.now(UTC) - machine.written_at > _AWAY:
        changes = output.counted(machine.behind, "change")
        return f"has been away since {output.when(machine.written_at)}, and lacks {changes}"
    return None
