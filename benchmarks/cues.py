"""Cues on real histories: each session's prompts and tool calls are sent before it is imported.

Whether a cue was of use takes a judge, so `--sample` writes some with what the agent did next.
"""

import argparse
import json
import random
import subprocess
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

import recalld_harnesses as harnesses
from benchmarks import histories
from benchmarks.common import default_daemon, percentile, print_table, timed
from benchmarks.replay import send_hook
from recalld.features.sessions import activity
from recalld_harnesses.shared.transcript import Message
from recalld_protocol.entries import Text, ToolCall, ToolResult
from tests.support.daemon import BIN

CUES = ("failure", "file")
_SETTLING_SECONDS = 3600
_CALLS_AFTERWARDS = 6
_SHOWN_CHARS = 500
_TIMED_HOOKS = 200


@dataclass(frozen=True)
class Spoken:
    cue: str
    project: str
    request: str
    call: str
    injection: str
    tokens: int
    afterwards: list[str]


@dataclass
class Replayed:
    """`costs` has each session's tokens by occasion. `silent` are payloads that got no answer."""

    calls: int
    spoken: list[Spoken]
    costs: list[Counter]
    silent: list[dict]


def payloads(path):
    """A transcript of any harness, as the hooks of Claude Code would have reported it."""
    harness = next(each for each in harnesses.every() if each.transcripts.recognises(str(path)))
    batches = harness.transcripts.read(str(path), None, lambda: 2**24)
    items = (item for batch in batches for record in batch.records for item in record.items)
    entries = [item.entry for item in items if isinstance(item, Message)]
    blocks = [(entry.role, block) for entry in entries for block in entry.blocks]
    results = {block.call_id: block for _, block in blocks if isinstance(block, ToolResult)}
    for role, block in blocks:
        if role == "user" and isinstance(block, Text):
            yield {"hook_event_name": "UserPromptSubmit", "prompt": block.text}
        elif isinstance(block, ToolCall) and (result := results.get(block.id)):
            yield from _tool_payloads(block, result)


def _tool_payloads(call, result):
    command = activity.command_of(call.name, call.arguments)
    if edited := activity.files_to_edit(call.name, call.arguments):
        event, tool, given = "PreToolUse", "Edit", {"file_path": edited[0]}
    elif command and not activity.is_declined(result):
        event = "PostToolUseFailure" if result.is_error else "PostToolUse"
        tool, given = "Bash", {"command": command}
    elif call.name == "Read" and not result.is_error:
        event, tool, given = "PostToolUse", "Read", call.arguments
    else:
        return
    printed = {"error": result.text, "tool_response": {"stdout": result.text}} if command else {}
    yield {"hook_event_name": event, "tool_name": tool, "tool_input": given, **printed}


def replay(daemon, project, transcripts):
    replayed = Replayed(0, [], [], [])
    for number, path in enumerate(transcripts):
        asker = {"session_id": f"replay-{number}", "cwd": histories.working_folder(project)}
        sent = list(payloads(path))
        costs = Counter(
            start=send_hook(daemon, asker | {"hook_event_name": "SessionStart"})["tokens"]
        )
        request = ""
        for index, payload in enumerate(sent):
            briefing = send_hook(daemon, asker | payload)
            if "prompt" in payload:
                request = f"{request} / {payload['prompt'][:_SHOWN_CHARS]}"[-2 * _SHOWN_CHARS :]
                costs["prompt"] += briefing["tokens"]
            elif briefing["text"]:
                last = daemon("recall.injections", session=asker["session_id"], limit=1)
                cue, tokens = last["injections"][0]["occasion"], briefing["tokens"]
                costs[cue] += tokens
                call, *afterwards = map(_shown, sent[index : index + 1 + _CALLS_AFTERWARDS])
                spoken = Spoken(cue, project, request, call, briefing["text"], tokens, afterwards)
                replayed.spoken.append(spoken)
            elif payload["hook_event_name"] != "PreToolUse":
                replayed.silent.append(payload)
        send_hook(daemon, asker | {"hook_event_name": "SessionEnd"})
        replayed.calls += sum("tool_name" in each for each in sent)
        replayed.costs.append(costs)
        daemon("session.import", paths=[str(path)])
        daemon.settle(_SETTLING_SECONDS)
    return replayed


