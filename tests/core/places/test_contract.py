"""What every kind of place promises."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from recalld.core.places import PlaceError, Usage
from recalld.core.places import place as limits


@pytest.fixture
def place(place_address):
    with closing(place_address.open()) as place:
        place.create()
        yield place


@pytest.fixture
def other(place_address, place):
    with closing(place_address.open()) as other:
        yield other


def test_a_new_place_is_empty(place):
    assert (place.list(""), place.list("a/b/")) == ([], [])
    assert (place.get("a"), place.get("a/b")) == (None, None)


@pytest.mark.parametrize("size", [0, 1, 32_768, 32_769, 5_000_001])
def test_another_machine_reads_what_was_put(place, other, size):
    data = random.Random(size).randbytes(size)
    place.put("a/b/c", data)
    assert other.get("a/b/c") == data


def test_a_listing_has_only_what_is_directly_under_the_prefix(place):
    for name in ("top", "a/2", "a/1", "a/b/c/1", "ab/1"):
        place.put(name, b"x")
    assert place.list("") == ["a/", "ab/", "top"]
    assert place.list("a/") == ["a/1", "a/2", "a/b/"]
    assert place.list("top/") == []


def test_creating_again_keeps_what_is_there(place, other):
    place.put("a", b"x")
    other.create()
    assert other.get("a") == b"x"


def test_one_machine_deletes_what_another_wrote(place, other):
    names = [f"a/{number}" for number in range(limits.DELETED_NAMES_PER_REQUEST + 5)]
    for name in names:
        place.put(name, b"x")
    other.delete([*names[1:], "a/never", "never/there"])
    assert place.list("a/") == ["a/0"]
    other.delete(["a/0"])
    assert (place.list("a/"), place.get("a/0")) == ([], None)
    place.put("a/0", b"again")
    assert other.get("a/0") == b"again"


def test_a_reader_never_sees_half_of_a_replacement(place, other):
    versions = [bytes([number]) * (100_000 + number) for number in range(20)]
    place.put("a/head", versions[0])
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: [place.put("a/head", data) for data in versions])
        while not writing.done():
            assert other.get("a/head") in versions
            assert other.list("a/") == ["a/head"]
        writing.result()
    assert other.get("a/head") == versions[-1]


def test_threads_may_share_a_place(place):
    def round_trip(number):
        place.put(f"a/{number}", b"%d" % number)
        return int(place.get(f"a/{number}"))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(round_trip, range(20))) == list(range(20))


def test_it_agrees_with_a_dictionary(place, other):
    chance, model = random.Random(1), {}
    for _ in range(150):
        user = chance.choice([place, other])
        prefix = chance.choice(["", "a/", "a/b/", "c/"])
        name = prefix + chance.choice("123")
        if chance.random() < 0.5:
            user.put(name, model.setdefault(name, chance.randbytes(9)))
        elif chance.random() < 0.7:
            user.delete([name])
            model.pop(name, None)
        assert place.get(name) == model.get(name)
        objects = [name for name in other.list(prefix) if not name.endswith("/")]
        assert objects == sorted(name for name in model if name[:-1] == prefix)


def test_requests_and_bytes_are_counted(other):
    assert other.usage == Usage()
    other.put("a", b"12345")
    other.get("a")
    other.get("b")
    other.list("")
    other.delete(["a", "b"])
    other.delete([])
    assert other.usage == Usage(requests=5, bytes_sent=5, bytes_received=5)


def test_what_is_past_a_limit_is_refused(place, monkeypatch):
    place.put("a/1", b"12345")
    place.put("a/2", b"1234")
    monkeypatch.setattr(limits, "OBJECT_BYTES_MAX", 4)
    monkeypatch.setattr(limits, "LISTED_NAMES_MAX", 1)
    for call in (
        lambda: place.get("a/1"),
        lambda: place.put("a/2", b"54321"),
        lambda: place.list("a/"),
    ):
        with pytest.raises(PlaceError) as raised:
            call()
        assert raised.value.kind == "large"
    assert place.get("a/2") == b"1234"


def test_no_name_leads_out_of_the_place(other):
    for name in ("../a", "/a", "a//b", "A", "a.b", "a\n", "a b"):
        for call in (other.get, other.list, lambda name: other.put(name, b"")):
            with pytest.raises(ValueError, match="not a name"):
                call(name)
        with pytest.raises(ValueError, match="not a name"):
            other.delete(["a", name])
    assert other.usage.requests == 0


def test_a_closed_place_makes_no_request(other):
    other.close()
    with pytest.raises(PlaceError, match="closed"):
        other.list("")
    assert other.usage.requests == 0
