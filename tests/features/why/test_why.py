"""Which episodes changed a file or a line."""

import pytest

from recalld.features.episodes import written
from recalld.features.why import questions
from tests.support.repositories import Shop
from tests.support.samples import tool_use
from tests.support.transcripts import ClaudeCode, Codex, Pi, imported

ROUNDING = "def total(rows):\n    exact = sum(map(Decimal, rows))\n    return round_even(exact)\n"
TAX = "def with_tax(amount):\n    return amount * rate_of(country)\n"


@pytest.fixture
def shop(shared, tmp_path):
    """Lines 1 to 3 of totals.py are by the session "rounding", and 4 and 5 by "tax"."""
    shop = Shop(shared, tmp_path / "shop")
    shop.ask("Invoice totals are a cent off for large orders").append("src/totals.py", ROUNDING)
    shop.commit("Sum invoice totals as decimals")
    shop.answer("Totals drifted because they were summed as floats.").end("rounding")
    shop.wait(days=1)
    shop.ask("Charge value added tax by the customer's country").append("src/totals.py", TAX)
    shop.commit("Add the tax of each country")
    shop.answer("The rate now comes from the billing address of the order.").end("tax")
    shop.wait(days=1)
    return shop


def why(shop, path="src/totals.py", line=None, **params):
    return shop.names(shop("why", path=path, line=line, **params)["hits"])


def labels(shop, path="src/totals.py", line=None):
    hits = shop("why", path=path, line=line)["hits"]
    return dict(zip(shop.names(hits), (hit.get("labels", []) for hit in hits), strict=True))


def test_the_command_lists_request_and_conclusion_newest_first(shop):
    shop.ask("Explain how the invoice totals are computed").run("cat src/totals.py", ROUNDING)
    shop.say(*tool_use("Edit", {"file_path": "src/totals.py"}, "No match.", True)).end("reader")
    printed = shop.daemon.recall("why", "totals.py", cwd=shop.root / "src").stdout
    assert printed.index("billing address") < printed.index("summed as floats")
    assert "Asked: Invoice totals are a cent off for large orders" in printed
    assert f"Committed: {shop.git('rev-parse', 'HEAD')[:7]} Add the tax" in printed
    assert "Explain" not in printed

    printed = shop.daemon.recall("why", "src/totals.py:2:7", cwd=shop.root).stdout
    assert "Sum invoice totals as decimals" in printed.splitlines()[0]
    assert "summed as floats" in printed and "billing" not in printed
    past = shop.daemon.recall("why", "src/totals.py:6", cwd=shop.root, check=False)
    assert (past.returncode, "ends at line 5" in past.stderr) == (2, True)


def test_a_path_may_be_whole_a_folder_or_an_ending(shop):
    for path in (
        str(shop.root / "src/totals.py"),
        "src",
        ".",
        "./src/../src/totals.py",
        "totals.py",
    ):
        assert why(shop, path) == ["tax", "rounding"], path
    assert why(shop, "otals.py") == why(shop, "%") == []
    shop.by_hand("Add another", **{"totals.py": "pass\n"})
    assert why(shop, "totals.py") == []
    first = shop("why", path="src", limit=1)
    assert why(shop, "src", offset=first["next_offset"]) == ["rounding"]
    assert why(shop, before=first["hits"][0]["at"][:10] + "T00:00:00Z") == ["rounding"]


def test_a_line_is_found_behind_uncommitted_lines_and_other_line_ends(shop):
    shop.put("src/totals.py", f"import decimal_helpers\n{ROUNDING}{TAX}".replace("\n", "\r\n"))
    assert [why(shop, line=line) for line in (1, 4, 5)] == [[], ["rounding"], ["tax"]]
    shop.ask("Allow discount codes on invoices").append("src/totals.py", "DISCOUNT_MAX = 0.25\n")
    shop.end("discount")
    assert labels(shop, line=7) == {"discount": ["wrote the line"]}


def test_renames_are_followed_and_a_reused_name_is_another_file(shop):
    shop.git("mv", "src/totals.py", "src/süms 1.py")
    assert why(shop, "src/süms 1.py", 2) == ["rounding"]
    shop.ask("Give the totals module a shorter name").commit("Rename the module").end("rename")
    shop.ask("Report daily totals to the finance team").append("src/totals.py", "report = 1\n")
    shop.commit("Report daily").end("report")
    assert why(shop, "src/süms 1.py") == ["rename", "tax", "rounding"]
    assert labels(shop, "src/süms 1.py")["rename"] == ["only committed it"]
    assert shop("why", path="src/süms 1.py")["paths"] == ["src/süms 1.py", "src/totals.py"]
    assert why(shop, "src/süms 1.py", 5) == ["tax"]


