"""Any amount of varied technical text, as pi transcripts, and questions about it.

The sentences and code are those of the running Python's standard library, drawn with a seed. A
session keeps to a few modules, as real ones keep to a topic.
"""

import json
import random
import re
import sysconfig
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

SESSION_ENTRIES = 200
_PROJECTS = 20
_START = datetime(2025, 1, 6, tzinfo=UTC)
_PROSE = re.compile(r'"""(.*?)"""|((?:^ *# .*\n)+)', re.DOTALL | re.MULTILINE)
_SENTENCE = re.compile(r"[A-Z][^.!?]{30,220}[.!?]")
_UUID_END = re.compile(rb"(-[0-9a-f]{4}-[0-9a-f]{8})[0-9a-f]{4}")
_QUESTIONS = (
    "Why does the {} {} need a {}?",
    "What did we decide about {} and the {} in {}?",
    "How is a {} {} handled when there is no {} {}?",
    "Is it safe to change the {} of {}?",
    "Fix the {} {} so that it no longer breaks {}",
)


@cache
def _topics():
    topics = []
    for path in sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py")):
        if {"site-packages", "test", "tests", "idle_test"}.isdisjoint(path.parts):
            source = path.read_text(errors="replace")
            prose = " ".join(
                " ".join(map("".join, _PROSE.findall(source))).replace("#", " ").split()
            )
            if len(sentences := _SENTENCE.findall(prose)) >= 20:
                topics.append((path.name, sentences, source.splitlines()))
    return topics


def _messages(chooser):
    topics = chooser.sample(_topics(), 4)

    def say(most):
        return " ".join(
            chooser.choice(chooser.choice(topics)[1]) for _ in range(chooser.randint(2, most))
        )

    def answer(*parts):
        tokens = {
            name: chooser.randrange(90_000)
            for name in ("input", "output", "cacheRead", "cacheWrite")
        }
        usage = {**tokens, "cost": {name: count * 3e-6 for name, count in tokens.items()}}
        origin = {
            "api": "anthropic-messages",
            "provider": "anthropic",
            "model": "claude-sonnet-4-5",
        }
        return {
            "role": "assistant",
            "content": list(parts),
            **origin,
            "usage": usage,
            "stopReason": "stop",
        }

    while True:
        yield {"role": "user", "content": [{"type": "text", "text": say(3)}]}
        for _ in range(chooser.randrange(5)):
            name, _, lines = chooser.choice(topics)
            id, first = f"toolu_{chooser.getrandbits(96):024x}", chooser.randrange(len(lines))
            call = {
                "type": "toolCall",
                "id": id,
                "name": "read",
                "arguments": {"path": f"src/{name}", "offset": first},
            }
            yield answer({"type": "text", "text": say(2)}, call)
            output = "\n".join(lines[first : first + int(chooser.lognormvariate(2.4, 0.9)) + 1])
            result = {"toolCallId": id, "toolName": "read", "isError": False}
            yield {"role": "toolResult", **result, "content": [{"type": "text", "text": output}]}
        yield answer({"type": "text", "text": say(6)})


def write(folder, entries, session_entries=SESSION_ENTRIES, first=0):
    """The sessions are spread over a year and twenty projects."""
    folder.mkdir(parents=True, exist_ok=True)
    sessions = max(1, entries // session_entries)
    for number in range(sessions):
        chooser, at, parent = (
            random.Random(first + number),
            _START + timedelta(days=365 * number / sessions),
            None,
        )
        header = {
            "type": "session",
            "version": 3,
            "id": f"s{first + number}",
            "cwd": f"/srv/project{number % _PROJECTS}",
        }
        with (folder / f"{number:06}.jsonl").open("w") as file:
            print(json.dumps({**header, "timestamp": at.isoformat()}), file=file)
            for _, message in zip(range(session_entries), _messages(chooser), strict=False):
                id, at = f"{chooser.getrandbits(32):08x}", at + timedelta(seconds=7)
                line = {
                    "type": "message",
                    "id": id,
                    "parentId": parent,
                    "timestamp": at.isoformat(),
                }
                line["message"] = {**message, "timestamp": int(at.timestamp() * 1000)}
                print(json.dumps(line, separators=(",", ":")), file=file)
                parent = id
    return folder


def questions(count):
    chooser = random.Random(-1)
    while count:
        words = re.findall(r"\w{4,}", chooser.choice(chooser.choice(_topics())[1]))
        if len(words) >= 4:
            yield chooser.choice(_QUESTIONS).format(*chooser.sample(words, 4))
            count -= 1


def renamed(transcript, copy):
    """A real transcript, or its file's name, with new ids, so that it counts as another session."""
    return _UUID_END.sub(rb"\g<1>%04x" % copy, transcript)


def plain_import(db, folder):
    """What the least program would do: parse each line, and put its text into FTS5."""
    with db:
        db.execute("CREATE VIRTUAL TABLE search USING fts5 (text, tokenize = porter)")
        for path in sorted(folder.glob("*.jsonl")):
            with path.open("rb") as file:
                for line in file:
                    try:
                        record = json.loads(line)
                    except ValueError:  # Real transcripts have lines that two writers shared.
                        continue
                    if record.get("type") in ("message", "user", "assistant"):
                        db.execute(
                            "INSERT INTO search VALUES (?)", (_text(record["message"]["content"]),)
                        )


def _text(content):
    if not isinstance(content, list):
        return content if isinstance(content, str) else json.dumps(content)
    fields = ("text", "thinking", "content", "arguments", "input")
    return " ".join(
        _text(next((part[name] for name in fields if name in part), "")) for part in content
    )
