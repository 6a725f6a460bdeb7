"""What a new task is told of related episodes, and when it is told nothing."""

import random
import re

import pytest

from recalld.features.episodes import paragraphs
from tests.support import hooks
from tests.support.project import Project
from tests.support.samples import entry, tool_use
from tests.support.transcripts import ClaudeCode, Codex, imported

CAUSE = "The gateway dropped refund retries because the idempotency key changed on each attempt."
TASK = "Refund retries still send the payment gateway a duplicate idempotency key after a timeout"
OTHER_WORK = [
    ("Speed up the thumbnail resizer for catalogue photos", "images/resizer.py"),
    ("Translate the newsletter footer into Portuguese and Dutch", "mail/footer.py"),
    ("Rotate the warehouse scanner certificates every month", "depot/certificates.py"),
    ("Paginate the supplier directory by surname and region", "suppliers/directory.py"),
    ("Cache the currency exchange table in the checkout sidebar", "checkout/currency.py"),
    ("Validate postcode and street in the shipping label form", "shipping/label.py"),
]


def work(here, request, conclusion, *paths):
    edits = [
        each
        for path in paths
        for each in tool_use("Edit", {"file_path": f"{here.cwd}/{path}"}, "Edited.")
    ]
    return [
        entry(request),
        entry("Let me look at the code first:", role="assistant"),
        *edits,
        entry(f"{conclusion}\n\nAll tests pass. Want me to commit?", role="assistant"),
    ]


def chore(here, request, path):
    return work(here, request, f"The module now does this as well: {request.lower()}.", path)


def refund_fix(here, conclusion=CAUSE):
    request = "Find out why refund retries to the payment gateway fail after a timeout"
    return [
        *work(here, request, conclusion, "tests/test_refunds.py", "billing/refunds.py"),
        entry("ok, commit that"),
        *tool_use("Bash", {"command": 'git commit -m "Keep one key for a refund"'}, "1 file"),
        entry("Committed and pushed.", role="assistant"),
    ]


def filled(here):
    for number, (request, path) in enumerate(OTHER_WORK):
        here.record(f"chore{number}", *chore(here, request, path))
    here.record("refunds", *refund_fix(here))
    return here


@pytest.fixture
def here(either_project):
    return filled(either_project)


def test_a_task_is_told_the_request_conclusion_commit_and_files(here):
    (hit,) = here.hits(TASK, auto=True, session=here.open("new"))
    assert hit["session"] == here.session("refunds")
    assert hit["text"].splitlines() == [
        "Asked: Find out why refund retries to the payment gateway fail after a timeout",
        f"Result: {CAUSE}",
        "Committed: Keep one key for a refund",
        "Edited: billing/refunds.py, tests/test_refunds.py",
    ]
    (logged,) = here.daemon("recall.injections", session=here.session("new"))["injections"]
    assert [each["text"] for each in logged["hits"]] == [hit["text"]]


def lines_told(project, *history):
    project.record("refunds", entry("Find out why refund retries to the gateway fail"), *history)
    (text,) = project.recall(TASK, auto=True)
    return text.splitlines()[1:]


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        pytest.param(
            "## Summary\n\nRefund retries reach the payment gateway in two ways:\n\n"
            "1. **After a timeout**, with a fresh idempotency key\n2. By hand, from the back office"
            "\n\n## Verification\nThe refund retries of the gateway sandbox were replayed twice.",
            "Refund retries reach the payment gateway in two ways: After a timeout, with a fresh"
            " idempotency key; By hand, from the back office.",
            id="a list keeps its opening",
        ),
        pytest.param(
            "Refund retries after a gateway timeout can be replayed\nwith their idempotency key:\n"
            "```sh\npython tools/billing/replay.py --same-key\n```\nShall I run it?",
            "Refund retries after a gateway timeout can be replayed with their idempotency key:"
            " `python tools/billing/replay.py --same-key`.",
            id="a command stays whole",
        ),
        pytest.param(
            "### Refund retries after a timeout\n| Gateway | Keeps the key |\n|---|---|\n"
            "| Card payment gateway | ❌ drops the idempotency key |\n| Bank transfer | ✅ |",
            "Refund retries after a timeout: Card payment gateway – ❌ drops the idempotency key;"
            " Bank transfer – ✅.",
            id="a table keeps its heading and its marks",
        ),
    ],
)
def test_a_result_is_a_passage_that_reads_as_it_was_written(project, answer, told):
    assert lines_told(project, entry(answer, role="assistant")) == [f"Result: {told}"]


