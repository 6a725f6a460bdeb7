"""epimetheus's configuration file and variables."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from recalld_cli.migration.translation import NoPlace, Rule, Translation, Values
from recalld_protocol import aliases, limits

# The second is where it lived as pi-hindsight.
_FOLDERS = ("epimetheus", "extensions/pi-hindsight")
_PREFIXES = ("PI_HINDSIGHT_", "EPIMETHEUS_")
_VARIABLES = {"HINDSIGHT_API_URL": "apiUrl", "HINDSIGHT_API_KEY": "apiKey"}
_FORMER_KEYS = {"recallShowDateTime": "autoRecallShowDateTime", "recallTypes": "autoRecallTypes"}
_TEXTS = ("apiUrl", "apiKey", "bankId", "hindsightContextPrefix", "recallPromptPreamble", "status")
_KINDS = {"toolCall": "tool_call"}
_ROLES = {"user": "user", "assistant": "assistant", "toolResult": "tool"}
_FILTERS = {"toolCall": "calls", "toolResult": "results"}
_STRIPPED = {
    "id": "id",
    "timestamp": "timestamp",
    "toolCallId": "call_id",
    "toolName": "tool",
    "isError": "is_error",
}


def _content(roles: Values) -> Values:
    def kinds(listed: list[str]) -> list[str]:
        # Images are never stored.
        return [_KINDS.get(kind, kind) for kind in listed if kind != "image"]

    return {f"retention.{_ROLES[role]}": kinds(listed) for role, listed in roles.items()}


def _filters(filters: Values) -> Values:
    return {
        f"retention.{way}_{_FILTERS[what]}": names
        for what, ways in filters.items()
        for way, names in ways.items()
    }


def _strip(fields: Values) -> Values:
    """A message's own time is never sent, so only the entry's counts."""
    named = [*fields.get("topLevel", ()), *(set(fields.get("message", ())) - {"timestamp", "id"})]
    return {"bank.strip": sorted(_STRIPPED[name] for name in named if name in _STRIPPED)}


def _tools(enabled: bool | list[str]) -> Values:
    if enabled is True:
        return {}
    own = [each for each in aliases.ALIASES.values() if each.family == "hindsight"]
    wanted = {aliases.ALIASES[f"hindsight_{name}"].stands_for for name in enabled or ()}
    return {"tools.disabled": sorted({each.stands_for for each in own} - wanted)}


def _enabled(enabled: bool) -> Values:
    if enabled is True:
        return {}
    raise NoPlace("It would switch off all of recalld in pi. For that, set pi.enabled = false.")


def _constant_tags(tags: list[str]) -> Values:
    # Each session is tagged with its harness, and not all are pi's.
    return {"tags.constant": [tag for tag in tags[:] if tag != "harness:pi"]}


def _tags(tags: list[str]) -> Values:
    return {"auto_recall.tags": tags, "auto_recall.tags_match": "any"}


def _types(types: list[str]) -> Values:
    """Without model jobs, these types alone would recall next to nothing."""
    return {
        "auto_recall.kinds": ["fact", "entry", *(types or ("world", "experience", "observation"))]
    }


def _pending_on(events: list[str]) -> Values:
    return {"flush.pending_on": ["start" if each == "startup" else each for each in events]}


RULES: dict[str, Rule] = {
    "enabled": _enabled,
    "apiUrl": "bank.url",
    "apiKey": "bank.api_key",
    "bankId": "bank.name",
    "toolsEnabled": _tools,
    "autoRecallEnabled": "auto_recall.enabled",
    "autoRecallBudget": "auto_recall.budget",
    "maxRecallTokens": "auto_recall.max_tokens",
    "recallMaxQueryChars": "auto_recall.query_chars",
    "recallPromptPreamble": "auto_recall.preamble",
    "autoRecallShowDateTime": "auto_recall.date",
    "autoRecallTags": _tags,
    "autoRecallTagsMatch": "auto_recall.tags_match",
    "autoRecallTagGroups": "auto_recall.tag_groups",
    "autoRecallTypes": _types,
    "autoRecallDisplay": "pi.display",
    "autoRecallPersist": "pi.persist",
    "autoRecallRole": lambda role: {"pi.role": role.lower()},
    "statusHealthy": "pi.status_healthy",
    "statusUnhealthy": "pi.status_unhealthy",
    "debug": "pi.debug",
    "autoRetainEnabled": "retention.automatic",
    "retainSessionsByDefault": "retention.default",
    "requireExtraContextBeforeFlush": "retention.require_extra_context",
    "retainContent": _content,
    "toolFilter": _filters,
    "constantTags": _constant_tags,
    "autoFlushSessionOn": "flush.session_on",
    "autoFlushPendingOn": _pending_on,
    "hindsightContextPrefix": "bank.context_prefix",
    "hindsightContextMaxLength": "bank.context_chars",
    "strip": _strip,
    "entities": lambda each: {"bank.entities": each, "observations.entities": each},
    "observationScopes": lambda each: {
        "bank.observation_scopes": each,
        "observations.scopes": each,
    },
}


def is_present(agent: Path, environment: Mapping[str, str]) -> bool:
    return bool(folders(agent)) or any(name.startswith(_PREFIXES) for name in environment)


def folders(agent: Path) -> list[Path]:
    return [agent / folder for folder in _FOLDERS if (agent / folder).is_dir()]


def translate(into: Translation, agent: Path, environment: Mapping[str, str]) -> None:
    """Variables come before the file, as in epimetheus."""
    given: dict[str, tuple[str, Any]] = {}
    if path := next(filter(None, map(_config_in, folders(agent))), None):
        values = into.read(path)
        for key in sorted(values, key=lambda key: key not in _FORMER_KEYS):
            given[_FORMER_KEYS.get(key, key)] = (f"{path}: {key}", values[key])
    for name in sorted(environment, key=lambda name: not name.startswith(_PREFIXES[0])):
        if name in _VARIABLES or name.startswith(_PREFIXES):
            given[_key_of(name)] = (name, environment[name])
    order = {key: number for number, key in enumerate(RULES)}
    for key in sorted(given.keys() - {"$schema"}, key=lambda key: (order.get(key, -1), key)):
        where, value = given[key]
        into.apply(where, _typed(key, value), RULES.get(key))


def translate_project(into: Translation, folder: Path) -> None:
    if path := _config_in(folder / ".pi/epimetheus"):
        for key, value in into.read(path).items():
            into.apply(f"{path}: {key}", value, _project_name if key == "projectName" else None)


def _config_in(folder: Path) -> Path | None:
    return next(
        (p for name in ("config.jsonc", "config.json") if (p := folder / name).exists()), None
    )


def _project_name(name: str) -> Values:
    if not 0 < len(name.strip()) <= limits.TAG_CHARS_MAX:
        raise ValueError
    return {"project.name": name.strip()}


def _key_of(variable: str) -> str:
    """A variable spells its key in capitals, but for the word `hindsight`."""
    letters = re.sub(f"^(?:{'|'.join(_PREFIXES)})|_", "", variable).lower()
    keys = {key.lower().removeprefix("hindsight"): key for key in (*RULES, *_FORMER_KEYS)}
    key = _VARIABLES.get(variable) or keys.get(letters, variable)
    return _FORMER_KEYS.get(key, key)


def _typed(key: str, value: Any) -> Any:
    """epimetheus takes any value as text too, in the file as in a variable."""
    if key.startswith(_TEXTS):
        return None if value is None else str(value)
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(
                value.lower() if value.isalpha() else value or "null", parse_constant=str
            )
    return value
