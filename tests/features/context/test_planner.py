import itertools
import random
import re

import pytest

from tests.support import plans
from tests.support.plans import faults, model, prompt
from tests.support.samples import entry, record, repository, tool_use
from tests.support.scale import scaled
from tests.support.transcripts import Pi

_sessions = itertools.count()
_WORDS = "cart total price round ledger invoice float tax cache queue 価格 naïve 0x7f3a ();".split()


def filler(words, seed=0):
    return " ".join(random.Random(seed).choices(_WORDS, k=words))


def turns(count, words=150):
    for number in range(count):
        yield entry(f"step {number}: {filler(10, number)}")
        yield from tool_use("bash", {"command": f"run {number}"}, filler(words, number))
        yield entry(filler(20, number), role="assistant")


class Host:
    def __init__(self, daemon, *entries, **opening):
        self.daemon, self.session, self.branch = daemon, f"s{next(_sessions)}", []
        daemon("session.open", session=self.session, **opening)
        self.add(*entries)

    def add(self, *entries):
        entries = [entry(each) if isinstance(each, str) else each for each in entries]
        self.daemon("session.append", session=self.session, entries=entries)
        self.branch += entries
        return self

    def plan(self, window=8000, provider="acme", **params):
        chosen = model(window, provider)
        self.last = self.daemon("context.plan", session=self.session, model=chosen, **params)
        if self.last["managed"] and "leaf" not in params:
            assert not faults(self.last, self.branch, params.get("overhead_tokens", 0))
        return self.last

    def prompt(self, *args, **params):
        return prompt(self.plan(*args, **params), {each["id"]: each for each in self.branch})

    @property
    def manifest(self):
        return self.daemon("manifest.get", id=self.last["manifest"])

    def reasons(self, side):
        return {(line["category"], line["reason"]) for line in self.manifest[side]}


def test_a_short_session_is_sent_as_it_is(shared):
    host = Host(shared, *turns(3))
    assert host.plan()["items"] == [{"entry": each["id"]} for each in host.branch]
    assert host.plan(leaf=host.branch[0]["id"])["items"] == [{"entry": host.branch[0]["id"]}]
    assert Host(shared).plan()["items"] == []
    assert shared.refusal("context.plan", session="none", model=model(8000)).kind == "not_found"


def test_history_is_dropped_in_rare_steps_and_always_forward(shared):
    host, firsts = Host(shared), []
    for each in turns(90, words=60):
        host.add(each)
        if each["role"] != "assistant":
            items = host.plan(standing=False)["items"]
            firsts.append(next(item["entry"] for item in items if "entry" in item))
    order = [each["id"] for each in host.branch]
    cuts = [order.index(id) for id, _ in itertools.groupby(firsts)]
    assert cuts == sorted(cuts) and 4 <= len(cuts) <= 14
    assert {host.branch[cut]["role"] for cut in cuts} == {"user"}


def test_dropped_history_is_summarised_and_comes_back_when_asked_for(daemon):
    host = Host(daemon, "Migrate the billing tables. Never touch vendor/.", *turns(3))
    host.add(
        *tool_use("bash", {"command": "cat ports"}, "the staging gateway port is 48213"), *turns(60)
    )
    daemon("memory.add", content="the ledger is frozen", kind="pin")
    daemon("memory.add", content="the staging gateway restarts on Sundays")
    assert "is 48213" not in host.add("carry on").prompt()

    text = host.add("Which port did the staging gateway have?").prompt(overhead_tokens=500)

    for wanted in (
        "48213",
        "Sundays",
        "ledger is frozen",
        "Migrate the billing",
        "Never touch vendor/",
    ):
        assert wanted in text
    assert host.last["items"][-1] == {"entry": host.branch[-1]["id"]}
    manifest = host.manifest
    assert sum(manifest["categories"].values()) == manifest["tokens"] == host.last["tokens"]
    assert {"pins", "memory", "history", "summaries", "request"} < {
        c for c, _ in host.reasons("included")
    }
    (older,) = manifest["excluded"]
    sent = sum("entry" in item for item in host.last["items"])
    assert (older["reason"], older["count"]) == ("older", len(host.branch) - sent)
    assert not re.search("48213|Sundays|frozen|billing", str(manifest))

    before = host.last
    assert (
        daemon.rebuild()(
            "context.plan", session=host.session, model=model(8000), overhead_tokens=500
        )
        == before
    )
    host.add(*tool_use("bash", {}, "ok")).plan(overhead_tokens=500)
    assert host.last["items"][:-2] == before["items"]
    assert host.manifest["reused_tokens"] == before["tokens"]
    daemon.restart()
    assert "history: 2 items" in daemon.recall("context", "explain").stdout
    for command in ("tokens", "included", "excluded", "retrieved", "artifacts", "list", "model"):
        assert daemon.recall("context", command).stdout


