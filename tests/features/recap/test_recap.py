"""What was done in a period."""

from datetime import UTC, datetime, timedelta

import pytest

from recalld.features.recap import questions
from tests.support.repositories import Shop
from tests.support.samples import record


@pytest.fixture
def shop(shared, tmp_path):
    """The session "rounding" is finished, and a day later "mailer" breaks off on a failure."""
    shop = Shop(shared, tmp_path / "shop")
    shop.began = shop.now
    shop.ask("Invoice totals are a cent off for large orders").append("totals.py", "exact = 1\n")
    shop.answer("Totals drifted because they were summed as floats.")
    shop.ask("commit that").commit("Sum invoice totals as decimals").answer("Pushed.")
    shop.rounding = shop.end("rounding")
    shop.wait(days=1)
    shop.ask("Move the mailer onto the job queue").append("mailer.py", "queued = 1\n")
    shop.run("pytest -q", "FAILED test_mailer.py::test_retry", failed=True).end("mailer")
    shop.wait(days=1)
    return shop


def day(shop, days):
    return (shop.began + timedelta(days=days)).isoformat()


def recap(shop, first=0, last=9, **params):
    (project,) = shop("recap", after=day(shop, first), before=day(shop, last), **params)["projects"]
    return project


def test_the_command_says_by_project_what_was_done_and_what_is_open(shop, tmp_path):
    other = Shop(shop.daemon, tmp_path / "votes")
    other.ask("Count the votes of each district").append("count.py", "votes = 0\n")
    other.answer("Each district is now counted by its own worker.").end("votes")
    printed = shop.daemon.recall("recap", "--after", day(shop, 0)).stdout
    sections = dict(each.partition("\n")[::2] for each in printed.split("\n# "))
    assert "its own worker" in sections["votes: 1 session"]
    assert (
        "  - Invoice totals are a cent off for large orders\n"
        "    Totals drifted because they were summed as floats.\n"
        "    Committed: Sum invoice totals as decimals\n"
        "  Edited: totals.py\n"
    ) in sections["shop: 2 sessions"]
    assert "test_retry" in sections["shop: open"] and "Invoice" not in sections["shop: open"]
    assert "votes: open" not in sections

    quiet = shop.daemon.recall("recap", "--here", cwd=shop.root)
    assert quiet.stdout == "" and "The last before it was on" in quiet.stderr


def test_only_the_period_counts_even_within_one_episode(shop):
    assert shop.names(recap(shop, 0, 1)["done"]) == ["rounding"]
    assert shop.names(recap(shop, 1, 2)["done"]) == ["mailer"]
    assert shop.names(recap(shop, limit=1, offset=1)["done"]) == ["rounding"]
    shop.ask("Cache the exchange rates for an hour").append("rates.py", "hour = 1\n")
    shop.answer("The rates are now fetched once in each hour.").wait(days=1)
    shop.ask("commit that").commit("Cache the rates").answer("Done.").end("rates")
    (first,), (second,) = recap(shop, 2, 3)["done"], recap(shop, 3, 4)["done"]
    assert "each hour" in first["text"] and "Committed" not in first["text"]
    assert second["text"] == "- Cache the exchange rates for an hour\n  Committed: Cache the rates"
    refused = shop.daemon.refusal("recap", after=day(shop, 1), before=day(shop, 0))
    assert refused.kind == "invalid_params"


def test_what_a_later_session_took_up_is_not_open(shop):
    assert shop.names(recap(shop)["open"]) == ["mailer"]
    shop.ask("Make the retry of failed mails work").append("mailer.py", "retries = 3\n")
    shop.answer("Failed mails are now queued again three times.").end("retry")
    assert recap(shop, 0, 2)["open"] == []


def test_a_forks_copy_counts_once(shop):
    record(shop.daemon, shop.session("fork"), *shop.rounding, cwd=str(shop.root))
    assert shop.names(recap(shop)["done"]) == ["mailer", "rounding"]