def test_a_commit_is_known_after_an_amendment_and_a_squash(shop):
    shop.git("checkout", "-qb", "fees")
    shop.ask("Generate the table of card fees from the tariff")
    shop.put("fees.txt", "1\n")
    shop.commit("Generate the card fees").end("fees")
    shop.git("commit", "--amend", "--no-edit")
    assert labels(shop, "fees.txt", 1) == {"fees": ["committed the line"]}

    shop.ask("Close the bracket in the totals module").append("src/totals.py", ")\n")
    shop.commit("Close the bracket").end("bracket")
    shop.wait(days=2)
    shop.git("checkout", "-q", "main")
    shop.git("merge", "--squash", "fees")
    shop.git("commit", "-m", "Fees (#7)\n\n* Generate the card fees\n\n* Close the bracket")
    assert why(shop, line=6) == ["bracket"]


def test_a_line_that_another_committed_is_still_its_writers(shop):
    shop.ask("Allow discount codes on invoices").append("src/totals.py", "DISCOUNT_MAX = 0.25\n")
    shop.end("discount")
    shop.ask("Allow gift cards on invoices").append("src/totals.py", "GIFT_CARDS_MAX = 3\n)\n")
    shop.end("gifts")
    shop.ask("Commit what is left").commit("Add discounts and gift cards").end("committer")
    assert labels(shop, line=6) == {
        "committer": ["committed the line"],
        "discount": ["wrote the line"],
    }
    assert labels(shop, line=8)["gifts"] == ["may have written the line"]


def test_a_persons_line_is_put_on_no_session(shop):
    shop.by_hand("Add a limit", **{"src/totals.py": f"{ROUNDING}{TAX}ORDER_LINES_MAX = 500\n"})
    found = shop("why", path="src/totals.py", line=6)
    assert (found["hits"], found["blame"]["subject"]) == ([], "Add a limit")


def test_worktrees_share_a_history_and_other_projects_do_not(shop, tmp_path):
    other = Shop(shop.daemon, tmp_path / "other")
    other.ask("Count the votes of each district").append("src/totals.py", "votes = 0\n").end(
        "votes"
    )
    shop.git("worktree", "add", "-q", tmp_path / "second")
    assert why(shop, cwd=str(tmp_path / "second")) == ["tax", "rounding"]
    shop.ask("Sort the imports of every repository").append("src/totals.py", "import os\n")
    shop.end("above", cwd=str(tmp_path))
    assert why(shop) == ["above", "tax", "rounding"]


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Pi])
def test_every_harness_counts_even_where_the_folder_is_gone(shared, kind):
    agent = kind(shared.user_home, cwd=f"/srv/gone-{kind.__name__}")
    agent.prompt("Retry failed uploads with a growing pause").edit("lib/upload.py")
    imported(shared, agent.answer("Uploads now wait twice as long after each failure."))
    (hit,) = shared("why", path=f"{agent.cwd}/lib/upload.py", line=3)["hits"]
    assert "twice as long" in hit["text"] and "labels" not in hit


def test_a_subagents_edit_is_its_parents_and_a_fork_adds_no_copy(shared):
    parent = ClaudeCode(shared.user_home, cwd="/srv/delegating")
    parent.prompt("Move the mailer onto the job queue").command("ls")
    child = parent.subagent().prompt("Do it").edit("/srv/delegating/mailer.py")
    parent.edit("/srv/delegating/queue.py").answer("The mailer now sends from a queued job.")
    parent.prompt("Describe the billing export in the manual").answer("It is described there.")
    imported(shared, parent, child, parent.fork())
    for name in ("mailer.py", "queue.py"):
        (hit,) = shared("why", path=name, cwd="/srv/delegating")["hits"]
        assert "queued job" in hit["text"]
    shared("purge", session=child.session)
    assert shared("why", path="mailer.py", cwd="/srv/delegating")["hits"] == []


