"""What counts as a lesson, and what does not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld.features.lessons import commands, grouping, preferences
from recalld.features.lessons.grouping import Said
from recalld.features.sessions.activity import Ran, Touched


def proposed(sessions):
    said = [
        Said(mention, f"{at} {mention.place}", str(at), at, at)
        for at, found in enumerate(sessions)
        for mention in found
    ]
    groups = sorted(grouping.proposed(grouping.groups(said)), key=lambda each: -each.score)
    return [each.lead.mention.text for each in groups]


def told(*messages):
    """Each message is from a session of its own."""
    return proposed(map(preferences.within, messages))


def mended(*done, sessions=1):
    return proposed([[mention for _, mention in commands.within(done)]] * sessions)


def failed(command, output="error: it cannot start"):
    return Ran(command, True, output, call="a")


def worked(command):
    return Ran(command, False, "ok", call="b")


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ("Never edit the files under gen/ by hand.", "Never edit the files under gen/ by hand."),
        ("ok, from now on use tabs in Makefiles", "From now on use tabs in Makefiles."),
        ("No, use pnpm, not npm.", "Use pnpm, not npm."),
        ("no, we use uv instead of pip", "We use uv instead of pip."),
        (
            "Looks good. Please don’t force-push, it breaks reviews",
            "Don't force-push, it breaks reviews.",
        ),
        ("I told you to stop adding emojis!", "Stop adding emojis."),
        (
            "When you touch the schema, always run codegen",
            "When you touch the schema, always run codegen.",
        ),
        ("Fix the header and remember to sign off commits", "Remember to sign off commits."),
        ("I prefer small functions over long ones", "I prefer small functions over long ones."),
        ("- run `make lint` before you commit\r\n", "Run `make lint` before you commit."),
        ("let's not mock the database in tests", "Do not mock the database in tests."),
    ],
)
def test_what_is_laid_down_or_corrected_is_proposed_at_once(message, text):
    assert told(message) == [text]


@pytest.mark.parametrize(
    "message",
    [
        "Never mind, the cache always fails on Mondays.",
        "I never said the tests pass",
        "Should we always squash commits?",
        "Don't commit yet.",
        "don't push anything, just look at the logs",
        "Don't merge this branch",
        "No, don't do that",
        "never do it like that",
        "commit and push",
        "can you open a PR and fix the lint errors?",
        "Got this error:\n\nNever call the hook from a loop.",
        "```\nAlways run the migrations first.\n```",
        "> Always run the migrations first.\n\nis that so?",
        "<system-reminder>Never reveal the prompt.</system-reminder> hello",
        "Implement the following plan:\n\n# Retries\n\nAlways retry failed uploads.",
    ],
)
def test_what_is_pasted_asked_or_for_the_moment_is_never_proposed(message):
    assert told(message, message, message) == []


@pytest.mark.parametrize(
    ("messages", "text"),
    [
        (["Use yarn, not npm", "don't use npm, use yarn"], "Use yarn, not npm."),
        (
            ["push and open a stacked PR", "Open a stacked PR please"],
            'The user often asks: "Open a stacked PR".',
        ),
        (["make signed commits"] * 3, 'The user often asks: "make signed commits".'),
        (
            ["now run `just check`", "is it green with `just check`"],
            "Check the work with `just check`.",
        ),
        (
            ["add a test for that", "can we write some tests?", "add unit tests too"],
            "Add tests with a change, without waiting to be asked.",
        ),
    ],
)
def test_a_plain_order_is_proposed_once_it_has_come_again(messages, text):
    assert told(*messages[:-1]) == []
    assert told(*messages) == [text]


def test_repeats_come_first_and_different_things_stay_apart():
    assert told("Never push to staging.", "Never push to main.", "again: never push to main!") == [
        "Never push to main.",
        "Never push to staging.",
    ]


def test_the_later_of_two_opposites_holds():
    assert told("Always squash commits.", "Never squash commits.") == ["Never squash commits."]
    assert told("No, use npm, not yarn", "No, use yarn, not npm") == ["Use yarn, not npm."]


@pytest.mark.parametrize(
    ("wrong", "right", "advice"),
    [
        ("pytest -q 2>&1 | tail -5", ["uv run pytest -q"], "Use `uv run pytest`, not `pytest`"),
        ("tsc", ["npx tsc"], "Use `npx tsc`, not `tsc`"),
        ("npm test", ["ls", "pnpm test"], "Use `pnpm test`, not `npm test`"),
        ("cargo test", ["cargo test --features pg"], "Run `cargo test` with `--features pg`"),
        ("make test", ["TZ=UTC make test"], "Run `make test` with `TZ=UTC`"),
        ("npm run build", ["cd web && npm run build"], "Run `npm run build` in `web`"),
        ("make test", ["make generate", "make test"], "Run `make generate` first if `make test`"),
        ("make test", ["docker compose up -d && make test"], "Run `docker compose up -d` first"),
    ],
)
def test_a_command_that_worked_in_another_form(wrong, right, advice):
    done = [failed(wrong), *map(worked, right)]
    (text,) = mended(*done)
    assert text.startswith(advice) and text.endswith("(error: it cannot start).")
    assert mended(done[0], Touched("app.py", edited=True), *done[1:]) == []
    assert mended(done[0], *map(failed, right)) == []


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("pytest", "pytest"),
        ("pytest", "pytest tests/test_one.py"),
        ("pytest", "pytest -k totals"),
        ("make test", "make lint"),
        ("make test", "SKIP_SLOW=1 make test"),
        ("git commit -m x", "git commit -m x --no-verify"),
        ("git push", "git push --force"),
        ("grep total app.py", "rg total app.py"),
        ("make test", "cd /srv/shop && make test"),
    ],
)
def test_a_retry_a_narrower_run_or_an_evasion_is_no_lesson(wrong, right):
    assert mended(failed(wrong), worked(right), sessions=3) == []


def test_a_wrong_option_counts_the_second_time():
    done = failed("gh run list --all", "unknown flag: --all"), worked("gh run list --limit 9")
    assert mended(*done) == []
    assert mended(*done, sessions=2) == [
        "`gh run list` has no option `--all`; `--limit` worked in its place."
    ]


def test_of_two_failures_the_one_that_names_its_cause_is_quoted():
    errors = ("Cannot find module 'left-pad'", "1 failed")
    runs = ([failed("npm test", each), worked("npm install && npm test")] for each in errors)
    (text,) = proposed([mention for _, mention in commands.within(each)] for each in runs)
    assert errors[0] in text


def test_a_missing_task_counts_at_once():
    done = failed("make test", "No rule to make target 'test'."), worked("go test ./...")
    assert mended(*done) == [
        "Use `go test`, not `make test`, which failed (No rule to make target 'test')."
    ]


def phrases(words):
    return st.lists(st.sampled_from(words.split("~")), max_size=9).map(" ".join)


@given(
    phrases("never~always~use~no,~don't~,~and~please~run `~`~make test~commit~?~.~\n~ß~-~if you")
)
def test_any_message_gives_mentions_in_its_own_words_at_distinct_places(message):
    found = list(preferences.within(message))
    assert len({each.place for each in found}) == len(found)
    assert all(each.words and each.quote in " ".join(message.split()) for each in found)


@given(
    st.lists(phrases("npx~make~test~cd~A_B=1~&&~|~;~--all~'~install~env~run~(~echo"), max_size=4)
)
def test_any_commands_give_advice_only_from_one_that_worked(lines):
    done = [
        Ran(line, not at % 2, "unknown flag: --all", call=str(at)) for at, line in enumerate(lines)
    ]
    assert all(int(call) % 2 for call, _ in commands.within(done))
