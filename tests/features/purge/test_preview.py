"""A purge erases what its preview named, and no more."""

import pytest

from tests.support.samples import entry


def test_a_preview_tells_what_goes_whole_from_what_only_loses_copies(project):
    daemon, said = project.daemon, entry("The vault is behind the clock")
    first = project.record("first", said)
    fork = project.record("fork", said, "Wind the clock", parent=first)
    saved = daemon("memory.add", content="Vault: behind the clock", session=first)["id"]

    note = " ".join(daemon("purge", memory=saved, preview=True)["unreachable"])
    assert f"The session {first}, from which it was saved, is not changed" in note
    preview = daemon("purge", session=first, preview=True)
    assert preview["affected"] == {
        "sessions": [first],
        "memories": [saved],
        "altered_sessions": [fork],
        "altered_memories": [],
    }
    printed = daemon.recall("purge", "--session", first, "--dry-run").stdout
    assert f"Whole: {first}, {saved}" in printed and f"In part: {fork}" in printed
    assert daemon("purge", session=first, expected=preview["extent"]) == preview


@pytest.mark.parametrize("later", ["a rule", "a turn"])
def test_what_came_after_the_preview_stops_the_purge(project, later):
    daemon, session = project.daemon, project.open("busy")
    daemon("session.append", session=session, entries=[entry("Oil the hinge")])
    extent = daemon("purge", session=session, preview=True)["extent"]
    if later == "a rule":
        daemon("memory.add", content="Oil hinges weekly", kind="rule", session=session)
    else:
        daemon("session.append", session=session, entries=[entry("And the lock")])
    assert daemon.refusal("purge", session=session, expected=extent).kind == "conflict"
    assert daemon("session.search", query="hinge", session=session)["hits"]
