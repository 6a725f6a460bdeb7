from typing import Annotated, Literal

from msgspec import Meta, Struct

from recalld.core import tags
from recalld.core.config import Section
from recalld_protocol.common import Name
from recalld_protocol.tags import Tag

SCOPES_MAX = 64

Preset = Literal["combined", "shared", "per_tag", "all_combinations"]
Scopes = Preset | tuple[tuple[Tag, ...], ...]


class Entity(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    text: Name
    type: Name | None = None


class ObservationSettings(Section):
    table = "observations"

    enabled: bool = True
    """Whether new text is consolidated and distilled."""
    scopes: Scopes = (("{project}",),)
    """Within what repeats are counted: lists of tags with placeholders, or a preset."""
    min_support: Annotated[int, Meta(ge=2, le=100)] = 2
    """How many entries make an observation."""
    distil: bool = True
    """Whether to distil facts while model jobs are on."""
    entities: Annotated[tuple[Entity, ...], Meta(max_length=100)] = ()
    """Names for the model, as `[{ text = "Tariffs", type = "SERVICE" }]`."""

    def __post_init__(self) -> None:
        listed = () if isinstance(self.scopes, str) else self.scopes
        if len(listed) > SCOPES_MAX:
            raise ValueError(f"there may be at most {SCOPES_MAX} scopes")
        placeholders = [f"{{{name}}}" for name in tags.AUTOMATIC]
        if any("{" in tag and tag not in placeholders for scope in listed for tag in scope):
            raise ValueError(f"a placeholder is a whole tag, one of {' '.join(placeholders)}")
