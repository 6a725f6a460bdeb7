"""The space that this store syncs with."""

from collections.abc import Iterator

from recalld_cli import output
from recalld_cli.checks.findings import Finding
from recalld_protocol.sync import SpaceStatus, SyncProblem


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
    for machine in space.machines:
        if machine.unconfirmed and not machine.own:
            erasures = output.counted(len(machine.unconfirmed), "erasure")
            yield Finding(
                "sync",
                "warn",
                f"{machine.name} has yet to confirm {erasures}, and may still hold the text.",
                f"Run `recall sync now` there, or `recall sync forget {machine.id}` if lost.",
            )
    for conflict in space.conflicts:
        yield Finding(
            "sync",
            "warn",
            f"Two machines changed {conflict.id} at once, and revision {conflict.revision} lost.",
            f"Compare them with `recall memory history {conflict.id}`. A new text settles it.",
        )
