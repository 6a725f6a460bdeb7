import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld.features.compaction import sections, summary_steps
from recalld.features.jobs.recipes import Unusable
from recalld_protocol.entries import ToolCall, ToolResult
from tests.support import chat
from tests.support.chat import SUMMARY, append, switch_on
from tests.support.samples import entry, tool_use


@pytest.fixture
def server(shared):
    with chat.endpoint() as server:
        switch_on(shared, server, request_tokens=2000, provider="ollama")
        yield server


def work():
    return [
        entry("Make the checks pass on port 5433. Leave vendor/ alone."),
        *tool_use("bash", {"command": "make check"}, "FAILED test_db", is_error=True),
        *tool_use("edit", {"path": "db.py"}, "ok"),
        *tool_use("bash", {"command": "make check DB=lite"}, "ok"),
        entry("They pass with the light database.", role="assistant"),
    ]


def turns(count, start=0):
    filler = "the parser handles nested tables and reports each column by name. " * 8
    return [
        each
        for n in range(start, start + count)
        for each in (
            entry(f"Look at part{n} next please"),
            *tool_use("bash", {"command": f"run call{n}x"}, f"result{n}x {filler}"),
        )
    ]


def compact(daemon, session, **params):
    return daemon("compaction.run", session=session, **{"wait_ms": 60_000, **params})


def graph(daemon, session, **params):
    return daemon("compaction.graph", session=session, **params)["summaries"]


def test_without_a_model_the_summary_is_extractive_and_nothing_is_lost(project, shared):
    shared.configure("")
    said = work()
    session = append(project, "s", *said, "Now rename everything to Gamma")
    before = shared("session.read", session=session)["entries"]
    preview = shared("compaction.preview", session=session, through=said[-1]["id"])
    assert (len(preview["steps"]), graph(shared, session)) == (1, [])

    made = compact(shared, session, through=said[-1]["id"])
    assert made["summary"]["text"] == preview["extractive"]
    for fact in ("Leave vendor/ alone.", "failed: `make check`", "`make check DB=lite`", "db.py"):
        assert fact in made["text"]
    assert "Gamma" not in made["text"]
    assert compact(shared, session, through=said[-1]["id"]) == made
    assert graph(shared, session) == [made["summary"]]
    assert shared("session.read", session=session)["entries"] == before
    assert shared.refusal("compaction.run", session=session, through="nope").kind == "not_found"

    assert "Gamma" in shared.recall("compact", session).stdout
    assert "1 model call" in shared.recall("compact", "preview", session).stdout
    assert shared.recall("compact", "graph", session).stdout.count("extractive") == 2


def test_a_session_that_is_not_retained_gets_no_stored_summary(project, shared, server):
    session = project.open("s", overrides={"RECALLD_RETAIN": "0"})
    shared("session.append", session=session, entries=[entry("Plan the quokka launch")])
    assert shared.refusal("compaction.run", session=session).kind == "conflict"
    assert server.prompts == shared.files_holding("quokka") == []


def test_code_owns_the_structure_and_checks_quotations(project, shared, server):
    server.script = [
        "Sure, here it is!\n**Objective:** pass the checks\n## Files Modified\n- invented.py\n"
        "## Critical Exact Values\n* `5433`\n* `543`\n* `DB=heavy`\n"
        "### 4. Completed work\n1. Ran `make check DB=lite` and `make all`\n## OBJECTIVE\n- soon"
    ]
    made = compact(shared, append(project, "s", *work()))["summary"]
    for part in (
        "## Objective\n- pass the checks\n- soon\n## User Constraints\n- Leave vendor/ alone.\n",
        "- Ran `make check DB=lite` and make all\n",
        "## Files Modified\n- db.py\n##",
        "## Open Questions\n- (not reported)\n",
        "## Critical Exact Values\n- `5433`\n## Notes\n- Sure, here it is!",
    ):
        assert part in made["text"]
    assert made["unverified"] == 3


def test_a_long_branch_fans_out_and_in_and_is_then_updated_in_one_call(project, shared, server):
    said = turns(40)
    session = append(project, "s", *said)
    planned = shared("compaction.preview", session=session, provider="ollama")["steps"]
    server.script = ["I cannot help with that."]
    root = compact(shared, session, provider="ollama")["summary"]
    nodes = {node["id"]: node for node in graph(shared, session)}
    assert nodes.keys() == {step["id"] for step in planned}
    assert len(server.prompts) == len(nodes)
    assert (root["first"], root["last"], root["entries"]) == (said[0]["id"], said[-1]["id"], 120)
    assert (root["level"] > 1, root["model"]) == (True, "scripted")
    assert sum(bool(node["fallback"]) for node in nodes.values()) == 1
    for node in nodes.values():
        children = [nodes[id] for id in node["children"]]
        assert all(child["level"] < node["level"] for child in children)
        assert sum(child["entries"] for child in children) in (0, node["entries"])
    calls = [re.findall(r"call(\d+)x", each) for each in server.prompts]
    assert calls == [re.findall(r"result(\d+)x", each) for each in server.prompts]
    assert sorted(int(n) for each in calls for n in each) == list(range(40))
    assert compact(shared, session, provider="ollama", max_tokens=300)["tokens"] <= 300

    server.prompts.clear()
    append(project, "s", "Now publish the release notes")
    assert compact(shared, session, provider="ollama")["summary"]["children"] == [root["id"]]
    (prompt,) = server.prompts
    assert "Ship the importer" in prompt and "release notes" in prompt and "result3" not in prompt

    append(project, "s", entry("Try another way", parent=said[2]["id"]))
    assert compact(shared, session, provider="ollama")["summary"]["children"] == []


