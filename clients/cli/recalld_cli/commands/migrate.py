"""Moving in from pi-memoria, epimetheus and DS4."""

import json as jsonlib
import os
from contextlib import suppress
from pathlib import Path

from cyclopts import App
from msgspec import Struct

from recalld_cli import connection, groups, options, output
from recalld_cli.commands.importing import import_with_progress, render_import
from recalld_cli.migration import ds4, epimetheus, extensions, placing
from recalld_cli.migration.placing import Setting
from recalld_cli.migration.translation import Translation
from recalld_cli.options import Json
from recalld_harnesses import pi
from recalld_protocol import migration
from recalld_protocol.errors import RecallError
from recalld_protocol.migration import Left, OldTool, Tally
from recalld_protocol.sessions import Imported

_TITLES: dict[OldTool, str] = {"memoria": "pi-memoria", "hindsight": "epimetheus", "ds4": "DS4"}
_BANK_OFF = (
    "The bank is set up but off, since it would get every agent's sessions and facts."
    " Choose bank.projects, then set bank.enabled = true."
)


class Outcome(Struct, kw_only=True):
    """`settings` are those that are added. `left` is what is not carried over."""

    dry_run: bool
    found: list[str] = []
    settings: list[Setting] = []
    imported: Imported | None = None
    carried: dict[str, Tally] = {}
    left: list[Left] = []
    warnings: list[str] = []


def migrate(
    *,
    dry_run: bool = False,
    projects: bool = False,
    memoria: Path | None = None,
    sessions: list[Path] | None = None,
    json: Json = False,
) -> int:
    """Bring over the settings and memories of pi-memoria, epimetheus and DS4. It is repeatable.

    Args:
        dry_run: Show what would be done, and do nothing.
        projects: Also write a .recalld.toml in each project that has its own name or settings,
            and trust it.
        memoria: pi-memoria's folder, if it is not in pi's.
        sessions: A folder of pi's sessions, in place of the usual one. May be repeated.
    """
    agent = Path(pi.HARNESS.home())
    store = Path(options.absolute(memoria)) if memoria else agent / "memoria"
    usual = filter(os.path.isdir, pi.HARNESS.transcript_folders())
    roots = [options.absolute(each) for each in sessions] if sessions else list(usual)
    named = [*roots, str(store)] if memoria else roots
    if missing := [each for each in named if not os.path.exists(each)]:
        raise RecallError("not_found", f"There is no folder {missing[0]}.", "Check the path.")
    folders = _project_folders(roots)
    enabled = [
        each for at in (agent, *(f / ".pi" for f in folders)) for each in extensions.enabled(at)
    ]
    present = {
        "memoria": store.is_dir(),
        "hindsight": epimetheus.is_present(agent, os.environ),
        "ds4": ds4.is_present(agent),
    }
    found = [tool for tool in _TITLES if present[tool] or tool in dict(enabled)]
    outcome = Outcome(dry_run=dry_run, found=[_TITLES[tool] for tool in found])
    outcome.warnings += dict.fromkeys(warning for _, warning in enabled)
    if found or sessions:
        _move_settings(outcome, _translated(agent, found), folders, projects)
        _move_memories(outcome, agent, str(store) if present["memoria"] else None, roots)
    else:
        outcome.warnings.append(f"Found none of {', '.join(_TITLES.values())} in {agent}.")
    (output.print_json if json else _render)(outcome)
    unread = outcome.imported and outcome.imported.failed_files
    return 1 if unread or any(each.failed for each in outcome.left) else 0


def register(app: App) -> None:
    app.command(migrate, group=groups.DATA)


def _project_folders(roots: list[str]) -> list[Path]:
    """The current folder and those of pi's sessions, which their first lines name."""
    named = {os.getcwd()}
    for path in (path for root in roots for path in Path(root).rglob("*.jsonl") if path.is_file()):
        with suppress(OSError, ValueError, KeyError, TypeError), path.open("rb") as file:
            named.add(str(jsonlib.loads(file.readline(2**16))["cwd"]))
    return [Path(each) for each in sorted(named) if os.path.isabs(each) and os.path.isdir(each)]


def _translated(agent: Path, found: list[OldTool]) -> Translation:
    translation = Translation()
    if found:
        translation.set("the tools' own names", {"pi.old_tools": found})
    if "hindsight" in found:
        epimetheus.translate(translation, agent, os.environ)
    if "ds4" in found:
        ds4.translate(translation, agent)
    return translation


def _move_settings(outcome: Outcome, own: Translation, folders: list[Path], write: bool) -> None:
    outcome.settings += placing.for_user(own, dry_run=outcome.dry_run)
    outcome.left += own.left
    if any(each.name == "bank.enabled" for each in outcome.settings):
        outcome.warnings.append(_BANK_OFF)
    for root, translation in placing.of_projects(folders).items():
        outcome.settings += placing.for_project(root, translation, write, dry_run=outcome.dry_run)
        outcome.left += translation.left


def _move_memories(outcome: Outcome, agent: Path, memoria: str | None, roots: list[str]) -> None:
    queues = [str(folder) for folder in epimetheus.folders(agent)]
    if any(each.failed for each in outcome.left):
        cause = "Sessions wait for the settings, which may restrict them. Correct those first."
        outcome.left += [Left(root, cause, failed=True) for root in roots]
        roots, queues = [], []
    if roots and not outcome.dry_run:
        outcome.imported = import_with_progress(roots)
    elif roots:
        outcome.warnings.append(f"The sessions in {', '.join(roots)} would be imported.")
    asked = migration.Carry(
        memoria=memoria,
        epimetheus=queues,
        ds4=str(ds4.database(agent)),
        sessions=roots,
        preview=outcome.dry_run,
    )
    carried = connection.call(asked)
    outcome.carried = {str(name): tally for name, tally in carried.tallies.items()}
    outcome.left += carried.left


def _render(outcome: Outcome) -> None:
    if outcome.found:
        output.say(("Found", "bold"), f": {', '.join(outcome.found)}")
    for path in dict.fromkeys(each.file for each in outcome.settings):
        output.say((path, "cyan"))
        for each in (each for each in outcome.settings if each.file == path):
            output.say(f"  {each.name} = {jsonlib.dumps(each.value, ensure_ascii=False)}")
    if outcome.imported:
        render_import(outcome.imported)
    if outcome.carried:
        rows = [(name, t.new, t.updated, t.known) for name, t in outcome.carried.items()]
        output.table([tuple(map(str, row)) for row in rows], ("", "NEW", "UPDATED", "KNOWN"))
    if outcome.left:
        _render_left(outcome.left)
    for warning in outcome.warnings:
        output.warn(warning)
    if outcome.dry_run:
        output.say("This was a dry run: nothing was changed.")


def _render_left(left: list[Left]) -> None:
    """The keys of one file that have one cause go together."""
    grouped: dict[tuple[str, str, bool], list[str]] = {}
    for each in left:
        file, _, key = each.where.partition(": ")
        grouped.setdefault((file, each.cause, each.failed), []).append(key)
    output.say(("Not carried over", "bold"))
    for (file, cause, failed), keys in grouped.items():
        where = ": ".join(filter(None, (file, ", ".join(keys))))
        output.say(f"  {where}: ", (cause, "red" if failed else "dim"))
