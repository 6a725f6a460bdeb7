"""Cutting Markdown into notes."""

import re

from hypothesis import given
from hypothesis import strategies as st

from recalld.core.privacy import markers
from recalld.features.notes.splitting import blocks

GUIDE = """\
# CLAUDE.md

@docs/more.md
<!-- for people only -->

## Tests
- Run them with `make check`,
  and never in parallel.
  - The database is shared.
- Fixtures live in `data/`.

Release like this:

1. Tag the commit.
2. Push the tag.

### Locally

Start the queue first.

```sh
# not a heading
queue up
```

**Why:** jobs hang without it.
"""


def cut(text):
    return [(each.headings, each.text) for each in blocks(text)]


def test_a_note_is_an_item_or_a_paragraph_with_what_belongs_to_it():
    assert cut(GUIDE) == [
        (
            ("Tests",),
            "Run them with `make check`,\nand never in parallel.\n- The database is shared.",
        ),
        (("Tests",), "Fixtures live in `data/`."),
        (("Tests",), "Release like this:\n\n1. Tag the commit.\n2. Push the tag."),
        (("Tests", "Locally"), GUIDE[GUIDE.index("Start") :].strip()),
    ]


def test_each_item_of_a_long_list_keeps_its_lead_in():
    items = [f"touch the generated file number {number} by hand" for number in range(20)]
    assert cut("Never:\n" + "".join(f"* {each}\n" for each in items)) == [
        (("Never:",), each) for each in items
    ]


def test_a_short_file_with_a_description_is_one_note():
    text = '---\nname: ports\ndescription: "Where staging is"\n---\n\nOn birch.\n\n- port 81\n'
    assert cut(text) == [(("Where staging is",), "On birch.\n\n- port 81")]


LINES = ["", "# Top", "## Sub", "- item", "  - inner", "1. step", "lead:", "text", "```", "> quote"]


@given(st.lists(st.sampled_from(LINES), max_size=14), st.integers(0, 14), st.integers(0, 14))
def test_no_statement_is_lost_and_none_loses_its_level(lines, first, count):
    lines = [re.sub(r"[a-z]+", rf"\g<0>{at}x", line, count=1) for at, line in enumerate(lines)]
    secret = re.findall(r"\d+x", "\n".join(lines[first : first + count]))
    marked = ["[recalld:sensitive]", *lines[first : first + count], "[/recalld:sensitive]"]
    notes = cut("\n".join((*lines[:first], *marked, *lines[first + count :])))
    parts = [part for headings, text in notes for part in (*headings, text)]
    said = re.findall(r"\d+x", "\n".join(line for line in lines if not line.startswith("#")))
    assert set(said) <= set(re.findall(r"\d+x", " ".join(parts)))
    for part in parts:
        plain = (part[a:b] for a, b, level in markers.spans(part) if level == "normal")
        assert not set(secret) & set(re.findall(r"\d+x", " ".join(plain)))
