"""Tags and tag filters."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from recalld_protocol import limits

Tag = Annotated[str, Meta(min_length=1, max_length=limits.TAG_CHARS_MAX)]
Tags = Annotated[list[Tag], Meta(max_length=limits.TAGS_MAX)]
# Automatic tags hold whole paths, so a filter may name longer ones than a user may give.
FilterTags = Annotated[
    list[Annotated[str, Meta(max_length=limits.PATH_CHARS_MAX)]], Meta(max_length=limits.TAGS_MAX)
]
Match = Literal["any", "all", "any_strict", "all_strict", "exact"]


class TagGroup(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Exactly one of `tags` (with `match`), `and`, `or` and `not`."""

    tags: FilterTags | None = None
    match: Match = "any_strict"
    all_of: "TagGroups | None" = field(default=None, name="and")
    any_of: "TagGroups | None" = field(default=None, name="or")
    negated: "TagGroup | None" = field(default=None, name="not")

    def __post_init__(self) -> None:
        if (
            sum(part is not None for part in (self.tags, self.all_of, self.any_of, self.negated))
            != 1
        ):
            raise ValueError("A tag group needs exactly one of `tags`, `and`, `or` and `not`")


TagGroups = Annotated[list[TagGroup], Meta(max_length=limits.TAG_GROUPS_MAX)]
