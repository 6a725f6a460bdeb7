"""Whatever a block quotes, it closes once and is removed whole, also if a harness escapes it."""

from hypothesis import given
from hypothesis import strategies as st

from recalld.core.text import fence
from recalld_harnesses.shared.hooks import for_escaping


def escaped(text):
    return text.replace("<", "&lt;").replace(">", "&gt;")


TAGS = [fence.OPENING, fence.CLOSING, "< /RECALLD-memory>"]
texts = st.lists(st.sampled_from([*TAGS, *map(escaped, TAGS), "\n", "a", "&", "<"])).map("".join)


@given(texts)
def test_a_block_closes_once_and_is_removed_whole(text):
    for block in (fence.block([fence.item(text, text)]), fence.standing([fence.bullet(text)])):
        sent = escaped(for_escaping(block))
        assert sent.lower().replace(" ", "").count(escaped(fence.CLOSING)) == 1
        assert fence.strip(f"a{block}b{sent}c") == "abc"


def test_an_escaped_block_without_its_end_is_removed():
    cut = escaped(fence.block([fence.item("then", "one\ntwo")]).removesuffix(fence.CLOSING))
    assert fence.strip(f"a{cut}b") == "a\nb"
