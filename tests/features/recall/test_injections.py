"""What `recall.injections` lists is what the session was given."""

import shutil

from hypothesis import given
from hypothesis import strategies as st

from recalld.features.recall import quotes
from tests.support.samples import entry, record

FILLER = " ".join(f"Step {number} of the checklist went well." for number in range(30))


def listed(daemon, session):
    injections = daemon("recall.injections", session=session)["injections"]
    return [(hit["text"], hit.get("labels", [])) for each in injections for hit in each["hits"]]


@given(st.text("ab …é\n"), st.text("ab é"))
def test_a_quote_gives_its_text_back_and_holds_nothing_of_the_source(text, source):
    quote = quotes.of(text, source)
    assert quotes.text_of(quote, source) == text
    assert not any(isinstance(piece, str) and piece in source for piece in quote.pieces)


def test_the_passage_of_a_long_text_is_listed_until_a_purge_changes_that_text(daemon):
    said, cwd = "The quarry gateway listens on port 7714.", str(daemon.root)
    record(daemon, "old", "Go", entry(f"{FILLER} {said} {FILLER}", role="assistant"), cwd=cwd)
    daemon("memory.add", content=f"{FILLER}\nThe orchard ladder is behind the shed.\n{FILLER}")
    daemon("session.open", session="new", cwd=cwd)
    prompts = ("Which port does the quarry gateway listen on?", "Where is the orchard ladder?")
    turn, memory = (
        daemon("recall", query=prompt, session="new", auto=True)["hits"][0]["text"]
        for prompt in prompts
    )
    assert "7714" in turn and "shed" in memory
    assert listed(daemon, "new") == [(turn, []), (memory, [])]

    daemon.stop()
    shutil.rmtree(daemon.home / "derived")
    assert listed(daemon.start(), "new") == [(turn, []), (memory, [])]
    daemon("purge", text="7714")
    (opening, labels), unchanged = listed(daemon, "new")
    assert (opening[:6], labels, unchanged) == ("Step 0", ["approximate"], (memory, []))