def test_the_timeline_has_each_episode_once_with_its_work_and_counts_them(shop):
    record(shop.daemon, shop.session("fork"), *shop.rounding, cwd=str(shop.root))
    shop.ask("Is anybody there to help with the taxes?").end("fruitless")
    found = shop("timeline")
    assert shop.names(found["episodes"]) == ["mailer", "rounding"]
    mailer, rounding = found["episodes"]
    assert [rounding[name] for name in ("request", "conclusion", "commits", "files")] == [
        "Invoice totals are a cent off for large orders",
        "Totals drifted because they were summed as floats.",
        ["Sum invoice totals as decimals"],
        ["totals.py"],
    ]
    assert rounding["entry"] == shop.rounding[3]["id"]
    for quarter, episode in zip(found["activity"], (rounding, mailer), strict=True):
        late = datetime.fromisoformat(episode["at"]) - datetime.fromisoformat(quarter["at"])
        assert timedelta() <= late < timedelta(minutes=15) and quarter["episodes"] == 1
    assert shop("timeline", limit=1)["next_offset"] == 1
    for earlier in (shop("timeline", offset=1), shop("timeline", before=mailer["at"])):
        assert earlier == {**found, "episodes": [rounding]}


def test_what_is_kept_from_recall_is_kept_from_it(shop):
    secret = "[recalld:local-only]The vault phrase is heron and never changes.[/recalld:local-only]"
    shop.ask(f"{secret} Sign the invoices with our key.").run("make", secret, True).end("signing")
    found = recap(shop, provider="remote")
    assert "signing" in shop.names(found["open"]) and "heron" not in str(found)
    shop.ask(f"{secret} Seal the invoices too.").append("seal.py", "x\n").answer(secret).end("seal")
    sealed = str(shop("timeline", provider="remote"))
    assert "seal.py" in sealed and "heron" not in sealed
    shop.daemon("session.update", session=shop.session("seal"), excluded=True)
    shop.daemon("session.update", session=shop.session("signing"), excluded=True)
    shop.daemon("purge", session=shop.session("mailer"))
    shop.daemon("purge", text="a cent off")
    found = recap(shop)
    assert (shop.names(found["done"]), found["open"]) == (["rounding"], [])
    assert shop.names((listed := shop("timeline"))["episodes"]) == ["rounding"]
    assert "a cent off" not in str([found, listed])


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What did I do ?", True),
        ("what have we been working on in this project ?", True),
        ("remind me what I did", True),
        ("what was done , and what is still open?", True),
        ("what's left unfinished?", True),
        ("give me a recap of", True),
        ("what did I do about the mailer ?", False),
        ("what did we decide ?", False),
        ("what happened to the queue?", False),
        ("?", False),
    ],
)
def test_a_question_without_a_topic_asks_for_a_recap(question, expected):
    assert questions.asks_for_recap(question) == expected


def test_search_and_the_tools_answer_what_i_did_yesterday(shop):
    shop.now = datetime.now(UTC).replace(hour=12) - timedelta(days=1)
    shop.ask("Cache the exchange rates for an hour").append("rates.py", "hour = 1\n")
    shop.answer("The rates are now fetched once in each hour.").end("rates")
    shop.ask("Translate the receipts into Welsh").run("make", "error: no catalogue", True)
    shop.end("welsh")
    question = "What did I do yesterday?"
    found = shop("recall", query=question)
    assert shop.names(found["hits"]) == ["welsh", "rates"]
    assert "No final answer to: Translate" in found["text"] and "latest of 2" in found["text"]
    assert shop.names(shop("recall", query="what is still open?")["hits"]) == ["welsh"]
    assert shop("recall", query="what did I do 3 days ago?")["hits"] == []
    for tool in ("recall_search", "recall_sessions"):
        text = shop("tool.call", name=tool, arguments={"query": question, "limit": 1})["text"]
        assert "Welsh" in text and "offset 1" in text
        text = shop("tool.call", name=tool, arguments={"query": question, "offset": 1})["text"]
        assert "each hour" in text and "Welsh" not in text
