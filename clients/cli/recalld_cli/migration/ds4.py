"""DS4's configuration, the user's and a project's."""

import os
from pathlib import Path

from recalld_cli.migration.translation import (
    NoPlace,
    Rule,
    Translation,
    Values,
    flattened,
    no_place,
)

_NAME = "ds4-context.json"
_CAPS = {
    "recentTailTokens": "recent_tokens",
    "maxPinnedTokens": "pins_tokens",
    "maxMemoryTokens": "memory_tokens",
    "maxRetrievedHistoryTokens": "history_tokens",
    "maxProjectTokens": "code_tokens",
    "maxSummaryTokens": "summaries_tokens",
}
# There each is a ceiling over a share of the window. Here a value that is set is fixed.
_DEFAULT_CAPS = dict(zip(_CAPS, (64_000, 16_000, 8000, 16_000, 20_000, 12_000), strict=True))
_PROFILE = {**_CAPS, "contextWindow": "context_window", "maxOutputTokens": "output_reserve"}
_PRIVACY: dict[str, Rule] = {
    "privacy.defaultClassification": "privacy.default_classification",
    "privacy.localProviders": "privacy.local_providers",
    "privacy.remoteDefaultAllowed": "privacy.remote_allowed",
    "privacy.remoteProviders": "privacy.providers",
}
_OVERRIDES = "modelAwareness.overrides"
_DATABASE = "storage.databasePath"
_FOR_ADAPTERS = no_place("recalld has this for adapters, and not in pi.")


def _always(unlike: str) -> Rule:
    def check(on: bool) -> Values:
        if on is not True:
            raise NoPlace(unlike)
        return {}

    return check


def _cap(name: str) -> Rule:
    return lambda given: {} if given == _DEFAULT_CAPS[name] else {f"context.{_CAPS[name]}": given}


def _profiles(profiles: Values) -> Values:
    return {
        "context.models": {
            model: {_PROFILE[key]: value for key, value in given.items() if key in _PROFILE}
            for model, given in profiles.items()
        }
    }


RULES: dict[str, Rule] = {
    "context.mode": "pi.planner",
    "enabled": lambda on: {} if on else {"pi.planner": "off"},
    "context.targetFillRatio": "context.target",
    "context.softLimitRatio": "context.soft",
    "context.hardLimitRatio": "context.hard",
    "context.preferredOutputReserve": no_place(
        "The reserve follows the model. context.output_reserve fixes it for all."
    ),
    **{f"context.{old}": _cap(old) for old in _CAPS},
    "project.enabled": "code.enabled",
    "project.maxFiles": "code.max_files",
    "project.maxFileBytes": "code.max_file_bytes",
    "project.maxTotalBytes": "code.max_total_bytes",
    "artifacts.maxInlineToolResultChars": "context.artifact_chars",
    "compaction.enabled": lambda on: {} if on else {"pi.compaction": "pi"},
    "modelAwareness.enabled": "context.calibrate",
    _OVERRIDES: _profiles,
    **_PRIVACY,
    "privacy.enabled": _always("recalld always honours classifications."),
    "privacy.redactSecrets": _always("recalld always redacts the secrets in what it stores."),
    "memory.enabled": _always("Pins and facts are always on."),
    "memory.crossSession": _always("A project's memories reach all of its sessions."),
    "retrieval.exact": _always("Recall always matches exact terms."),
    "retrieval.fts": _always("Recall always searches by words."),
    "retrieval.semantic": _always("It would also switch off other recall. See embedding.enabled."),
    "artifacts.enabled": _always("A plan always shortens large results."),
    "nativeContinuation": _FOR_ADAPTERS,
    "localKvReuse": _FOR_ADAPTERS,
    "ranking.mode": "ranking.mode",
    "ranking.minimumTrainingSamples": "ranking.min_labels",
    "ranking.maxTrainingSamples": "ranking.max_labels",
    "diagnostics.logLevel": lambda level: {
        "log.level": {"warn": "warning", "trace": "debug"}.get(level, level)
    },
}


def is_present(agent: Path) -> bool:
    return (agent / _NAME).exists() or (agent / "ds4-context").is_dir()


def translate(into: Translation, agent: Path) -> None:
    into.set("DS4's default mode", {"pi.planner": "managed"})
    _translate(into, agent / _NAME)


def database(agent: Path) -> Path:
    named = dict(flattened(Translation().read(agent / _NAME), RULES)).get(_DATABASE)
    return agent / os.path.expanduser(named if isinstance(named, str) else "ds4-context/context.db")


def translate_project(into: Translation, folder: Path) -> None:
    _translate(into, folder / ".pi" / _NAME)


def _translate(into: Translation, path: Path) -> None:
    given = dict(flattened(into.read(path), RULES))
    rules = dict(RULES)
    if given.get("privacy.enabled") is not True:
        rules |= dict.fromkeys(_PRIVACY, no_place("It was not in force: privacy.enabled is off."))
    for name in sorted(
        given.keys() - {"$schema", _DATABASE}, key=lambda name: (name == "enabled", name)
    ):
        into.apply(f"{path}: {name}", given[name], rules.get(name))
    profiles = given.get(_OVERRIDES)
    for name, _ in flattened(profiles if isinstance(profiles, dict) else {}, {}):
        if name.rpartition(".")[2] not in _PROFILE:
            into.apply(f"{path}: {_OVERRIDES}.{name}", None, None)