def test_a_cause_found_on_the_way_goes_with_the_answer_and_never_in_its_place(project):
    cause = (
        "The root cause is in the scheduler: after a timeout it builds each payment anew, so the"
        " gateway sees a fresh idempotency key, takes it for another order and charges a duplicate."
        " The queue itself is sound."
    )
    answer = "Refund retries now load their stored idempotency key from the outbox table."
    said = [entry(text, role="assistant") for text in (cause, answer)]
    read = tool_use("Read", {"file_path": "scheduler.py"}, "pass")
    assert lines_told(project, said[0], *read, said[1]) == [f"Found: {cause}", f"Result: {answer}"]


def test_of_a_long_answer_the_part_on_the_new_task_is_told(project):
    others = [f"{request}: that is done in `{path}`, as planned." for request, path in OTHER_WORK]
    (told,) = lines_told(project, entry("\n\n".join([*others, CAUSE]), role="assistant"))
    assert CAUSE in told and "thumbnail" not in told


def test_follow_ups_housekeeping_and_other_subjects_get_nothing(here):
    for prompt in (
        "yes, and do that for refund retries too",
        "are we all committed?",
        "commit, push and open a draft PR against main",
        "Draw a histogram of customer birthdays for the marketing dashboard",
        "Add a timeout to the birthday histogram export for the marketing dashboard",
        f"<task-notification>\n<summary>{TASK}</summary>\n</task-notification>",
    ):
        assert here.recall(prompt, auto=True, session=here.open(prompt[:20])) == [], prompt


def test_the_only_session_is_not_named_for_one_shared_word(project):
    project.record("refunds", *refund_fix(project))
    assert project.recall("Add a timeout to the birthday histogram export", auto=True) == []
    assert CAUSE in project.recall(TASK, auto=True)[0]


def test_a_session_is_named_once_until_a_compaction(here):
    session = here.open("new")
    again = "Log each refund retry to the payment gateway with its idempotency key and timeout"
    assert len(here.recall(TASK, auto=True, session=session)) == 1
    assert here.recall(again, auto=True, session=session) == []
    here.daemon("session.event", session=session, event="compact")
    assert len(here.recall(again, auto=True, session=session)) == 1


def test_a_session_has_a_budget(project):
    here, tasks = filled(project), [f"{request}, in {path}" for request, path in OTHER_WORK]
    alone = [here.recall(task, auto=True, session=here.open(task)) for task in tasks]
    session = here.open("long")
    together = [here.recall(task, auto=True, session=session) for task in tasks]
    assert list(map(len, alone)) == [1] * 6
    assert sum(map(len, together)) == 4


def test_a_sentence_that_every_prompt_has_relates_nothing(project):
    preamble = "Follow the house style guide for naming and keep database migrations reversible."
    for number, (request, path) in enumerate(OTHER_WORK):
        project.record(f"chore{number}", *chore(project, f"{preamble}\n{request}", path))
    assert project.recall(f"{preamble}\nDraw a histogram of customer birthdays", auto=True) == []


def test_rewound_work_is_not_named(project):
    root, wrong = entry("hello"), refund_fix(project)
    session = project.record("refunds", root, *wrong)
    assert len(project.recall(TASK, auto=True)) == 1
    project.daemon("session.event", session=session, event="tree", leaf=root["id"])
    assert project.recall(TASK, auto=True) == []


def test_marked_and_purged_text_is_not_named(daemon, tmp_path):
    here = Project(daemon, tmp_path)
    secret = "The vault for refund retries is called bluebird in production."
    marked = f"{CAUSE} [ds4:local-only]{secret}[/ds4:local-only]"
    here.record("refunds", *refund_fix(here, marked))
    (text,) = here.recall(TASK, auto=True)
    assert CAUSE in text and "bluebird" not in text
    daemon("purge", text="idempotency key changed")
    assert "changed" not in "".join(here.recall(TASK, auto=True))
    assert daemon.files_holding("idempotency key changed") == []


