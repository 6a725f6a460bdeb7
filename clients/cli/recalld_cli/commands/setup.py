"""Connecting every installed harness in one step, and taking that back."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter
from msgspec import Struct

import recalld_harnesses as harnesses
from recalld_cli import asking, connection, groups, managers, options, output
from recalld_cli.commands.daemon import stop_daemon
from recalld_cli.commands.importing import import_with_progress, render_import
from recalld_cli.commands.lessons import suggest_lessons
from recalld_cli.commands.projects import suggest_merges
from recalld_cli.harness_names import HarnessName
from recalld_cli.options import Json
from recalld_cli.own_settings import OwnSettings
from recalld_client import launch
from recalld_harnesses.shared.walking import files_in
from recalld_harnesses.shared.wiring.harness import recall_path
from recalld_protocol import admin
from recalld_protocol.errors import RecallError
from recalld_protocol.paths import Paths
from recalld_protocol.sessions import Imported

Planner = Literal["off", "observer", "managed"]
ServiceStep = Literal["install", "remove", "keep", "none"]
_PLANNER = "pi.planner"
_FOLLOW = "notes.follow"
_WITH_NOTES = " and the agents' own notes, and keep following those"
_MANAGED = "Let recalld choose what pi's model is sent, so that long sessions need no compaction?"
_SERVICE_NOTES = {
    "install": "install the user service, which starts the daemon",
    "remove": "stop and remove the user service",
    "keep": "the user service is in place",
    "none": "none; the daemon starts on demand",
}


class Problem(Struct):
    message: str
    hint: str


class FileChanges(Struct):
    path: str
    changes: list[str]


class HarnessChanges(Struct):
    """With an `error`, the harness is left alone. `to_do` is what only the user can do."""

    name: str
    files: list[FileChanges] = []
    to_do: list[Problem] = []
    error: Problem | None = None


class Outcome(Struct):
    """`history` names the folders of transcripts that are offered for import, and `notes` those of
    the harnesses' own notes, which are then followed too.
    """

    harnesses: list[HarnessChanges]
    service: ServiceStep
    history: list[str] = []
    notes: list[str] = []
    planner: Planner | None = None
    applied: bool = False
    imported: Imported | None = None
    errors: list[Problem] = []

    @property
    def has_changes(self) -> bool:
        steps = (self.planner, *(each.files for each in self.harnesses))
        return self.service in ("install", "remove") or any(steps)


def setup(
    *names: HarnessName,
    dry_run: bool = False,
    remove: bool = False,
    yes: Annotated[bool, Parameter(alias="-y")] = False,
    no_service: bool = False,
    no_import: bool = False,
    planner: Planner | None = None,
    json: Json = False,
) -> int:
    """Connect your coding agents to recalld. It shows the changes and asks first.

    Args:
        names: Only these harnesses. Without any, all that are installed.
        dry_run: Show the changes and make none.
        remove: Take recalld out of the harnesses, and stop it. The store stays.
        yes: Agree to the changes, and to importing existing history and notes.
        no_service: Leave the user service as it is.
        no_import: Do not import existing history or notes.
        planner: In pi, whether recalld chooses what the model is sent (managed) or only watches.
    """
    if json and not (yes or dry_run):
        raise options.usage("With --json, setup cannot ask.", "Add --yes or --dry-run.")
    chosen = [
        each.name
        for each in harnesses.every()
        if (each.name in names if names else each.wiring.is_installed())
    ]
    outcome = Outcome(
        [_edit(name, remove, save=False) for name in chosen],
        _service_step(remove, leave=no_service or (remove and bool(names))),
    )
    if not (remove or no_import):
        outcome.history = _history(outcome)
        outcome.notes = _notes(outcome)
    if planner and not remove and OwnSettings().value_of(_PLANNER) != planner:
        outcome.planner = planner
    if not json:
        _render_plan(outcome, remove)
    if not dry_run:
        if outcome.has_changes and not (yes or asking.agrees("Make these changes?")):
            output.warn("Nothing was changed. --yes agrees without being asked.")
            return 1
        _apply(outcome, remove, ask=not yes, everywhere=not names)
    if json:
        output.print_json(outcome)
    else:
        _render_end(outcome, remove)
    unread = outcome.imported and outcome.imported.failed_files
    return 1 if unread or outcome.errors or any(each.error for each in outcome.harnesses) else 0


def register(app: App) -> None:
    app.command(setup, group=groups.MOST_USED)


def _edit(name: str, remove: bool, *, save: bool) -> HarnessChanges:
    """Each call reads the files anew, since a harness may write them while the user decides."""
    try:
        wiring = harnesses.named(name).wiring()
        if remove:
            left = wiring.unwire()
            to_do = [_left(wiring.harness.title, left)] if left else []
        else:
            wiring.wire(recall_path())
            to_do = list(map(_problem, wiring.obstacles()))
        files = [FileChanges(str(file.path), file.changes) for file in wiring.changed()]
        if save:
            wiring.save(wired=not remove)
    except RecallError as error:
        return HarnessChanges(name, error=_problem(error))
    return HarnessChanges(name, files, to_do)


def _service_step(remove: bool, *, leave: bool) -> ServiceStep:
    manager, paths = managers.current(), Paths()
    if manager.installed_for(paths) and (leave or remove):
        return "keep" if leave else "remove"
    standing = "no_manager" if leave or remove else manager.standing(paths)
    if standing in ("no_manager", "other_store"):
        return "none"
    return "keep" if standing == "active" else "install"


def _history(outcome: Outcome) -> list[str]:
    """Only of harnesses that are wired now: who has said no once is not asked again."""
    wired = [harnesses.named(each.name) for each in outcome.harnesses if each.files]
    return [
        folder
        for each in wired
        for folder in each.transcript_folders()
        if os.path.isfile(folder) or any(map(each.transcripts.may_be_named, files_in(folder)))
    ]


def _notes(outcome: Outcome) -> list[str]:
    """Also where there are none yet, if there is history to ask about."""
    wired = [harnesses.named(each.name).notes for each in outcome.harnesses if each.files]
    folders = [(notes, folder) for notes in wired for folder in notes.folders()]
    worth_asking = outcome.history or any(notes.files_in(folder) for notes, folder in folders)
    return [folder for _, folder in folders if worth_asking]


def _follow(folders: list[str], *, stop: bool = False) -> None:
    own = OwnSettings()
    before = own.value_of(_FOLLOW) or []
    others = [each for each in before if each not in folders]
    if set(after := others + folders * (not stop)) != set(before):
        own.set(_FOLLOW, after)
        own.apply()


def _apply(outcome: Outcome, remove: bool, *, ask: bool, everywhere: bool) -> None:
    changed = (each.name for each in outcome.harnesses if each.files and not remove)
    can_plan = any(map(harnesses.runs_extension, changed))
    outcome.harnesses = [
        each if each.error else _edit(each.name, remove, save=True) for each in outcome.harnesses
    ]
    outcome.applied = True
    if remove:
        with _noting_errors(outcome):
            unwired = (harnesses.named(each.name).notes for each in outcome.harnesses)
            _follow([folder for notes in unwired for folder in notes.folders()], stop=True)
    with _noting_errors(outcome):
        if outcome.service == "install":
            managers.current().install(Paths())
        elif outcome.service == "remove":
            managers.current().remove()
        # Otherwise it would go on recording, and outlive the package.
        if remove and everywhere and outcome.has_changes and outcome.service != "keep":
            stop_daemon(Paths())
    with _noting_errors(outcome):
        # Started now, it has its models by the first session.
        if not remove and launch.may_start():
            connection.call(admin.Status())
        offered = list(dict.fromkeys(filter(os.path.exists, (*outcome.history, *outcome.notes))))
        question = f"Import the existing history{_WITH_NOTES * bool(outcome.notes)}?"
        if offered and (not ask or asking.agrees(question)):
            outcome.imported = import_with_progress(offered)
            _follow(outcome.notes)
    with _noting_errors(outcome):
        if ask and can_plan and not outcome.planner and not OwnSettings().value_of(_PLANNER):
            outcome.planner = "managed" if asking.agrees(_MANAGED) else None
        if outcome.planner:
            own = OwnSettings()
            own.set(_PLANNER, outcome.planner)
            own.apply()


@contextmanager
def _noting_errors(outcome: Outcome) -> Iterator[None]:
    """One step's failure does not keep the next from running."""
    try:
        yield
    except RecallError as error:
        outcome.errors.append(_problem(error))


