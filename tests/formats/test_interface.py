from datetime import datetime
from typing import Annotated, Any, Literal

import pytest
from msgspec import Meta, Struct, defstruct, field

from tests.formats import interface, signatures, stored


def test_no_released_name_is_gone_and_nothing_more_is_required():
    assert interface.breaks(interface.released(), interface.current()) == []


def test_what_counts_as_a_break():
    old = {"gone": set(), "kept": {"dropped", "eased!", "tightened", "same!"}}
    new = {"added": {"new!"}, "kept": {"eased", "tightened!", "same!", "extra", "demanded!"}}
    assert interface.breaks(old, new) == [
        "gone",
        "kept demanded!",
        "kept dropped",
        "kept tightened",
        "kept tightened!",
    ]


def test_all_that_a_release_stored_is_read_the_same():
    assert stored.breaks(interface.released_stored(), stored.current()) == []


def test_every_released_python_call_still_works():
    assert signatures.breaks(interface.released_signatures(), signatures.current()) == []


def schema(name="Part", tag="text", **changes):
    """A list of tagged objects within an event. Each change is a field's type and default."""
    fields = {
        "text": (str,),
        "size": (Annotated[int, Meta(le=100)] | None, None),
        "role": (Literal["user", "tool"], "user"),
        "tags": (list[str], []),
    }
    kept = [(each, *rest) for each, rest in (fields | changes).items() if rest]
    part = defstruct(name, kept, tag=tag, kw_only=True)
    return stored.described({"event": defstruct(f"{name}s", [("parts", list[part])], tag="said")})


class Origin(Struct):
    host: str


@pytest.mark.parametrize(
    "change",
    [
        {"name": "Renamed"},
        {"text": None, "body": (str, field(name="text"))},
        {"at": (datetime | None, None)},
        {"origin": (Origin | None, None)},
        {"text": (str, "")},
        {"text": (str | list[str],)},
        {"size": (Annotated[int, Meta(le=200)] | None, None)},
        {"size": (float | None, None)},
        {"role": (Literal["user", "tool", "system"], "user")},
        {"role": (str, "user")},
        {"tags": (tuple[str | int, ...], ())},
        {"tags": (Any, [])},
    ],
)
def test_a_compatible_change_of_stored_data_passes(change):
    assert stored.breaks(schema(), schema(**change)) == []


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({"text": None, "body": (str, "")}, ".text is gone"),
        ({"text": (str, field(name="body", default=""))}, ".text is gone"),
        ({"tag": "prose"}, " is gone"),
        ({"role": (Literal["user", "tool"], "tool")}, ".role has another default"),
        ({"role": (Literal["user", "tool"],)}, ".role has another default"),
        ({"tags": (list[str], field(default_factory=lambda: ["a"]))}, ".tags has another default"),
        ({"role": (Literal["user"], "user")}, ".role has a narrower type"),
        ({"size": (int, None)}, ".size has a narrower type"),
        ({"size": (Annotated[int, Meta(le=50)] | None, None)}, ".size has a narrower type"),
        ({"tags": (list[Annotated[str, Meta(max_length=9)]], [])}, ".tags[] has a narrower type"),
        ({"at": (datetime,)}, ".at is new and has no default"),
    ],
)
def test_a_breaking_change_of_stored_data_fails(change, found):
    assert f"event<said>.parts[]<text>{found}" in stored.breaks(schema(), schema(**change))


CALL = "def call(self, query: str, tags: list[str], limit: int | None = 5, *, a=1, b=2) -> int"


def changed_call(old, new):
    def described(source):
        names = {"__name__": __name__}
        exec(f"from collections.abc import *\nclass Client:\n {source}: ...", names)
        return signatures.described("Client", names["Client"])

    assert old in CALL
    return signatures.breaks(described(CALL), described(CALL.replace(old, new)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 5", "= 5, offset: int = 0"),
        ("a=1, b=2", "b=2, c=3, a=1"),
        ("*, ", ""),
        ("query: str", "query: str | bytes"),
        ("list[str]", "Sequence[str | int] = ()"),
    ],
)
def test_a_compatible_change_of_a_signature_passes(old, new):
    assert changed_call(old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("call", "ask", "is gone"),
        ("query", "text", "query is gone or has moved"),
        ("b=2", "c=2", "b is gone or has moved"),
        ("query: str, tags: list[str]", "tags: list[str], query: str", "tags is gone or has moved"),
        ("limit: int | None = 5, *", "*, limit: int | None = 5", "limit is gone or has moved"),
        ("query: str", "query: str, /", "query is gone or has moved"),
        ("= 5", "= 6", "limit has another default"),
        (" = 5", "", "limit has another default"),
        ("int | None", "int", "limit has a narrower type"),
        ("b=2", "b=2, c", "c is new and has no default"),
        ("-> int", "-> int | None", "returns another type"),
        ("def", "async def", "differs in being async"),
    ],
)
def test_a_breaking_change_of_a_signature_fails(old, new, found):
    assert f"Client.call {found}" in changed_call(old, new)
