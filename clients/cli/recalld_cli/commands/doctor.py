"""Checking everything between an agent and its memory."""

from collections.abc import Iterator

from cyclopts import App

from recalld_cli import groups, output
from recalld_cli.checks import agents, daemon, space, store
from recalld_cli.checks.findings import Finding, failure
from recalld_cli.options import Json
from recalld_client.blocking import Client
from recalld_protocol import admin, bank, sync, teams
from recalld_protocol.agents import GetCapture
from recalld_protocol.errors import RecallError
from recalld_protocol.paths import Paths

_ANSWER_SECONDS = 20
_COLOURS = {"ok": "green", "warn": "yellow", "fail": "bold red"}


def doctor(*, json: Json = False) -> int:
    """Check the daemon, the store, the models and each harness. This changes nothing."""
    paths = Paths()
    wiring, wired = agents.wiring()
    findings = [*_ask_daemon(paths, wired), daemon.unit(paths), *store.files(paths), *wiring]
    failed = sum(each.state == "fail" for each in findings)
    if json:
        output.print_json({"ok": not failed, "checks": findings})
    else:
        _render(findings)
        output.say(f"{output.counted(failed, 'check')} failed." if failed else "No check failed.")
    return 1 if failed else 0


def register(app: App) -> None:
    app.command(doctor, group=groups.MOST_USED)


def _ask_daemon(paths: Paths, wired: list[str]) -> Iterator[Finding]:
    try:
        daemon.require_listening(paths)
        with Client(autostart=False, timeout=_ANSWER_SECONDS) as client:
            health, settings = client.call(admin.Status()), client.call(admin.GetConfig())
            yield daemon.process(health)
            yield from daemon.other_warnings(health, settings)
            yield from daemon.settings(settings)
            if health.rebuild:
                yield daemon.rebuild(health.rebuild)
                return
            yield from daemon.models(health)
            yield store.writes(health)
            if health.bank:
                yield daemon.bank(client.call(bank.Status(probe=True)))
            if health.space:
                yield from space.findings(client.call(sync.Status()))
            for team in client.call(teams.Status()).teams if health.teams else ():
                yield from space.findings(team)
            yield from agents.capture(client.call(GetCapture()), wired)
    except RecallError as error:
        yield failure("daemon", error)


def _render(findings: list[Finding]) -> None:
    width = max(len(each.check) for each in findings)
    for each in findings:
        output.say(
            (f"{each.state:6}", _COLOURS[each.state]), f"{each.check:{width}}  ", each.message
        )
        if each.remedy:
            output.say(" " * (width + 8), (each.remedy, "dim"))
