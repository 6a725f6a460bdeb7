"""Settings: optional TOML, then RECALLD_* variables. Each part declares its own section."""

import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar, cast

import msgspec

from recalld_protocol.admin import Setting

Origin = Literal["default", "file", "project", "environment", "launch"]

PREFIX = "RECALLD_"
FILE_BYTES_MAX = 2**20
# These address a client or locate the store. They are not settings.
CLIENT_VARIABLES = frozenset(
    {"HOME", "SESSION", "LEASE_NAME", "LEASE_TOKEN", "AUTOSTART", "HOOK_DEADLINE_MS"}
)
_SWITCHES = {"on": True, "yes": True, "off": False, "no": False}


class Section(msgspec.Struct, kw_only=True):
    """One TOML table. Every field has a default."""

    table: ClassVar[str]
    # A mistake in such a table closes it, where others fall back to their defaults.
    fails_closed: ClassVar[bool] = False
    secret_keys: ClassVar[tuple[str, ...]] = ()
    # Whether a trusted project's own file, or one launch of an agent, may set it.
    per_project: ClassVar[bool] = False
    # Shorter variables for some of its keys.
    aliases: ClassVar[dict[str, str]] = {}


S = TypeVar("S", bound=Section)


class UnreadableSettings(Exception):
    def __init__(self, message: str, content: bytes = b"") -> None:
        super().__init__(message)
        self.content = content


def read_toml(path: Path) -> dict[str, Any]:
    """The file's tables; none if there is no file."""
    content = b""
    try:
        with path.open("rb") as file:
            content = file.read(FILE_BYTES_MAX + 1)
        if len(content) > FILE_BYTES_MAX:
            raise UnreadableSettings(f"{path} is over the limit of {FILE_BYTES_MAX} bytes", content)
        return tomllib.loads(content.decode("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise UnreadableSettings(f"{path} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UnreadableSettings(f"{path} is not UTF-8 text; save it as UTF-8", content) from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UnreadableSettings(f"{path} is not valid TOML: {error}", content) from error


@dataclass(frozen=True)
class Settings:
    """The values in force, where each came from, and what was wrong with the rest."""

    sections: Mapping[str, Section]
    origins: Mapping[str, Origin] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    # For each table that failed closed, the mistake that closed it.
    closed: Mapping[str, str] = field(default_factory=dict)

    def __getitem__(self, section: type[S]) -> S:
        return cast(S, self.sections[section.table])

    def with_tables(self, tables: Mapping[str, Any], origin: Origin) -> "Settings":
        settings = self
        for table, values in tables.items():
            pairs = values.items() if isinstance(values, dict) else [("", values)]
            for key, value in pairs:
                name = f"{table}.{key}".rstrip(".")
                settings = settings._with(name, name, value, origin)
        return settings

    def with_environment(
        self, environment: Mapping[str, str], origin: Origin = "environment"
    ) -> "Settings":
        if not environment:
            return self
        names = {variable_of(name): name for name in self._names()}
        names |= {v.removesuffix("_ENABLED"): n for v, n in names.items() if n.endswith(".enabled")}
        for table, section in self.sections.items():
            names |= {variable: f"{table}.{key}" for variable, key in section.aliases.items()}
        settings = self
        for variable, text in sorted(environment.items()):
            if variable.startswith(PREFIX) and variable[len(PREFIX) :] not in CLIENT_VARIABLES:
                guess = variable[len(PREFIX) :].lower().replace("_", ".", 1)
                settings = settings._with(names.get(variable, guess), variable, text, origin)
        return settings

    def with_unreadable(self, error: UnreadableSettings, *, project: bool = False) -> "Settings":
        """Close whatever the file may have set: all such tables, if nothing is known of it."""
        legible = error.content.replace(b"\0", b"").lower()
        closed = {
            table: str(error)
            for table, section in self.sections.items()
            if section.fails_closed
            and (section.per_project or not project)
            and (not legible or table.encode() in legible)
        }
        warnings = (*self.warnings, f"{error}. None of its settings apply.")
        return replace(self, warnings=warnings, closed={**self.closed, **closed})

    def describe(self) -> Iterator[Setting]:
        for table, section in self.sections.items():
            for key, value in msgspec.to_builtins(section).items():
                name = f"{table}.{key}"
                shown = "********" if value and key in section.secret_keys else value
                yield Setting(name, shown, self.origins.get(name, "default"))

    def _names(self) -> list[str]:
        return [f"{t}.{key}" for t, each in self.sections.items() for key in each.__struct_fields__]

    def _with(self, name: str, spelled: str, value: Any, origin: Origin) -> "Settings":
        table, _, key = name.partition(".")
        if name not in self._names():
            near = get_close_matches(name.lower(), self._names(), n=1, cutoff=0.75)
            hint = f" (did you mean {near[0]}?)" if near else ""
            meant = table if table in self.sections or not near else near[0].partition(".")[0]
            return self._mistaken(meant, f"{spelled} is not a setting{hint}")
        section = self.sections[table]
        if origin in ("project", "launch") and not section.per_project:
            return replace(self, warnings=(*self.warnings, f"{name} cannot be set by a {origin}."))
        readings = _readings(value) if origin in ("environment", "launch") else [value]
        problems = []
        for reading in readings:
            try:
                changed = msgspec.convert(
                    {**msgspec.to_builtins(section), key: reading}, type(section)
                )
            except msgspec.ValidationError as error:
                problems.append(str(error).partition(" - at ")[0])
            else:
                sections = {**self.sections, table: changed}
                return replace(self, sections=sections, origins={**self.origins, name: origin})
        # msgspec quotes a value only when it is none of an enumeration's, which no secret is.
        return self._mistaken(table, f"{spelled} has a wrong value ({problems[0]})")

    def _mistaken(self, table: str, mistake: str) -> "Settings":
        if table in self.sections and self.sections[table].fails_closed:
            warning = f"{mistake}. [{table}] fails closed until this is fixed."
            closed = {**self.closed, table: mistake}
            return replace(self, warnings=(*self.warnings, warning), closed=closed)
        return replace(self, warnings=(*self.warnings, f"{mistake}. It is ignored."))


def variable_of(name: str) -> str:
    return PREFIX + name.replace(".", "_").upper()


def _readings(text: str) -> list[Any]:
    """What a variable's text may stand for; the setting's type picks one."""
    try:
        literal = json.loads(text)
    except ValueError:
        literal = text
    switch = {**_SWITCHES, "true": True, "false": False, "1": True, "0": False}.get(
        text.lower(), text
    )
    return [literal, text, switch, [part.strip() for part in text.split(",") if part.strip()]]


class Config:
    """Holds the current settings, which a reload replaces as a whole."""

    def __init__(
        self, path: Path, sections: Sequence[type[Section]], environment: Mapping[str, str]
    ) -> None:
        self.path = path
        self._defaults = Settings({section.table: section() for section in sections})
        self._environment = dict(environment)
        self.settings = self._defaults
        self.reload()

    def __getitem__(self, section: type[S]) -> S:
        return self.settings[section]

    def reload(self) -> None:
        try:
            settings = self._defaults.with_tables(read_toml(self.path), "file")
        except UnreadableSettings as error:
            settings = self._defaults.with_unreadable(error)
        self.settings = settings.with_environment(self._environment)
