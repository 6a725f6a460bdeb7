"""Why a capability may not be used. Pure."""

from collections.abc import Sequence

from recalld.features.adapters.settings import ContinuationSettings, KvReuseSettings
from recalld_protocol.adapters import CAPABILITIES, Permit
from recalld_protocol.context import Model


def permit(name: str, version: int, objection: str | None) -> Permit:
    if CAPABILITIES.get(name) != version:
        objection = f"this daemon does not know version {version} of it"
    return Permit(enabled=not objection, reason=objection)


def against_continuation(settings: ContinuationSettings, model: Model, *, kept: bool) -> str | None:
    """What recalld itself may not keep, no provider is asked to."""
    if not settings.enabled:
        return "continuation.enabled is off"
    if not settings.allow_provider_storage:
        return "continuation.allow_provider_storage is off"
    if not _listed(model, settings.profiles):
        return "continuation.profiles does not name this provider or model"
    return None if kept else "this session's retention is off or paused"


def against_kv_reuse(settings: KvReuseSettings, model: Model, *, local: bool) -> str | None:
    if not settings.enabled:
        return "kv_reuse.enabled is off"
    if not _listed(model, settings.profiles):
        return "kv_reuse.profiles does not name this provider or model"
    return None if local else "privacy.local_providers does not name this provider"


def _listed(model: Model, profiles: Sequence[str]) -> bool:
    """There is no `*` for all providers: each must be named."""
    return any(name in profiles for name in (f"{model.provider}/*", f"{model.provider}/{model.id}"))
