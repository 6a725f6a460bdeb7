"""The labelled data sets: how each is loaded into a daemon, and what counts as found."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path


@dataclass
class Corpus:
    """`load` fills a daemon and returns how to tell a hit's label. The baseline gets `texts`."""

    kind: str
    questions: list[tuple[str, set]]
    texts: dict
    load: Callable


def conversations(data):
    for path in sorted(data.glob("locomo/*.json")):
        yield _conversation(json.loads(path.read_bytes()))


def _conversation(conversation):
    def load(daemon):
        for session, turns in groupby(conversation["turns"], lambda turn: turn["session"]):
            entries = [
                {
                    "id": t["id"],
                    "at": t["at"],
                    "role": "user",
                    "author": t["speaker"],
                    "blocks": [{"type": "text", "text": t["text"]}],
                }
                for t in turns
            ]
            daemon("session.append", session=str(session), entries=entries)
        daemon("session.flush")
        return lambda hit: hit.get("entry")

    questions = [
        (each["question"], set(each["evidence"]))
        for each in conversation["questions"]
        if each["evidence"]
    ]
    texts = {turn["id"]: f"{turn['speaker']}: {turn['text']}" for turn in conversation["turns"]}
    return Corpus("conversation", questions, texts, load)


def coding_session(data):
    path = data / "coding/session.jsonl"

    def load(daemon):
        daemon("session.import", paths=[str(path)])
        return lambda hit: hit.get("line")

    messages = {
        number: json.loads(line).get("message")
        for number, line in enumerate(path.read_bytes().splitlines(), 1)
    }
    texts = {
        number: " ".join(
            part.get("text") or part.get("thinking") or json.dumps(part.get("arguments", ""))
            for part in message["content"]
        )
        for number, message in messages.items()
        if message
    }
    asked = json.loads((data / "coding/session.questions.json").read_bytes())
    return Corpus(
        "session", [(each["question"], set(each["evidence"])) for each in asked], texts, load
    )


def facts(data):
    return _facts(data / "coding/facts.json")


def held_out_facts():
    return _facts(Path(__file__).with_name("held_out_facts.json"))


def _facts(path):
    content = json.loads(path.read_bytes())
    texts = {fact["id"]: fact["text"] for fact in content["facts"]}

    def load(daemon):
        labels = {daemon("memory.add", content=text)["id"]: label for label, text in texts.items()}
        return lambda hit: labels.get(hit.get("id"))

    return Corpus(
        "facts",
        [(each["prompt"], set(each["relevant"])) for each in content["prompts"]],
        texts,
        load,
    )


def score(kind, labels, evidence):
    """Conversations count the share of evidence found; the others, whether any was."""
    found = evidence & set(labels[: 5 if kind == "facts" else 10])
    return len(found) / len(evidence) if kind == "conversation" else float(bool(found))
