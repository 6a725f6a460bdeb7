"""Replaying a real session, with a plan before every model call, beside a sliding window."""

import time
from collections import Counter

from benchmarks import corpus
from benchmarks.common import default_daemon, percentile, print_table, timed
from recalld.features.embedding import embedders
from tests.support import plans

WINDOWS = (32_000, 64_000, 200_000)
OVERHEAD_TOKENS = 2000
_TIMED = 400
FAULTS = ("over the limit", "split tool group", "lost request")


def entries_of(daemon, path):
    daemon("session.import", paths=[str(path)])
    (session,) = (each["id"] for each in daemon("session.list")["sessions"])
    found, offset = [], 0
    while offset is not None:
        page = daemon("session.read", session=session, active_only=True, offset=offset, limit=1000)
        found += page["entries"]
        offset = page["next_offset"]
    return [{name: each[name] for name in ("id", "at", "role", "blocks")} for each in found]


def sliding(branch, entries, tokens):
    """The longest end of the branch that fits and starts with no tool result."""
    items = []
    for entry in reversed(branch):
        if (tokens := tokens - plans.tokens_of({"entry": entry["id"]}, entries)) < 0:
            break
        items.append({"entry": entry["id"]})
    while items and entries[items[-1]["entry"]]["role"] == "tool":
        items.pop()
    return items[::-1]


def replay(daemon, branch, window):
    entries = {entry["id"]: entry for entry in branch}
    model = plans.model(window)
    budget = daemon("context.profile", model=model)["limits"]["target"] - OVERHEAD_TOKENS
    totals, seconds, last, appended = Counter(), [], {"plan": [], "sliding": []}, 0
    daemon("session.open", session="replay")
    for call in (at for at, entry in enumerate(branch) if at and entry["role"] == "assistant"):
        daemon("session.append", session="replay", entries=branch[appended:call])
        appended, started = call, time.perf_counter()
        plan = daemon(
            "context.plan", session="replay", model=model, overhead_tokens=OVERHEAD_TOKENS
        )
        seconds.append(time.perf_counter() - started)
        totals.update(plans.faults(plan, branch[:call], OVERHEAD_TOKENS))
        totals["fell back"] += not plan["managed"]
        for name, items in (
            ("plan", plan["items"]),
            ("sliding", sliding(branch[:call], entries, budget)),
        ):
            totals[name] += sum(plans.tokens_of(item, entries) for item in items)
            totals[f"{name} repeated"] += plans.repeated(items, last[name], entries)
            last[name] = items
    return [
        f"{window:,}",
        len(seconds),
        *(totals[fault] for fault in (*FAULTS, "fell back")),
        f"{totals['plan'] // len(seconds):,}",
        totals["plan repeated"] / totals["plan"],
        totals["sliding repeated"] / totals["sliding"],
        f"{percentile(seconds, 0.95) * 1000:.1f}",
    ]


def report(data):
    with default_daemon(embeddings=False) as daemon:
        branch = entries_of(daemon, data / "coding/session.jsonl")
    rows = []
    for window in WINDOWS:
        with default_daemon() as daemon:
            rows.append(replay(daemon, branch, window))
    print_table(
        "Plans for the coding session, and the share of tokens that repeat the last call's prefix",
        ["window", "plans", *FAULTS, "fell back", "mean tokens", "prefix", "sliding", "p95 ms"],
        rows,
    )


def report_speed():
    rows, embedder = [], embedders.load(embedders.EmbeddingSettings())
    for size in (1000, 10_000):
        with default_daemon() as daemon:
            source = corpus.write(daemon.root / "source", size + _TIMED, size + _TIMED)
            with default_daemon(embeddings=False) as reader:
                branch = entries_of(reader, source)
            daemon("session.open", session="timed")
            for start in range(0, size, 1000):
                daemon("session.append", session="timed", entries=branch[start : start + 1000])
            daemon.settle(600)
            waits = _timed_plans(daemon, branch[size:])
        within = [ms for ms, role in waits[1:] if role != "user"]
        asking = [ms for ms, role in waits[1:] if role == "user"]
        requests = [[each["blocks"][0]["text"]] for each in branch[size:] if each["role"] == "user"]
        embedding = timed(lambda texts: embedder.embed(texts, timeout=1), requests)
        figures = (
            percentile(within + asking, 0.5),
            *(percentile(each, 0.95) for each in (within + asking, within, asking, embedding)),
            waits[0][0],
        )
        rows.append([f"{size:,}", *(f"{ms:.1f}" for ms in figures)])
    print_table(
        "A plan for a window of 64,000 after one new entry (ms). A request is searched for.",
        [
            *("entries", "p50", "p95", "p95 within a turn", "p95 for a request"),
            *("p95 of only embedding it", "the first"),
        ],
        rows,
    )


def _timed_plans(daemon, entries):
    waits = []
    for entry in entries:
        daemon("session.append", session="timed", entries=[entry])
        (ms,) = timed(
            lambda model: daemon("context.plan", session="timed", model=model),
            [plans.model(64_000)],
        )
        waits.append((ms, entry["role"]))
    return waits
