from hypothesis import given
from hypothesis import strategies as st

from recalld.core.text import passages
from tests.support.samples import entry, record, texts


@given(st.text("ab .\n。", max_size=300), st.integers(2, 40))
def test_parts_are_bounded_in_order_and_lose_only_blanks(text, size):
    parts = [text[start:stop] for start, stop in passages.spans(text, size)]
    assert all(0 < len(part) <= size for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())


@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "\n\n", "# ", "```", "x" * 90, "。"])))
def test_prose_is_cut_into_bounded_parts_that_lose_only_blanks(pieces):
    text = "".join(pieces) * 9
    parts = [text[start:stop] for start, stop in passages.prose_spans(text)]
    assert all(0 < len(part) <= passages.PASSAGE_CHARS_MAX for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())


def test_a_heading_and_a_lead_in_stay_with_what_they_announce():
    section = f"## Steps\n\n{'It is built first. ' * 9}Then run:\n\n```sh\nmake\nmake test\n```\n\n"
    text = section * 6
    parts = [text[start:stop] for start, stop in passages.prose_spans(text)]
    assert len(parts) > 2 and all(not part.replace(section, "") for part in parts)


def test_a_match_is_shown_wherever_it_lies_about_a_cut(daemon):
    """The first passage is the shorter, so it wins whenever its overlap has the words."""
    marks = {f"otter{number} heron{number}": number for number in range(16)}
    said = [
        f"{'sand ' * (70 + at)}\n\n{'silt ' * at}{mark} {'clay ' * 300}"
        for mark, at in marks.items()
    ]
    across = f"{'sand ' * 118}blue kingfisher {'clay ' * 300}"
    record(daemon, "s", *map(entry, [*said, across]))

    for mark in [*marks, "blue kingfisher"]:
        assert mark in texts(daemon("recall", query=mark))[0]
        for mode in ("literal", "any", "all", "phrase"):
            assert mark in texts(daemon("session.search", query=mark, mode=mode))[0], mode