def _shown(payload):
    given = payload.get("tool_input", {})
    what = given.get("command") or given.get("file_path") or payload.get("prompt", "")
    failed = " (failed)" * (payload["hook_event_name"] == "PostToolUseFailure")
    return f"{payload.get('tool_name', 'User')}{failed}: {what[:_SHOWN_CHARS]}"


def silent_hooks(daemon, project, silent):
    """Real hook processes, in turn with a bare Python so that both meet the same load."""
    asker = {"session_id": "timed", "cwd": histories.working_folder(project)}
    send_hook(daemon, asker | {"hook_event_name": "SessionStart"})
    chosen = random.Random(0).sample(silent, min(_TIMED_HOOKS, len(silent)))
    # Later sessions may have given these an answer, which a session gets only once.
    for payload in chosen:
        send_hook(daemon, asker | payload)

    def run(command):
        subprocess.run(command, input=data, env=daemon.environment, capture_output=True, check=True)

    hooks, python, before = [], [], daemon.settle()["seq"]
    for payload in chosen:
        data = json.dumps(asker | payload).encode()
        hooks += timed(run, [[BIN / "recall", "hook", "claude-code"]])
        python += timed(run, [[sys.executable, "-c", "import json, socket"]])
    own, bare = percentile(hooks, 0.95), percentile(python, 0.95)
    return [f"{own:.1f}", f"{bare:.1f}", f"{own / bare:.2f}", daemon.settle()["seq"] - before]


def _figures(replayed, cue):
    tokens = [each.tokens for each in replayed.spoken if each.cue == cue] or [0]
    sessions = sum(costs[cue] > 0 for costs in replayed.costs)
    return [sum(map(bool, tokens)), sessions, round(median(tokens)), max(tokens)]


def _costs(replayed):
    totals = [costs.total() for costs in replayed.costs]
    tools = [sum(costs[cue] for cue in CUES) for costs in replayed.costs]
    return [
        len(totals),
        replayed.calls,
        round(median(totals)),
        percentile(totals, 0.95),
        max(tools),
    ]


def report(data, projects=None):
    found, waits = {}, []
    for project in projects or histories.projects(data):
        with (
            histories.unpacked(data, project) as transcripts,
            default_daemon(embeddings=False) as daemon,
        ):
            daemon.configure("agents.files = true")
            found[project] = replay(daemon, project, transcripts)
            waits.append([project, *silent_hooks(daemon, project, found[project].silent)])
    print_table(
        "Cues after tool calls",
        ["project", "cue", "spoke", "in sessions", "median tokens", "most"],
        [[name, cue, *_figures(each, cue)] for name, each in found.items() for cue in CUES],
    )
    print_table(
        "Tokens a session, from its start, prompts and tool calls",
        ["project", "sessions", "tool calls", "median", "p95", "most from tool calls"],
        [[name, *_costs(each)] for name, each in found.items()],
    )
    print_table("A silent hook, p95", ["project", "ms", "bare Python", "ratio", "writes"], waits)
    return [spoken for each in found.values() for spoken in each.spoken]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cues", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with histories/")
    parser.add_argument("--projects", nargs="+", help="all of them by default")
    parser.add_argument("--sample", type=Path, help="write some of each cue here, as JSON Lines")
    parser.add_argument("--sample-size", type=int, default=50)
    arguments = parser.parse_args()
    spoken = report(arguments.data, arguments.projects)
    if arguments.sample:
        random.Random(0).shuffle(spoken)
        by_cue = ([each for each in spoken if each.cue == cue] for cue in CUES)
        rows = (asdict(each) for some in by_cue for each in some[: arguments.sample_size])
        arguments.sample.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")


if __name__ == "__main__":
    main()