def test_flushing_in_pieces_gives_what_one_flush_and_a_rebuild_give(daemon, tmp_path):
    def told(here):
        tasks = [TASK, *(f"{request}, in {path}" for request, path in OTHER_WORK)]
        return [here.recall(task, auto=True) for task in tasks]

    def history(here):
        chores = [each for pair in OTHER_WORK for each in chore(here, *pair)]
        return [*chores, *refund_fix(here)]

    whole, *pieced = [Project(daemon, tmp_path / name) for name in "abcd"]
    whole.record("all", *history(whole))
    for seed, here in enumerate(pieced):
        chance, entries = random.Random(seed), history(here)
        while entries:
            size = chance.randint(1, 6)
            here.record("all", *entries[:size])
            del entries[:size]
    expected = told(whole)
    assert all(expected)
    assert [told(here) for here in pieced] == [expected] * 3
    daemon.rebuild()
    assert [told(here) for here in pieced] == [expected] * 3


def test_the_handle_in_a_hooks_answer_leads_to_the_conclusion(daemon, tmp_path):
    earlier, new = (ClaudeCode(tmp_path, str(tmp_path)) for _ in range(2))
    earlier.prompt("Find out why refund retries to the payment gateway fail after a timeout")
    earlier.edit(f"{tmp_path}/billing/refunds.py")
    trace = "\n".join(f"attempt {number} sent key {number * 7919}" for number in range(9))
    earlier.answer(f"{CAUSE}\n\n```\n{trace}\n```")
    imported(daemon, earlier)
    context = hooks.ask(daemon, new, TASK).context
    assert CAUSE in context and "key 7919" not in context
    heading = next(line for line in context.splitlines() if line.startswith("["))
    handle = heading.strip("[]").partition("handle ")[2].split()[0]
    assert "sent key 7919" in daemon.recall("session", "show", handle).stdout


def test_a_plain_question_gets_a_whole_sentence_and_no_lead_in_or_item_of_a_list(project):
    filler = "Nothing else about the depot needs a change before the next release. " * 6
    answer = (
        f"{filler}\n- Rounding in the ledger totals\nThe invoice archive lives in cold storage."
    )
    lead_in = "The ledger rounding is set in one place. Let me find where:"
    said = [entry(text, role="assistant") for text in (lead_in, answer)]
    project.record("review", "look around", *said)
    given = project.recall("what is the ledger rounding?", auto=True)
    assert given == ["The ledger rounding is set in one place."]
    given = project.recall("where does the invoice archive live?", auto=True)
    assert given == ["The invoice archive lives in cold storage."]


def test_subagents_that_copy_a_history_neither_speak_for_it_nor_silence_it(daemon, tmp_path):
    decided = "we decided that the ledger rounds half to even because of the auditors"
    parent = Codex(tmp_path, str(tmp_path))
    children = [parent.subagent() for _ in range(30)]
    for each in (parent, *children):
        each.prompt(decided)
    children[0].prompt("Judge this history: the ledger rounds up.")
    imported(daemon, parent, *children)
    (hit,) = Project(daemon, tmp_path).hits("how does the ledger round?", auto=True)
    assert (hit["text"], hit["session"]) == (decided, parent.session)


@pytest.mark.parametrize("seed", range(5))
def test_paragraphs_of_any_markdown_are_bounded_lines_that_invent_no_word(seed):
    chance = random.Random(seed)
    marks = ["\n", "\n\n", "\n- ", "\n## ", "\n```\n", "\n|", "|", "**", "`", ":", ". ", "\n  "]
    words = " ".join(request for request, _ in OTHER_WORK).split()
    found = 0
    for _ in range(40):
        parts = (f" {chance.choice(words if chance.random() < 0.9 else marks)}" for _ in range(400))
        for each in paragraphs.of("".join(parts)):
            found += 1
            assert "\n" not in each and len(each) <= paragraphs.RUN_CHARS + 1
            assert set(re.findall(r"\w+", each)) <= set(words)
    assert found > 40
