"""Notes reach each real agent once: from its harness, or else from recalld."""

import re

import pytest

NOTES = {
    "CLAUDE.md": (
        "The pallet scanner needs firmware 4.2.",
        "Which firmware for the pallet scanner?",
    ),
    "AGENTS.md": ("Invoice totals round half to even.", "How do invoice totals round?"),
    "MEMORY.md": ("The staging cache listens on port 7421.", "Which port is the staging cache on?"),
}


@pytest.mark.parametrize("names", [("AGENTS.md", "MEMORY.md"), ("CLAUDE.md", "AGENTS.md")])
def test_each_note_is_in_the_prompt_once(wired, names):
    own = wired.home / ".claude/projects" / re.sub(r"\W|_", "-", str(wired.project)) / "memory"
    own.mkdir(parents=True)
    for name in names:
        path = (own if name == "MEMORY.md" else wired.project) / name
        path.write_text(f"- {NOTES[name][0]}\n")
        wired.daemon.recall("import", path)
    for harness in wired.harnesses.values():
        (request,) = harness.run(" ".join(NOTES[name][1] for name in names)).requests
        counts = [request.text.count(NOTES[name][0]) for name in names]
        assert counts == [1, 1], harness.name
