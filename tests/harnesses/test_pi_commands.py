"""/recall in pi."""

import re

from tests.support import toolchains


def test_a_command_that_is_typed_in_full_is_not_completed(rig):
    index = (toolchains.ROOT / "clients/pi/src/commands/index.ts").as_uri()
    script = f"""
        import {{ registerCommand }} from "{index}";
        registerCommand({{ registerCommand(_, {{ getArgumentCompletions }}) {{
          for (const typed of ["flu", "flush"]) console.log(getArgumentCompletions(typed).length);
        }} }});
    """
    done = rig.daemon.run("node", "--input-type=module", "--eval", script)
    assert done.stdout.split() == ["1", "0"]


def test_memories_and_pins(pi_user):
    pi = pi_user.open()
    fact = re.search(r"m_\w+", pi.slash("/recall remember Coupons expire after 90 days."))[0]
    pin = re.search(r"m_\w+", pi.slash("/recall pin The launch is in \x1b[31mMarch."))[0]
    assert pi.slash("/recall memories coupons") == f"{fact} (fact) Coupons expire after 90 days."
    assert pi.slash("/recall pin") == f"{pin} (pin) The launch is in March."
    assert "Nothing has been recalled" in pi.slash("/recall last")

    assert "shown" in pi.slash("/recall display")
    (request,) = pi.prompt("After how many days do coupons expire?")
    assert "March." in request
    assert "90 days" in pi.shown("notify")[-1]
    assert "90 days" in pi.slash("/recall last")
    assert "hidden" in pi.slash("/recall display off")

    assert "not a pin" in pi.slash(f"/recall unpin {fact}")
    pi.slash(f"/recall unpin {pin}")
    assert pi_user.daemon("memory.get", id=pin)["kind"] == "fact"
    pi.slash(f"/recall forget {fact}")
    assert pi.slash("/recall memories coupons") == "No memories found."
    assert fact in pi.slash(f"/recall forget {fact}")

    assert pi.slash("/recall forget").startswith("Usage: /recall forget ID")
    for mistyped in ("retain maybe", "context explian"):
        assert pi.slash(f"/recall {mistyped}").startswith("Usage")
    assert "There is no /recall constructor" in pi.slash("/recall constructor")
    assert "/recall flush [all|preview|again]" in pi.slash("/recall help")
    assert len(pi.run.requests) == 1


def test_status_tags_extra_context_and_flushes(pi_user):
    pi_user.daemon.configure("[retention]\nrequire_extra_context = true\n")
    pi = pi_user.open(RECALLD_PI_PERSIST="off")
    assert "pi.persist = false (launch)" in pi.slash("/recall config pi.")
    pi.prompt("The hero lives in Lisbon.")
    pi.slash("/recall tag novel draft")
    assert pi.slash("/recall untag draft") == "Tags: novel."
    status = pi.slash("/recall")
    for words in ("2 entries, 2 pending", "Retention is on", "Tags: novel.", "context: not set"):
        assert words in status

    assert "Kept: user text, 1 entry" in pi.slash("/recall flush preview")
    assert "extra context" in pi.slash("/recall flush")
    assert pi_user.sessions()[pi.id]["pending"] == 2
    for words, value in (("none", ""), ("unset", None), ("It is fiction.", "It is fiction.")):
        pi.slash(f"/recall extra-context {words}")
        assert pi_user.sessions()[pi.id]["extra_context"] == value
    assert pi.slash("/recall flush") == "Flushed 2 entries of 1 session."
    pi.prompt("She keeps bees.")
    pi.slash("/recall flush all")
    assert pi_user.sessions()[pi.id]["pending"] == 0

    def recalled():
        return pi_user.daemon("recall", query="hero Lisbon", cwd=str(pi_user.project))["text"]

    assert "Lisbon" in recalled()
    pi_user.daemon.configure("[retention]\nuser = []\n")
    assert "/recall flush again" in pi.slash("/recall flush preview")
    pi.slash("/recall flush again")
    assert "Lisbon" not in recalled()


def test_retention_offers_to_backfill(pi_user):
    pi = pi_user.open()
    pi.prompt("Said first: alder.")
    assert "Retention is off" in pi.slash("/recall retain off", False)
    pi.prompt("Said second: birch.")
    assert not pi_user.stored("birch")
    assert "Retention is on" in pi.slash("/recall retain on", True)
    pi.slash("/recall retain off", False)
    pi.prompt("Said third: cedar.")
    pi.slash("/recall retain on", False)
    pi.prompt("Said fourth: damson.")
    stored = [word for word in ("alder", "birch", "cedar", "damson") if pi_user.stored(word)]
    assert stored == ["alder", "birch", "damson"]


def test_retention_offers_to_purge(pi_user):
    pi = pi_user.open()
    pi.prompt("Said once: elder.")
    assert "Erased 2 entries" in pi.slash("/recall retain off", True)
    pi.prompt("Said after: elder again.")
    pi.quit()
    assert not pi_user.stored("elder")
