"""A line that a real agent wrote and committed leads back to it."""

from tests.support.daemon import eventually

COMMIT = (
    "git add -f tariff.py && git -c user.name=dev -c user.email=dev@example.com commit -m Tariff"
)


def test_the_next_agent_learns_why_a_line_is_there(wired, harness):
    reason = "The surcharge is capped because the carrier refuses more."
    write = harness.write(wired.project / "tariff.py", "import os\nSURCHARGE_MAX = 12\n")
    harness.run("Cap the fuel surcharge of the tariff.", write, harness.shell(COMMIT), reason)
    (hit,) = eventually(lambda: wired.ask("why", path="tariff.py", line=2)["hits"])
    assert hit["labels"] == ["wrote the line", "committed the line"]

    other = wired.after(harness)
    run = other.run("Look.", other.tool("recall_search", query="who changed tariff.py:2?"))
    assert reason in run.requests[-1] and "wrote the line" in run.requests[-1]