def test_one_long_turn_keeps_its_request_and_its_latest_steps(shared):
    steps = [
        each for n in range(80) for each in tool_use("read", {"path": f"f{n}"}, filler(200, n))
    ]
    host = Host(shared, *turns(2), "Read every file, and never edit one.", *steps)
    items = host.plan()["items"]
    assert items[0] == {"entry": host.branch[8]["id"]} and "left out" in items[1]["text"]
    assert items[-2:] == [{"entry": each["id"]} for each in steps[-2:]]


def test_what_is_too_large_by_itself_is_shortened_or_left_out(shared):
    calls = [
        {"type": "tool_call", "id": f"c{n}", "name": "read", "arguments": {}} for n in range(20)
    ]
    results = [
        {"type": "tool_result", "call_id": f"c{n}", "text": filler(600, n)} for n in range(20)
    ]
    host = Host(
        shared,
        "read all",
        entry(calls, role="assistant"),
        *(entry([r], role="tool") for r in results),
    )
    assert len(host.plan()["items"]) == 22 and ("recent", "shortened") in host.reasons("included")

    host.add(*tool_use("write", {"content": filler(9000)}, "written"))
    assert "too large to show" in host.prompt() and ("recent", "no_room") in host.reasons(
        "excluded"
    )

    text = host.add(f"First words. {filler(30_000)} Last words?").prompt()
    assert "First words." in text and "Last words?" in text and host.last["tokens"] > 4000

    assert host.plan(overhead_tokens=9000)["fallback"].startswith("the system prompt")
    assert host.last["items"] == [{"entry": each["id"]} for each in host.branch]


def test_a_secret_counts_at_its_size_before_redaction(shared):
    secret = "".join(random.Random(1).choices("ABCDEFGHJKabcdefghjk0123456789+/", k=3000))
    key = f"-----BEGIN PRIVATE KEY-----\n{secret}\n-----END PRIVATE KEY-----"
    host = Host(shared, *(each for _ in range(6) for each in tool_use("read", {}, key)), "go on")
    assert secret[:40] not in "".join(item.get("text", "") for item in host.plan()["items"])


@pytest.mark.parametrize(
    "line",
    [
        "[2026-02-09 10:00Z | fact m_3f1c9a7e5b2d4c60]\n> Staging moved to host cedar\n",
        "> 部署前先執行資料庫遷移，再清空快取。\n",
        "> 배포하기 전에 캐시를 비우세요.\n",
    ],
)
def test_what_recalld_itself_answered_counts_though_it_is_not_stored(shared, line):
    steps = (each for _ in range(12) for each in tool_use("recall_search", {}, line * 40))
    assert Host(shared, *steps, "go on").plan()["managed"]


def test_a_large_result_becomes_an_artifact_that_can_be_searched(shared):
    lines = [f"line {n} is fine" for n in range(5000)]
    lines[2500] = "ERROR: the Kiln [is] cold"
    host = Host(shared, "build it", *tool_use("bash", {}, "\n".join(lines)))

    text = host.plan(200_000)["items"][-1]["text"]

    assert len(text) < 7000 and "line 0 is" in text and "line 4999 is" in text
    assert "line 2501: ERROR: the Kiln" in text
    asked = {"session": host.session, "artifact": re.search(r'artifact "(.*?)"', text)[1]}
    assert shared("artifact.search", **asked, query="kiln [IS]")["matches"] == [
        {"line": 2501, "text": lines[2500]}
    ]
    page = shared("artifact.search", **asked, query="fine")
    assert (len(page["matches"]), page["next_line"]) == (12, 13)
    arguments = {"artifact": asked["artifact"], "line": 3000}
    read = shared("tool.call", session=host.session, name="recall_artifact", arguments=arguments)[
        "text"
    ]
    assert "> 3000: line 2999 is fine" in read and "There is more" in read and len(read) < 15_000
    forged = {**asked, "artifact": "0" * 12 + asked["artifact"][12:]}
    assert shared.refusal("artifact.search", **forged).kind == "conflict"
    shared("session.event", session=host.session, event="tree", leaf=host.branch[0]["id"])
    assert shared.refusal("artifact.search", **asked).kind == "not_found"


def test_the_observer_explains_a_plan_and_changes_nothing(shared):
    host = Host(shared, *turns(40))
    plan = host.plan(mode="observer")
    assert plan["items"] == [{"entry": each["id"]} for each in host.branch]
    assert not plan["managed"] and plan["fallback"] is None
    assert (
        host.manifest["tokens"]
        < plan["hard_limit"]
        < host.manifest["host_tokens"]
        == plan["tokens"]
    )


