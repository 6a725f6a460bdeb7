"""What holds for the transcripts of every harness."""

import json
import random
from contextlib import closing
from functools import partial

import msgspec
import pytest

from recalld.core.privacy.secrets import Redactor
from recalld.features.capture.events import SourceRead
from recalld.features.capture.reader import Reader
from recalld.features.sessions.activity import Ran, Touched
from recalld_harnesses.shared.transcript import NotATranscript
from tests.support.samples import outside_data
from tests.support.transcripts import ClaudeCode, Codex, Pi, done, imported, read, said

BUILDERS = {
    "pi": Pi,
    "claude-code": ClaudeCode,
    "codex": Codex,
    "code mode": partial(Codex, code_mode=True),
    "early codex": partial(Codex, ordinals=False),
}
every_format = pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)


@every_format
def test_a_session_is_searchable_with_its_commands_and_files(shared, build):
    agent = build(shared.user_home).prompt("fix the tariff").edit("tariff.py")
    agent.edit("untouched.py", failed=True).command("pytest -k night", "1 failed", exit_code=1)
    imported(shared, agent.compact("half done").command("ls", "tariff.py").answer("so far"))

    about, blocks = read(shared, agent.session, active_only=True)
    assert (about["harness"], about["cwd"]) == (agent.harness, "/srv/shop")
    assert blocks == read(shared, agent.session)[1]
    assert [each["text"] for each in blocks if each.get("compaction")] == ["half done"]
    assert said(shared, agent.session, "assistant") == ["half done", "so far"]
    edit, failed, passed = done(shared, agent.session)
    assert (edit, passed) == (Touched("tariff.py", True), Ran("ls", False, "tariff.py"))
    assert (failed.command, failed.failed) == ("pytest -k night", True)
    for query in ("fix the tariff", "pytest -k night", "1 failed"):
        (hit,) = shared("session.search", query=query, session=agent.session)["hits"]
        assert query in agent.path.read_text().split("\n")[hit["line"] - 1]


@pytest.mark.parametrize("build", [ClaudeCode, Codex])
def test_a_subagent_is_a_session_of_its_own(shared, build):
    agent = build(shared.user_home, branch="night-rate").prompt("delegate")
    helper = agent.subagent().prompt("review").answer("fine")
    imported(shared, agent, helper)
    main, child = (read(shared, each.session)[0] for each in (agent, helper))
    assert (main["subagent"], main["parent"], main["branch"]) == (False, None, "night-rate")
    assert (child["subagent"], child["parent"]) == (True, agent.session)
    assert said(shared, helper.session) == ["review", "fine"]


def test_without_a_path_each_harness_is_found_where_its_variable_says(daemon):
    for build in (Pi, ClaudeCode, Codex):
        build(daemon.user_home).prompt("usual")
        build(daemon.root / "moved").prompt("moved")
    assert daemon.json("import")["entries"] == 3
    daemon.environment["CLAUDE_CONFIG_DIR"] = str(daemon.root / "moved/.claude")
    daemon.environment["CODEX_HOME"] = str(daemon.root / "moved/.codex")
    assert daemon.json("import")["entries"] == 2


def in_passes(path, whole, sizes):
    """What is read from a file that grows through these sizes, with the state logged between."""
    arrivals, problems, about, progress = [], [], {}, None
    for size in (*sizes, len(whole)):
        path.write_bytes(whole[:size])
        try:
            reader = Reader(str(path), progress, Redactor())
        except NotATranscript:
            continue
        with closing(reader):
            while True:
                part = reader.next_slice(2**18)
                if part.progress:
                    arrivals += part.arrivals
                    problems += part.unknown + part.broken
                    known = {"cwd": part.header.cwd, **part.header.about}
                    about |= {name: value for name, value in known.items() if value is not None}
                    logged = msgspec.json.encode(part.progress)
                    progress = msgspec.json.decode(logged, type=SourceRead)
                    state = json.dumps(progress.state)
                    assert len(state) < 2000
                    assert "words" not in state
                if part.last:
                    break
    return arrivals, problems, about, progress


def check_any_split(path, whole, chooser):
    once = in_passes(path, whole, [])
    assert (bool(once[0]), once[1]) == (True, [])
    line_ends = [at + 1 for at, byte in enumerate(whole) if byte == ord("\n")]
    assert in_passes(path, whole, line_ends) == once
    assert in_passes(path, whole, [end - 1 for end in line_ends]) == once
    assert in_passes(path, whole, sorted(chooser.sample(range(len(whole)), 30))) == once


@every_format
@pytest.mark.parametrize("seed", range(3))
def test_any_split_into_passes_reads_the_same(tmp_path, build, seed):
    chooser, agent = random.Random(seed), build(tmp_path).prompt("words")
    steps = [
        lambda: agent.prompt("words größe"),
        lambda: agent.answer("words"),
        lambda: agent.command("words", "words", chooser.randrange(2)),
        lambda: agent.edit("words.py", failed=chooser.random() < 0.5),
        lambda: agent.compact("words"),
    ]
    if isinstance(agent, ClaudeCode):
        steps += [
            lambda: agent.tools(*[("Read", {}, "words", False)] * 3),
            lambda: agent.refuse("words", "words"),
            lambda: agent.queue("enqueue", "words queued").command("words").queue("remove"),
            lambda: agent.note("custom-title", customTitle="words"),
            lambda: agent.prompt("words", parentUuid=None),
        ]
    if isinstance(agent, Codex):
        steps.append(lambda: agent.event("thread_rolled_back", num_turns=1))
    for step in chooser.choices(steps, k=25):
        step()
    check_any_split(agent.path, agent.path.read_bytes(), chooser)


@pytest.mark.parametrize("folder", ["claude-code/projects", "codex/sessions", "pi/sessions"])
def test_any_split_of_a_real_transcript_reads_the_same(tmp_path, folder):
    paths = sorted(outside_data(f"captures/{folder}").rglob("*.jsonl"))
    assert paths
    for path in paths:
        check_any_split(tmp_path / path.name, path.read_bytes(), random.Random(1))


def damaged(value, chooser):
    """The same JSON with one value, at any depth, replaced."""
    if not value or not isinstance(value, dict | list) or chooser.random() < 0.1:
        return chooser.choice([None, "", "x", -1, 10**30, True, [], [None], {}, {"type": 1}])
    key = chooser.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy = value.copy()
    copy[key] = damaged(value[key], chooser)
    return copy


@every_format
def test_a_value_of_any_wrong_type_costs_only_its_line(shared, build):
    chooser, agent = random.Random(5), build(shared.user_home).prompt("first")
    opening = len(agent.path.read_bytes().splitlines())
    agent.prompt("a").command("ls", "b", 1).edit("c.py").edit("d.py", failed=True).compact("e")
    for line in agent.path.read_bytes().splitlines()[opening:] * 40:
        agent.append(damaged(json.loads(line), chooser))
    result = shared("session.import", paths=[str(agent.prompt("last").path)])
    assert (result["failed_files"], result["unknown_lines"] > 0) == (0, True)
    assert len(shared("session.search", query="last", session=agent.session)["hits"]) == 1
