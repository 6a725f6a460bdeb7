"""A store with a little of everything, and what it answers."""

from tests.support.samples import entry, record, tool_use
from tests.support.transcripts import ClaudeCode, imported

SHOP = "/srv/shop"


def fill(daemon):
    first = ClaudeCode(daemon.user_home, session="imported")
    first.prompt("Why are the invoice totals a cent off?")
    first.command("pytest -q", "1 failed\n" + "collecting cases\n" * 1500, 1)
    first.answer("Totals were summed as floats.")
    first.note("ai-title", aiTitle="Rounding")
    imported(daemon, first)

    trunk = [
        entry("Pick a queue for the mailer", id="ask"),
        entry("Try a broker", role="assistant"),
    ]
    record(daemon, "live", *trunk, *tool_use("bash", {"command": "ls"}, "mailer.py"), cwd=SHOP)
    daemon("session.event", session="live", event="tree", leaf="ask")
    daemon(
        "session.append",
        session="live",
        entries=[entry("A table will do: ünï 表 ```", author="me")],
    )
    daemon("session.event", session="live", event="compact")
    daemon("session.update", session="live", name="Queue", tags=["mail"], extra_context="a spike")
    record(daemon, "fork", *trunk, "What about retries?", cwd=SHOP, parent="live")

    fact = daemon("memory.add", content="Invoices round half up", session="live", key="rounding")
    daemon("memory.edit", id=fact["id"], content="Invoices round half to even", reason="checked")
    old = daemon("memory.add", content="Staging is on port 8080", tags=["ops"])
    daemon("memory.add", content="Staging is on port 8443", supersedes=old["id"])
    daemon("memory.add", content="Write tests first", kind="rule", priority=70)
    daemon("memory.add", content="Payroll closes on Friday", classification="local-only", cwd=SHOP)


def questions(daemon):
    """None of their answers depends on the time."""
    memories = daemon("memory.search", query="", mode="browse")["hits"]
    sessions = sorted(each["id"] for each in daemon("session.list")["sessions"])
    return [
        ("memory.search", {"query": "", "mode": "browse"}),
        ("memory.search", {"query": "staging port"}),
        ("memory.standing", {"cwd": SHOP}),
        *(("memory.history", {"id": each["id"]}) for each in memories),
        *(("session.read", {"session": session}) for session in sessions),
        ("session.search", {"query": "floats"}),
        ("session.search", {"query": "mailer", "cwd": SHOP}),
    ]


def answers(daemon):
    return [daemon(method, **params) for method, params in questions(daemon)]