def test_what_is_past_the_last_segment_is_covered_by_extracts(project, shared, server):
    more = "[observations]\ndistil = false\n[compaction]\nmax_segments = 1"
    switch_on(shared, server, more, request_tokens=2000)
    session = append(project, "s", "Never touch the ledger.", *turns(40))
    made = compact(shared, session)["summary"]
    assert (made["entries"], made["model"]) == (121, "scripted")
    assert "Never touch the ledger." in made["text"]
    assert not any("result0x" in each for each in server.prompts)


def test_a_summary_keeps_the_classification_of_its_input(project, shared, server):
    server.script = [f"{SUMMARY}\n- the code is zebra"]
    session = append(project, "s", "Use the code [recalld:local-only]zebra[/recalld:local-only]")
    local = compact(shared, session, provider="ollama")
    assert local["summary"]["classification"] == "local-only"
    assert "zebra" not in str(shared("privacy.check", payload=local["text"])["payload"])
    assert graph(shared, session, provider="openai")[0]["text"] is None
    remote = compact(shared, session, provider="openai")
    assert (remote["summary"]["model"], "zebra" in str(remote)) == ("scripted", False)


def test_the_caller_can_work_off_its_own_compaction(project, shared):
    switch_on(shared)
    session, wire = append(project, "s", *work()), shared.connect()
    asked = wire.send("compaction.run", session=session, wait_ms=60_000)
    taken = wire("job.lease", session=session, model="own", wait_ms=60_000)["assignment"]
    wire.send("job.complete", job=taken["job"], token=taken["token"], text=SUMMARY)
    replies = {reply["id"]: reply["result"] for reply in (wire.receive(), wire.receive())}
    assert (replies[asked]["summary"]["model"], replies[asked]["open_jobs"]) == ("own", 0)


def test_a_plan_takes_up_a_summary_only_when_its_cut_moves(project, shared, server):
    model = {"provider": "acme", "id": "m", "context_window": 8000, "max_output_tokens": 1000}
    switch_on(shared, server)

    def plan(mode="managed"):
        made = shared("context.plan", session=session, model=model, mode=mode)
        shared.settle()
        return made, shared("manifest.get", id=made["manifest"])["included"]

    session = append(project, "s", *turns(50))
    plan("observer")
    assert server.prompts == []
    first, lines = plan()
    (stored,) = graph(shared, session)
    assert stored["last"] == lines[0]["through"]
    assert plan()[0] == first
    assert "Ship the importer" not in str(first)
    assert len(server.prompts) == 1

    append(project, "s", *turns(20, start=50))
    second, lines = plan()
    assert [line["source"] for line in lines[:2]] == [stored["id"], "extractive"]
    assert "Ship the importer" in second["items"][0]["text"]
    assert "[extracts]" in second["items"][0]["text"]
    assert second["tokens"] <= second["hard_limit"]
    assert graph(shared, session)[-1]["children"] == [stored["id"]]


@pytest.mark.parametrize(
    "answer",
    [
        "The session was about many things, and it went well overall.",
        sections.INSTRUCTIONS,
        "## Objective\n- none\n## Next Actions\n- N/A\n## Open Questions",
        "## Files Read\n- a.py\n## Files Modified\n- b.py",
        '{"objective": "ship"',
        "> Make the checks pass.\n" + "> My change made the checks pass.\n" * 30,
    ],
)
def test_an_answer_without_content_in_sections_is_unusable(answer):
    with pytest.raises(Unusable):
        sections.proposed(answer)


_BLOCKS = st.sampled_from("abc").flatmap(
    lambda id: st.sampled_from([ToolCall(id, "run"), ToolResult(id, "out")])
)


@given(st.lists(st.tuples(st.integers(1, 900), st.lists(_BLOCKS, max_size=2)), min_size=1))
def test_steps_cover_each_entry_once_and_part_no_result_from_its_call(shapes):
    entries = [summary_steps.Sized(str(n), *shape) for n, shape in enumerate(shapes)]
    sizes = summary_steps.Sizes.of(2000, 2000)
    steps = summary_steps.steps([], entries, sizes, repr)
    leaves = [range(int(s.cover.start), int(s.cover.last) + 1) for s in steps if s.cover.start]
    assert [n for leaf in leaves for n in leaf] == list(range(len(entries)))
    assert steps[-1].cover.entries == len(entries)
    assert all(step.cost(sizes) <= sizes.request for step in steps)
    called = {}
    for leaf in leaves:
        for block in (block for n in leaf for block in entries[n].blocks):
            if isinstance(block, ToolCall):
                called[block.id] = leaf
            else:
                assert called.get(block.call_id, leaf) == leaf