def test_what_is_kept_from_recall_is_kept_from_it(shop):
    secret = (
        "[recalld:local-only]The vault phrase is heron and must never change.[/recalld:local-only]"
    )
    shop.ask(f"Sign the invoices with our key. {secret}").append("src/totals.py", "sign()\n")
    shop.answer(secret).end("signing")
    assert "heron" not in str(shop("why", path="src/totals.py", provider="remote"))
    shop.daemon("session.update", session=shop.session("signing"), excluded=True)
    shop.daemon("purge", session=shop.session("tax"))
    shop.daemon("purge", text="as floats")
    assert why(shop) == ["rounding"]
    assert "floats" not in str(shop("why", path="src/totals.py"))
    assert why(shop, line=5) == []


def test_a_commit_in_marked_output_is_not_named(shop):
    printed = "[recalld:local-only]\n[main 7654321] Move the vault to heron\n[/recalld:local-only]"
    shop.ask("Sign the invoices with our key").append("src/totals.py", "sign()\n")
    shop.run("git commit -F message", printed).answer("They are signed.").end("signing")
    assert why(shop)[0] == "signing"
    assert "heron" not in str(shop("why", path="src/totals.py", provider="remote"))
    assert "heron" not in str(shop("recap", after="2020-01-01T00:00:00Z", provider="remote"))


@pytest.mark.parametrize(
    ("arguments", "told"),
    [(["totals.py:0"], "counted from 1"), ([f"totals.py:{'9' * 30}"], "no line"), ([""], "empty")],
)
def test_a_place_that_cannot_be_is_refused_in_plain_words(shared, arguments, told):
    done = shared.recall("why", *arguments, check=False)
    assert done.returncode == 2 and told in done.stderr


def test_a_repository_cannot_make_git_run_a_program(shop, tmp_path):
    shop.by_hand("Add attributes", **{".gitattributes": "*.py filter=own diff=own\n"})
    for setting in ("filter.own.clean", "diff.own.textconv", "core.fsmonitor"):
        shop.git("config", setting, f"touch {tmp_path}/ran; cat")
    shop.put("src/totals.py", f"{ROUNDING}{TAX}\n")
    assert why(shop, line=2) == ["rounding"]
    assert not (tmp_path / "ran").exists()


def test_a_broken_repository_is_named_and_the_edits_still_count(shop):
    (shop.root / ".git/config").write_text("[broken")
    found = shop("why", path="src/totals.py")
    assert "bad config" in found["notices"][0] and len(found["hits"]) == 2


@pytest.mark.parametrize(
    "arguments",
    [
        {"file_path": "a.py", "old_string": "kept", "new_string": "kept\nnew"},
        {"path": "a.py", "edits": [{"oldText": "kept", "newText": "  kept\nnew"}]},
        {"file_path": "a.py", "content": "new"},
        "*** Begin Patch\n*** Add File: data.py\n+b\n*** Update File: x/a.py\n kept\n-old\n+new",
    ],
)
def test_what_an_edit_wrote_is_read_in_each_form(arguments):
    assert written.added(arguments, "a.py") == "new"


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Which sessions touched src/totals.py?", ("src/totals.py", None)),
        ("what sessions have edited the file `totals.py`", ("totals.py", None)),
        ("who last changed @src/totals.py:12?", ("src/totals.py", 12)),
        ("when did we modify the Makefile?", ("Makefile", None)),
        ("what changed in src/ recently?", ("src/", None)),
        ("history of .gitignore.", (".gitignore", None)),
        ('which sessions touched "docs/price list.md"?', ("docs/price list.md", None)),
        ("who changed `price list.md:3`", ("price list.md", 3)),
        ("why does totals.py use decimals?", None),
        ("who changed the rounding in totals.py?", None),
        ("which sessions touched billing?", None),
    ],
)
def test_a_question_about_nothing_but_a_file_is_recognised(question, expected):
    assert questions.file_asked_about(question) == expected


def test_search_and_the_tools_answer_which_sessions_touched_it(shop):
    shop.ask("Which sessions touched totals.py, and who reads it?").end("asker")
    question = "which sessions touched totals.py?"
    assert shop.names(shop("recall", query=question)["hits"]) == ["tax", "rounding"]
    assert shop.names(shop("recall", query="why src/totals.py:2")["hits"]) == ["rounding"]
    assert shop("recall", query="who wrote src/totals.py:99")["hits"]
    for tool in ("recall_search", "recall_sessions"):
        text = shop("tool.call", name=tool, arguments={"query": question})["text"]
        assert text.index("billing address") < text.index("summed as floats")
        assert "who reads it" not in text
