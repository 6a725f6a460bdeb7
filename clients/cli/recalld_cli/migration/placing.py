"""Adding translated settings to recalld's files. What the user has set there stays."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from recalld_cli import connection
from recalld_cli.migration import ds4, epimetheus
from recalld_cli.migration.translation import Translation, Values
from recalld_cli.own_settings import OwnSettings
from recalld_protocol import migration, projects
from recalld_protocol.errors import RecallError
from recalld_protocol.migration import Left

_PROJECT_FILE = ".recalld.toml"
_BANK_ACCESS = ("bank.url", "bank.name", "bank.api_key")
_MASK = "********"


class Setting(Struct):
    """A key's value is masked."""

    file: str
    name: str
    value: Any
    origin: str


def for_user(translation: Translation, *, dry_run: bool) -> list[Setting]:
    own, wanted = OwnSettings(), translation.settings
    if own.value_of("bank.url") not in (None, wanted.get("bank.url")):
        # A key must not go to another server.
        for name in filter(wanted.__contains__, _BANK_ACCESS):
            _drop(translation, name, f"{own.path} names another bank.")
    new = _new(translation, own, project=False)
    if "bank.url" in new and own.value_of("bank.enabled") is None:
        new["bank.enabled"] = False
    added = _added(own, new, translation)
    if new and not dry_run:
        own.apply(private="bank.api_key" in new)
    return added


def of_projects(folders: list[Path]) -> dict[Path, Translation]:
    """For each repository or plain folder, what the old tools' files in it say."""
    found: dict[Path, Translation] = {}
    for folder in filter(lambda folder: (folder / ".pi").is_dir(), folders):
        translation = Translation()
        epimetheus.translate_project(translation, folder)
        ds4.translate_project(translation, folder)
        if translation.settings or translation.left:
            found[folder] = translation
    return found


def for_project(
    folder: Path, translation: Translation, write: bool, *, dry_run: bool
) -> list[Setting]:
    """Nothing is written in a project, and none is trusted, without being asked for."""
    try:
        project = connection.call(projects.Get(cwd=str(folder)))
        own = OwnSettings(Path(project.config or Path(project.root, _PROJECT_FILE)))
        new = _new(translation, own, project=True)
        obstacle = None if write else "Add --projects to write it to the project's own file."
        if Path(project.root) != folder.resolve():
            obstacle = f"recalld has one file for all of {project.root}."
        elif own.exists and not project.trusted:
            obstacle = f"{own.path} is not trusted. Read it, run `recall trust`, and migrate again."
        if obstacle:
            translation.left += [Left(translation.origins[name], obstacle) for name in new]
            return []
        added = _added(own, new, translation)
        if new and not dry_run:
            own.check_writable()
            own.save()
            connection.call(projects.Trust(cwd=str(folder)))
    except RecallError as error:
        translation.left.append(Left(str(folder), f"{error.message} {error.hint}", failed=True))
        return []
    return added


def _new(translation: Translation, own: OwnSettings, *, project: bool) -> Values:
    """The settings that are valid and not yet set. The others are noted as left."""
    asked = {name: each for name, each in translation.settings.items() if name != "project.name"}
    checked = connection.call(migration.CheckSettings(settings=asked, project=project))
    for name, mistake in checked.mistakes.items():
        _drop(translation, name, f"{mistake}.", failed=name.startswith(("privacy.", "retention.")))
    new: Values = {}
    if any(each.failed for each in translation.left):
        # Half of them, once written, would count as the user's own and stay.
        return new
    for name, value in list(translation.settings.items()):
        if (present := own.value_of(name)) is None:
            new[name] = value
        elif present != _without_nulls(value):
            _drop(translation, name, f"{own.path} sets {name} otherwise, and that stays.")
    return new


def _added(own: OwnSettings, new: Values, translation: Translation) -> list[Setting]:
    # Each goes to the top of its table.
    for name in sorted(new, reverse=True):
        own.set(name, _without_nulls(new[name]))
    return [
        Setting(
            str(own.path),
            name,
            _MASK if name.endswith("api_key") else new[name],
            translation.origins.get(name, "recalld"),
        )
        for name in sorted(new)
    ]


def _drop(translation: Translation, name: str, cause: str, *, failed: bool = False) -> None:
    del translation.settings[name]
    translation.left.append(Left(translation.origins[name], cause, failed))


def _without_nulls(value: Any) -> Any:
    """TOML has no null."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
