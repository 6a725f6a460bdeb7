"""The base types of all requests and results."""

from datetime import datetime
from functools import cache
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar, get_args

from msgspec import Meta, Struct, UnsetType

from recalld_protocol import limits

R = TypeVar("R")

Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARS_MAX)]
FilePath = Annotated[str, Meta(max_length=limits.PATH_CHARS_MAX, pattern=r"^/[^\x00]*$")]
Note = Annotated[str, Meta(max_length=limits.NOTE_CHARS_MAX)]
Query = Annotated[str, Meta(max_length=limits.QUERY_CHARS_MAX)]
Count = Annotated[int, Meta(ge=0, le=limits.INTEGER_MAX)]
Positive = Annotated[int, Meta(ge=1, le=limits.INTEGER_MAX)]
Choices = Annotated[list[R], Meta(max_length=limits.CHOICES_MAX)]
Time = Annotated[datetime, Meta(tz=True)]
Classification = Literal["normal", "internal", "sensitive", "local-only"]
# Sentences on what a write did besides what was asked. Only a reply that has some has the field.
Notices = tuple[str, ...] | UnsetType
# The RECALLD_* variables of one launch of an agent. They replace those of its last launch.
Overrides = Annotated[dict[Name, Note], Meta(max_length=limits.OVERRIDES_MAX)]

# Fields with these names hold ids at any depth, so redaction and purges take no text out of them.
ID_FIELDS = frozenset({"id", "session", "parent", "entry", "call_id", "harness", "superseded_by"})


class Params(Struct, Generic[R], kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The parameters of one method, whose result has the type `R`.

    With `provider`, the result is for that provider's model, and loses what it may not be sent.
    """

    method: ClassVar[str]
    # Such a result is always for a model, so without a `provider` it is for a remote one.
    screens_itself: ClassVar[bool] = False

    provider: Name | None = None

    def waits(self) -> bool:
        """Whether later requests on the same connection may overtake this one."""
        return False


class Fence(Struct, forbid_unknown_fields=True):
    """A lease that must still be held when a write happens."""

    name: Name
    token: Count


class Write(Params[R], kw_only=True):
    # Such writes are refused while the privacy settings are wrong.
    stores_text: ClassVar[bool] = False

    request_id: Name | None = None
    lease: Fence | None = None

    def outlives_connection(self) -> bool:
        """False if the outcome ends with its connection, so that a retry must ask anew."""
        return True


class Empty(Struct):
    pass


@cache
def result_type(params: type[Params[Any]]) -> Any:
    """The `R` that a method's parameters were declared with."""
    (base,) = params.__orig_bases__  # type: ignore[attr-defined]
    (result,) = get_args(base)
    return result
