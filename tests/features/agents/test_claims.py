from tests.support.daemon import eventually
from tests.support.hooks import end, hook, start
from tests.support.samples import git, repository
from tests.support.transcripts import ClaudeCode, Codex


def editing(daemon, agent, path):
    if agent.harness == "codex":
        patch = f"*** Begin Patch\n*** Update File: {path}\n*** End Patch"
        call = {"tool_name": "apply_patch", "tool_input": {"command": patch}}
    else:
        call = {"tool_name": "Edit", "tool_input": {"file_path": str(path)}}
    return hook(daemon, agent, "PreToolUse", **call).context


def test_a_claim_warns_across_worktrees_and_lasts_as_long_as_its_session(daemon):
    shop, fix = repository(daemon.root / "shop"), daemon.root / "fix"
    git(shop, "worktree", "add", fix)
    (shop / "src").mkdir()
    owner, other = ClaudeCode(daemon.user_home, shop / "src"), Codex(daemon.user_home, fix)
    stranger = ClaudeCode(daemon.user_home, repository(daemon.root / "south/shop"))
    owner.prompt("tidy the cart")
    for agent in (owner, other, stranger):
        start(daemon, agent)

    claim = daemon("claim.acquire", session=owner.session, file="./cart.py")
    daemon("claim.acquire", session=owner.session, file="../docs")

    assert (claim["kind"], claim["subject"]) == ("file", "src/cart.py")
    assert daemon("claim.acquire", session=owner.session, file=str(shop / "src/cart.py")) == claim
    refused = daemon.refusal("claim.acquire", session=other.session, file="src/cart.py")
    assert refused.kind == "lease_held" and owner.session in refused.message
    daemon.restart()
    assert f"src/cart.py is claimed by the claude-code session {owner.session}" in editing(
        daemon, other, "src/cart.py"
    )
    assert "docs is claimed" in editing(daemon, other, fix / "docs/cart.md")
    assert editing(daemon, other, "docs.md") == editing(daemon, owner, shop / "src/cart.py") == ""
    assert editing(daemon, stranger, "src/cart.py") == ""
    who = daemon.recall("who", "--here", cwd=fix).stdout
    assert "claims the file src/cart.py" in who and "tidy the cart" in who
    assert stranger.session not in who

    end(daemon, owner)
    assert editing(daemon, other, "src/cart.py") == ""
    eventually(lambda: daemon("lease.list", prefix="recalld/claim/")["leases"] == [])


def test_a_task_is_claimed_dropped_and_freed_with_its_connection(daemon):
    first = daemon.connect()
    first("session.open", session="a")
    daemon("session.open", session="b")
    first("claim.acquire", session="a", task="Night  rate")
    assert daemon.refusal("claim.acquire", session="b", task="night rate").kind == "lease_held"
    assert daemon.refusal("claim.release", session="b", task="night rate").kind == "not_found"
    assert daemon.refusal("claim.acquire", session="b").kind == "invalid_params"

    first("claim.release", session="a", task="night rate")
    daemon("claim.acquire", session="b", task="night rate")
    daemon("claim.release", session="b")
    first("claim.acquire", session="a", task="night rate")
    first.close()

    eventually(lambda: len(daemon("agent.list")["agents"]) == 1)
    assert daemon("claim.acquire", session="b", task="night rate")["session"] == "b"
    assert daemon.refusal("claim.acquire", session="a", task="more").kind == "conflict"


def test_a_client_that_returns_after_a_restart_can_still_leave(daemon):
    daemon("session.open", session="a")
    daemon("claim.acquire", session="a", task="night rate")
    daemon.rebuild()("session.open", session="b")
    assert daemon.refusal("claim.acquire", session="b", task="night rate").kind == "lease_held"

    returned = daemon.connect()
    returned("session.open", session="a")
    returned.close()
    eventually(lambda: len(daemon("agent.list")["agents"]) == 1)
    assert daemon("claim.acquire", session="b", task="night rate")["session"] == "b"
