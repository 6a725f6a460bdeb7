"""Briefs of real sessions cut at random points, each beside what a judge needs to check it.

The evidence is a plain listing of the entries, made without the code under test.
"""

import argparse
import json
import random
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks import histories
from benchmarks.common import default_daemon
from tests.support.plans import count

_LINES_MIN = 20
_LAST_CALLS = 14


def cuts(transcripts, seed, folder):
    """Copies of the transcripts in random order, each ending at a random line."""
    chooser = random.Random(seed)
    for path in chooser.sample(transcripts, len(transcripts)):
        lines = path.read_bytes().splitlines(keepends=True)
        if len(lines) >= _LINES_MIN:
            cut = folder / path.name
            cut.write_bytes(b"".join(lines[: chooser.randint(_LINES_MIN, len(lines))]))
            yield cut


def entries_of(daemon, session):
    found, offset = [], 0
    while offset is not None:
        page = daemon("session.read", session=session, offset=offset, limit=100)
        found += page["entries"]
        offset = page.get("next_offset")
    return found


def evidence(entries, chars):
    """Every prompt, to-do call and failure, and the last calls and words, in order."""
    blocks = [(entry["role"], block) for entry in entries for block in entry["blocks"]]
    results = {block["call_id"]: block for _, block in blocks if block["type"] == "tool_result"}
    calls = [block for _, block in blocks if block["type"] == "tool_call"]
    last = {call["id"] for call in calls[-_LAST_CALLS:]}
    words = [block for role, block in blocks if role == "assistant" and block["type"] == "text"]
    edited = []
    for role, block in blocks:
        if block["type"] == "text" and (role == "user" or block is words[-1]):
            yield from _edits(edited)
            yield f"{role.upper()}: {_short(block['text'], chars * 2)}"
        elif block["type"] == "tool_call":
            result = results.get(block["id"], {"text": "(no result)"})
            given = block.get("arguments")
            given = given if isinstance(given, dict) else {"input": given}
            command = str(given.get("command") or given.get("cmd") or "")
            if block["name"] in ("Edit", "Write", "MultiEdit", "apply_patch") and not result.get(
                "is_error"
            ):
                edited += _files(given)
            elif block["id"] in last or _bears_on_state(block["name"], command, result):
                yield from _edits(edited)
                mark = "FAILED " * result.get("is_error", False)
                shown = _short(command or json.dumps(given), chars)
                yield f"  {mark}{block['name']} {shown} => {_short(result['text'], chars)}"
    yield from _edits(edited)


def _files(arguments):
    patch = str(arguments.get("input") or "").splitlines()
    named = [line for line in patch if line.startswith("*** ") and "File: " in line]
    return [Path(each).name for each in named or [str(arguments.get("file_path"))]]


def _bears_on_state(tool, command, result):
    checks = ("test", "lint", "build", "verify", "check", "tsc", "commit", "push", "pr create")
    lists = ("TodoWrite", "TaskCreate", "TaskUpdate", "update_plan", "write_stdin")
    return (
        tool in lists
        or (command and result.get("is_error"))
        or any(each in command for each in checks)
    )


def _edits(edited):
    if edited:
        yield f"  edited {', '.join(dict.fromkeys(edited))}"
        edited.clear()


def _short(text, chars):
    text = " ".join(text.split())
    return text if len(text) <= chars else f"{text[: chars // 2]} … {text[-chars // 2 :]}"


def report(transcripts, seed, wanted, chars):
    sizes = []
    with default_daemon(embeddings=False) as daemon, tempfile.TemporaryDirectory() as folder:
        seen = set()
        for cut in cuts(transcripts, seed, Path(folder)):
            daemon("session.import", paths=[str(cut)])
            listed = daemon("session.list", limit=100)["sessions"]
            new = [each for each in listed if each["id"] not in seen]
            seen.update(each["id"] for each in new)
            if not new or new[0].get("subagent"):
                continue
            text = daemon("agent.handoff", session=new[0]["id"])["text"]
            sizes.append(count(text))
            print(f"=== {len(sizes)}. {cut.name}: {sizes[-1]} tokens\n{text}\n--- evidence")
            print(*evidence(entries_of(daemon, new[0]["id"]), chars), sep="\n", end="\n\n")
            if len(sizes) == wanted:
                break
    print(
        f"{len(sizes)} briefs: median {statistics.median(sizes):.0f} tokens, at most {max(sizes)}"
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.briefs", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with histories/, or one of transcripts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sessions", type=int, default=30)
    parser.add_argument("--chars", type=int, default=160, help="how much of each call is shown")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        transcripts = [
            path
            for project in histories.projects(arguments.data)
            for path in stack.enter_context(histories.unpacked(arguments.data, project))
        ]
        transcripts = transcripts or sorted(arguments.data.resolve().rglob("*.jsonl"))
        report(transcripts, arguments.seed, arguments.sessions, arguments.chars)


if __name__ == "__main__":
    main()