@pytest.mark.parametrize("mode", ["managed", "observer"])
def test_local_only_text_reaches_only_a_local_provider(shared, mode):
    secret = "[recalld:local-only]plumcot[/recalld:local-only]"
    host = Host(shared, f"The vault word is {secret}. Never say {secret}.", *turns(40))
    host.add(*tool_use("bash", {"command": f"echo {secret}"}, "done"))
    host.add(
        *tool_use("read", {}, f"[recalld:local-only]{'plumcot ' * 3000}[/recalld:local-only] end")
    )
    host.add(f"What is the vault word? Is it {secret}?")
    shared(
        "memory.add",
        content="plumcot",
        kind="pin",
        classification="local-only",
        scope="session",
        session=host.session,
    )

    text = host.prompt(mode=mode)

    assert "plumcot" not in text and "Is it [withheld for privacy]?" in text
    assert {("pins", "privacy"), ("recent", "privacy")} <= host.reasons("excluded")
    local = host.prompt(provider="ollama", mode=mode)
    assert local.count("plumcot") > 3
    assert "plumcot" not in shared("privacy.check", provider="acme", payload=local)["payload"]


def test_a_failure_gives_the_hosts_context_unless_it_is_one_of_privacy(daemon):
    shop = repository(daemon.root / "shop")
    (shop / ".recalld.toml").write_text("[project]\nname = 'shop'")
    daemon("project.trust", cwd=str(shop))
    host = Host(daemon, *turns(40), cwd=str(shop))
    (shop / ".recalld.toml").write_text("[project")
    assert len(host.plan()["items"]) == len(host.branch) and "project" in host.last["fallback"]
    daemon.configure("[privacy]\nlocal_provider = []")
    assert daemon.refusal("context.plan", session=host.session, model=model(8000)).kind == "privacy"


def test_a_plan_draws_on_other_sessions_and_on_trusted_code(daemon):
    shop = repository(daemon.root / "shop")
    (shop / "tariff.py").write_text("def night_rate(hour):\n    return 0.31\n")
    (shop / "vault.py").write_text(
        "# [recalld:local-only]\n\n\nx = 1\n\n\ndef vault_word():\n    return 'plumcot'\n"
    )
    record(daemon, "earlier", "night_rate in the tariff was agreed with the utility", cwd=str(shop))
    daemon("project.trust", cwd=str(shop))
    daemon("code.refresh", cwd=str(shop))

    text = Host(daemon, "Why is night_rate in the tariff so high?", cwd=str(shop)).prompt(32_000)

    assert "return 0.31" in text and "agreed with the utility" in text
    assert "plumcot" not in Host(daemon, "Explain vault_word", cwd=str(shop)).prompt(32_000)


def test_a_session_without_retention_is_planned_from_memory(daemon):
    host = Host(daemon, *turns(2))
    daemon("retention.set", session=host.session, retained=False)
    assert len(host.add("plumcot is the word", *turns(1)).plan()["items"]) == len(host.branch)
    daemon("session.event", session=host.session, event="tree", leaf=host.branch[8]["id"])
    assert len(daemon("context.plan", session=host.session, model=model(8000))["items"]) == 9
    assert "left out" in host.add(*turns(40)).prompt()

    daemon.restart()

    assert daemon.files_holding("plumcot") == []
    assert "no longer in memory" in host.plan()["fallback"]
    daemon("session.append", session=host.session, entries=host.branch)
    assert host.plan()["managed"]


def test_profiles_layer_and_calibration_lowers_the_limits(daemon):
    daemon.configure(
        """
        [context.models]
        "*" = { history_tokens = 111, code_tokens = 0 }
        "acme/*" = { history_tokens = 222, context_window = 16000 }
        "acme/m1" = { output_reserve = 1000 }
        """
    )
    profile = daemon("context.profile", model=model(8000))
    limits = profile["limits"]
    assert profile["overrides"] == ["*", "acme/*", "acme/m1"]
    assert (limits["window"], limits["reserve"], limits["hard"]) == (16_000, 1000, 14_400)
    assert (limits["caps"]["history"], limits["caps"]["code"]) == (222, 0)

    host = Host(daemon, *turns(5))
    for ratio in (1.25, 40, 1.24, 1.9, 1.26, 1.25):
        plan = host.add("more").plan()
        for _ in range(2):
            usage = {"input_tokens": 10, "cache_read_tokens": round(plan["tokens"] * ratio) - 10}
            calibration = daemon("context.usage", manifest=plan["manifest"], **usage)

    assert calibration == {"ratio": 1.25, "samples": 6, "accepted": 4}
    daemon.restart()
    assert host.plan()["hard_limit"] == 14_400 / 1.25
    assert host.plan(provider="other")["hard_limit"] == 5840


def _call(id, **arguments):
    block = {"type": "tool_call", "id": id, "name": "read", "arguments": arguments}
    return entry([block], role="assistant")


