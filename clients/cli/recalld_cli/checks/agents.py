"""Whether each harness is wired, and whether its sessions are really recorded."""

import os
from collections.abc import Iterator
from datetime import datetime

import recalld_harnesses as harnesses
from recalld_cli import output
from recalld_cli.checks import versions
from recalld_cli.checks.findings import Finding, failure
from recalld_harnesses.shared.wiring.harness import Wiring, located, recall_path
from recalld_protocol import agents
from recalld_protocol.errors import RecallError


def wiring() -> tuple[list[Finding], list[str]]:
    """The findings, and the names of the harnesses that are wired."""
    findings, wired, unwired = [], [], []
    for kind in (each for each in harnesses.every() if each.wiring.is_installed()):
        if not kind.wiring.is_possible:
            continue
        try:
            harness = kind.wiring()
            if harness.wired_paths() or harness.was_wired:
                wired.append(kind.name)
                findings += _faults(harness) or [Finding(kind.name, "ok", "Wired.")]
                findings += versions.unknown(kind)
            else:
                unwired.append(kind.name)
        except RecallError as error:
            findings.append(failure(kind.name, error))
    # Next to a wired harness, an unwired one may well be the user's choice.
    findings += [
        Finding(name, "warn" if wired else "fail", "Not wired.", f"Run `recall setup {name}`.")
        for name in unwired
    ]
    none = Finding("harnesses", "warn", harnesses.none_found(), "Name one to `recall setup`.")
    return findings or [none], wired


def capture(status: agents.Capture, wired: list[str]) -> Iterator[Finding]:
    for stall in status.stalls:
        backlog = f"{output.counted(stall.backlog_lines, 'line')}, {stall.backlog_bytes:,} bytes"
        yield Finding(
            f"{stall.harness} capture",
            "fail",
            f"{stall.path} is not being recorded: {stall.cause.rstrip('.')}. "
            f"Backlog: {backlog}. Last good capture: {_time(stall.captured_at)}.",
            stall.hint,
        )
    seen = {each.harness: each for each in status.harnesses}
    followed = (name for name in wired if harnesses.named(name).is_followed)
    for name in dict.fromkeys([*followed, *seen]):
        if any(stall.harness == name for stall in status.stalls):
            continue
        if name in seen and (captured_at := seen[name].captured_at):
            yield Finding(f"{name} capture", "ok", f"Last capture: {_time(captured_at)}.")
        elif name in seen and (reported_at := seen[name].reported_at):
            yield Finding(
                f"{name} capture",
                "warn",
                f"A session reported at {_time(reported_at)}, but nothing has been stored.",
                "If you have sent it a prompt, check that retention is on: `recall config`.",
            )
        else:
            yield Finding(
                f"{name} capture",
                "warn",
                "No session has reported yet.",
                "Start a new session and send a prompt.",
            )


def _faults(harness: Wiring) -> list[Finding]:
    name = harness.harness.name
    remedy = f"Run `recall setup {name}`."
    paths = dict.fromkeys(harness.wired_paths())
    if gone := [path for path in paths if not (os.path.isdir(path) or located(path))]:
        message = f"Wired to {' and '.join(gone)}, which no longer exists or cannot be run."
        return [Finding(name, "fail", message, remedy)]
    findings = [failure(name, obstacle) for obstacle in harness.obstacles()]
    harness.wire(recall_path())
    return findings + [
        Finding(name, "fail", f"{file.path} needs a change: {change}.", remedy)
        for file in harness.files
        for change in file.changes
    ]


def _time(moment: datetime | None) -> str:
    return output.when(moment) if moment else "never"
