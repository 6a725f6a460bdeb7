"""Automatic recall on real histories: each session's prompts are sent before it is imported.

Two sessions are related if both edited a file that is neither Markdown nor edited by more than a
fifth of the sessions. That is only a proxy for use, so `--sample` writes injections for a judge.
"""

import argparse
import json
import random
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks import histories
from benchmarks.common import default_daemon, print_table
from recalld_cli.hook.events import Event
from recalld_harnesses.claude_code import HARNESS

UNASKED_SESSIONS = 10
PROMPTS_PER_SESSION = 8
_COMMON_FILE_SHARE = 0.2
_SETTLING_SECONDS = 3600
_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
# A wrapper's preamble is not among these: it reaches the hook, with the user's words after it.
_NOT_TYPED = re.compile(
    r"<(?:command-|local-command-|bash-|ide_|system-reminder|task-notification|teammate-message)"
    r"|\[Request interrupted"
)


@dataclass(frozen=True)
class Session:
    id: str
    path: Path
    prompts: list[str]
    edited: set[str]


@dataclass(frozen=True)
class Turn:
    """One replayed prompt. `cited` has the session of each history hit that it was given."""

    project: str
    session: str
    earlier_prompts: list[str]
    prompt: str
    injection: str
    tokens: int
    cited: list[str]
    related: set[str]


def read_session(path):
    """None unless it is Claude Code's. The labels must not depend on the parsers under test."""
    rows = [row for row in _rows(path) if "sessionId" in row and "message" in row]
    if not rows:
        return None
    prompts, edited = [], set()
    for row in rows:
        if row.get("isSidechain") or row.get("isMeta") or row.get("isCompactSummary"):
            continue
        content = row["message"]["content"]
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        texts = (part["text"].strip() for part in parts if part["type"] == "text")
        typed = "\n".join(text for text in texts if text and not _NOT_TYPED.match(text))
        if typed and row["type"] == "user":
            prompts.append(typed)
        calls = (part["input"] for part in parts if part.get("name") in _EDITORS)
        edited |= {call.get("file_path") or call.get("notebook_path") for call in calls}
    return Session(path.stem.partition("-")[2], path, prompts, edited - {None})


def _rows(path):
    for line in path.read_bytes().splitlines():
        # Real transcripts have the odd damaged line.
        with suppress(ValueError):
            yield json.loads(line)


def telling_files(sessions):
    """For each session, those of its edited files that can relate it to another."""
    editors = Counter(path for session in sessions for path in session.edited)
    most = _COMMON_FILE_SHARE * len(sessions)
    telling = {path for path in editors if editors[path] <= most and not path.endswith(".md")}
    return {session.id: session.edited & telling for session in sessions}


def replay(daemon, project, transcripts):
    sessions = list(filter(None, map(read_session, transcripts)))
    files = telling_files(sessions)
    for number, session in enumerate(sessions):
        if number >= UNASKED_SESSIONS and files[session.id]:
            related = {each.id for each in sessions[:number] if files[each.id] & files[session.id]}
            yield from _ask(daemon, project, session, related)
        daemon("session.import", paths=[str(session.path)])
        daemon.settle(_SETTLING_SECONDS)


def _ask(daemon, project, session, related):
    asker, seen = f"replay-{session.id}", 0
    payload = {"session_id": asker, "cwd": histories.working_folder(project)}
    for number, prompt in enumerate(session.prompts[:PROMPTS_PER_SESSION]):
        briefing = send_hook(
            daemon, payload | {"hook_event_name": "UserPromptSubmit", "prompt": prompt}
        )
        logged = daemon("recall.injections", session=asker)["injections"]
        given = [each for each in logged[seen:] if each["occasion"] == "prompt"]
        seen = len(logged)
        cited = [hit["session"] for each in given for hit in each["hits"] if "session" in hit]
        yield Turn(
            project=project,
            session=session.id,
            earlier_prompts=session.prompts[:number],
            prompt=prompt,
            injection=briefing.get("text", "") if given else "",
            tokens=sum(each["tokens"] for each in given),
            cited=cited,
            related=related,
        )
    send_hook(daemon, payload | {"hook_event_name": "SessionEnd"})


def send_hook(daemon, payload):
    requests = Event(HARNESS, HARNESS.hooks.parse(payload)).requests()
    briefing, *_ = [daemon(method, **params) for method, params in requests]
    return briefing


def figures(turns):
    hits = [cited in turn.related for turn in turns for cited in turn.cited]
    reachable = {turn.session for turn in turns if turn.related}
    reached = {turn.session for turn in turns if turn.related.intersection(turn.cited)}
    return [
        len(turns),
        sum(hits) / max(len(hits), 1),
        len(reached) / max(len(reachable), 1),
        sum(turn.tokens > 0 for turn in turns) / max(len(turns), 1),
        round(sum(turn.tokens for turn in turns) / max(len(turns), 1)),
    ]


def write_sample(turns, path, size, seed):
    """The judge is not told which sessions are related."""
    spoken = [turn for turn in turns if turn.injection]
    chosen = random.Random(seed).sample(spoken, min(size, len(spoken)))
    shown = ("project", "session", "earlier_prompts", "prompt", "injection")
    rows = ({name: getattr(turn, name) for name in shown} for turn in chosen)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def report(data, projects=None, *, embeddings=True):
    turns = {}
    for project in projects or histories.projects(data):
        with (
            histories.unpacked(data, project) as transcripts,
            default_daemon(embeddings=embeddings) as daemon,
        ):
            turns[project] = list(replay(daemon, project, transcripts))
    pooled = [turn for each in turns.values() for turn in each]
    print_table(
        f"Replay of real sessions, {'with' if embeddings else 'without'} embeddings",
        ["project", "prompts", "precision", "reach", "speaks on", "tokens a prompt"],
        [[name, *figures(each)] for name, each in (turns | {"all": pooled}).items()],
    )
    return pooled


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with histories/")
    parser.add_argument("--projects", nargs="+", help="all of them by default")
    parser.add_argument("--keywords-only", action="store_true", help="switch embeddings off")
    parser.add_argument("--sample", type=Path, help="write random injections here, as JSON Lines")
    parser.add_argument("--sample-size", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    turns = report(arguments.data, arguments.projects, embeddings=not arguments.keywords_only)
    if arguments.sample:
        write_sample(turns, arguments.sample, arguments.sample_size, arguments.seed)


if __name__ == "__main__":
    main()