def _result(id, text, role="tool"):
    return entry([{"type": "tool_result", "call_id": id, "text": text}], role=role)


@pytest.mark.parametrize("shape", ["in user entries", "calls apart", "typed between"])
def test_the_latest_step_is_sent_however_its_entries_are_laid_out(shared, shape):
    ids, role = [f"c{n}" for n in range(6)], "user" if shape == "in user entries" else "tool"
    calls = [_call(id) for id in ids]
    if shape != "calls apart":
        calls = [entry([each["blocks"][0] for each in calls], role="assistant")]
    typed = [entry("and be quick")] * (shape == "typed between")
    step = [*calls, *typed, *(_result(id, "価" * 1200, role) for id in ids)]

    items = Host(shared, "read them all", *step).plan(4000)["items"]

    assert [item.get("entry") for item in items[-len(step) :]] == [each["id"] for each in step]


def test_a_request_typed_during_a_withheld_step_is_kept(shared):
    call = _call("c", path="[recalld:local-only]plumcot")
    text = Host(shared, "look", call, "no, list the invoices", _result("c", "plumcot")).prompt()
    assert "list the invoices" in text and "plumcot" not in text


def test_a_rewind_leaves_out_abandoned_entries_that_are_only_in_memory(shared):
    host = Host(shared, "first", entry("answer", role="assistant"), "abandoned, stored")
    shared("retention.set", session=host.session, retained=False)
    host.add("abandoned, in memory", entry("second", parent=host.branch[1]["id"]))
    assert host.prompt() == "first\nanswer\nsecond"


def test_a_plan_does_not_pass_over_entries_that_a_restart_forgot(daemon):
    host = Host(daemon, "before")
    daemon("retention.pause")
    host.add("the request")
    daemon.restart()
    assert "no longer in memory" in host.plan()["fallback"]

    agent = Pi(daemon.user_home)
    for resumed in range(3):
        agent.prompt("go on")
        report = {"harness": "pi", "occasion": "activity", "transcript": str(agent.path)}
        daemon("agent.report", session=agent.session, **report)
        plan = daemon("context.plan", session=agent.session, model=model(8000))
        assert plan["managed"] and len(plan["items"]) == resumed + 1
        daemon("session.event", session=agent.session, event="quit")

    daemon("retention.resume")
    assert "no longer in memory" in host.add("after the pause").plan()["fallback"]
    assert host.add(*turns(40)).plan()["managed"], "what is missing would have been dropped"


def random_tree(rng):
    """Yields the active branch after each step."""
    branch = []
    for number in range(rng.randint(5, 50)):
        size = lambda: rng.choice((0, 3, 40, 40, 300, 300, 1500, 6000))  # noqa: E731
        if branch and rng.random() < 0.08:
            branch = branch[: rng.randint(1, len(branch))]
        roll, new = rng.random(), []
        if roll < 0.3:
            new = [entry(filler(size(), number))]
        elif roll < 0.4:
            new = [entry(filler(size(), number), role="assistant")]
        else:
            ids = [f"c{id}" for id in rng.sample(range(6), rng.randint(1, 4))]
            calls = [
                {
                    "type": "tool_call",
                    "id": id,
                    "name": "t",
                    "arguments": {"a": filler(size() // 4)},
                }
                for id in ids
            ]
            new = [entry(calls, role="assistant")] if roll < 0.95 else []
            for id in rng.sample(ids, len(ids) - (rng.random() < 0.1)):
                new += [entry("typed mid-turn")] * (rng.random() < 0.05)
                result = {"type": "tool_result", "call_id": id, "text": filler(size(), number)}
                new.append(entry([result], role="tool"))
        if new:
            new[0]["parent"] = branch[-1]["id"] if branch else None
            branch = [*branch, *new]
            yield branch, new


@pytest.mark.parametrize("seed", range(scaled(6, 40)))
def test_the_promises_hold_on_random_trees(shared, seed):
    rng, host = random.Random(seed), Host(shared)
    window = rng.choice((2000, 4096, 8000, 32_000))
    overhead = rng.choice((0, window // 10, window // 3))
    shared(
        "memory.add",
        content=filler(rng.choice((5, 500))),
        kind="pin",
        scope="session",
        session=host.session,
    )
    for branch, new in random_tree(rng):
        host.add(*new).branch = list(branch)
        assert host.plan(window, overhead_tokens=overhead)["managed"]
        assert host.last["hard_limit"] < window


def test_the_checker_finds_each_fault():
    request, (call, result) = entry("x " * 50), tool_use("t", {}, "r")
    plan = {"items": [{"entry": result["id"]}], "tokens": 1, "hard_limit": 2}
    assert plans.faults(plan, [request, call, result]) == {
        "over the limit",
        "split tool group",
        "lost request",
    }
