"""How a session's text and edits are prepared for the page."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import to_builtins

from recalld_cli.viewer.reading import edits, markup
from recalld_protocol.entries import ToolCall

TAGS = {
    *"a blockquote code em hr li ol p pre s span strong table tbody td th thead tr ul".split(),
    *(f"h{level}" for level in range(1, 7)),
}
PIECES = [
    *("\n", "\n\n", "\r\n", " ", "    ", "# ", "## ", "> ", "- ", "*", "**", "_", "`", "~~", "---"),
    *("\n```\n", "\n```python\nx ", "\n```console\n$ ", "<b>", "<!-- ", " -->", "&amp;", "\\"),
    *("[", "]: ", "![", " plum ", " plum "),
]


def walk(nodes):
    for node in nodes:
        yield node
        yield from () if isinstance(node, str) else walk(node.children)


def words(nodes):
    return "".join(node for node in walk(nodes) if isinstance(node, str))


@pytest.mark.parametrize("read", [markup.answer, markup.request])
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_no_word_is_lost_and_no_tag_is_foreign(read, text):
    nodes = read(text)
    assert {node.tag for node in walk(nodes) if not isinstance(node, str)} <= TAGS
    # A fence's first line names its language.
    if not re.search("```[^\n]*plum|~~~[^\n]*plum", text):
        assert words(nodes).count("plum") == text.count("plum")


@pytest.mark.parametrize(
    "text", ["> " * 50 + "deep", "*a " * 500 + "deep" + " b*" * 500, "**deep** " * 10_000]
)
def test_what_is_too_deep_or_too_long_stays_as_it_is(text):
    assert markup.answer(text) == [text]


def test_a_request_keeps_a_pasted_log_and_shows_its_fence_as_code():
    log = "# it fails in __init__.py\n    at *frame*"
    assert to_builtins(markup.request(f"{log}\r\n```py\nreturn 1\n```\nwhy?")) == [
        log,
        ["pre", [["span", ["return"], "keyword"], " ", ["span", ["1"], "number"]], ""],
        "why?",
    ]
    assert markup.request("Do this plan:\n\n## Steps")[1].tag == "h2"


PATCH = """*** Begin Patch
*** Update File: a.py
*** Move to: b.py
@@ def total():
-    one
+    two
*** Delete File: c.py
*** End Patch"""
CHANGED = {"a.py": [" keep", "-one", "+two"]}


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        (
            "Edit",
            {"file_path": "a.py", "old_string": "keep\none", "new_string": "keep\ntwo"},
            CHANGED,
        ),
        ("edit", {"path": "a.py", "oldText": "keep\r\none\r\n", "newText": "keep\ntwo\n"}, CHANGED),
        (
            "edit",
            {"path": "a.py", "edits": [{"oldText": "-- a", "newText": "++ b"}, {"oldText": "c"}]},
            {"a.py": ["--- a", "+++ b", "@", "-c"]},
        ),
        ("Write", {"file_path": "a.py", "content": "@one\n\n"}, {"a.py": ["+@one", "+"]}),
        (
            "apply_patch",
            PATCH,
            {
                "a.py": ["@Moved to b.py", "@def total():", "-    one", "+    two"],
                "c.py": ["@Deleted"],
            },
        ),
        ("Edit", {"file_path": "a.py", "edits": "cut off"}, {}),
        ("Edit", None, {}),
        ("Bash", {"path": "a.py", "content": PATCH}, {}),
    ],
)
def test_an_edit_becomes_a_diff(name, arguments, expected):
    found = edits.of(ToolCall("call", name, arguments))
    assert {diff.path: diff.lines for diff in found} == expected