def _left(harness: str, entries: list[str]) -> Problem:
    message = f"{harness} keeps {', '.join(entries)}, which setup has no record of adding."
    return Problem(message, "Remove by hand what you do not want.")


def _problem(error: RecallError) -> Problem:
    return Problem(error.message, error.hint)


def _render_plan(outcome: Outcome, remove: bool) -> None:
    if not outcome.harnesses:
        output.warn(f"{harnesses.none_found()} Any MCP host can run `recall mcp`.")
    for each in outcome.harnesses:
        harness = harnesses.named(each.name)
        state = "left alone" if each.error else "not wired" if remove else "already wired"
        state = state if harness.wiring.is_possible else "nothing to wire"
        output.say((harness.title, "bold"), "" if each.files else f": {state}")
        for file in each.files:
            output.say((f"  {file.path}", "cyan"))
            for change in file.changes:
                output.say(f"    {change}")
    if not remove or outcome.service != "none":
        output.say(("Service", "bold"), f": {_SERVICE_NOTES[outcome.service]}")
    if outcome.planner:
        output.say(("Planner", "bold"), f": {outcome.planner} in pi, set in {Paths().config}")
    if outcome.history:
        output.say(("History", "bold"), f": can be imported from {_listed(outcome.history)}")
    if outcome.notes:
        output.say(
            ("Notes", "bold"), f": can be imported and followed in {', '.join(outcome.notes)}"
        )


def _listed(folders: list[str]) -> str:
    """An editor has one for each workspace, and those are named as one pattern."""
    alike: dict[Path, list[str]] = {}
    for folder in map(Path, folders):
        among = folder.parent.parent
        pattern = folder if among == Path.home() else among / "*" / folder.name
        alike.setdefault(pattern, []).append(str(folder))
    return ", ".join(str(pattern) if each[1:] else each[0] for pattern, each in alike.items())


def _render_end(outcome: Outcome, remove: bool) -> None:
    errors = [*(each.error for each in outcome.harnesses if each.error), *outcome.errors]
    if outcome.imported:
        render_import(outcome.imported)
        suggest_merges()
        suggest_lessons()
    elif outcome.applied and (outcome.history or outcome.notes):
        output.say("`recall import` records the history whenever you like.")
    if not outcome.has_changes:
        output.say("Nothing was changed." if errors else "Nothing to change.")
    elif not outcome.applied:
        output.say("This was a dry run: nothing was changed.")
    elif remove:
        output.say(f"Removed. Your memory stays in {Paths().data}.")
    elif not outcome.harnesses:
        output.say("Done. Run `recall setup` again when you have installed a harness.")
    else:
        output.say("Wired. Agents that you start from now on use it; `recall doctor` checks.")
    for step in (step for each in outcome.harnesses for step in each.to_do):
        output.say((step.message, "yellow"), f" {step.hint}")
    for error in errors:
        output.fail(RecallError("setup", error.message, error.hint))
