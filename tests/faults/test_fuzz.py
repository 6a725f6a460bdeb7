"""Everything that parses, fed seeded mutations of good input. It may refuse, but not fail."""

import json
import random
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
import pytest
import trio.testing

from recalld.app import CATALOG
from recalld.core.log import recovery, salvage, segments
from recalld.core.log.errors import Damaged
from recalld.core.log.verify import verify
from recalld.core.server import requests
from recalld.features.memory import markdown
from recalld_protocol import rules_document, wire
from recalld_protocol.paths import Paths
from tests.faults import world as worlds
from tests.faults.world import Caller, scratch
from tests.support.daemon import Refused
from tests.support.samples import entry
from tests.support.scale import scaled
from tests.support.stores import note, open_writer
from tests.support.transcripts import ClaudeCode, Codex, Pi

EFFORT = scaled(1, 30)
PIECES = [
    *"\"'\\{}[](),:*^+-#.\n\r\t\0 ",
    *"null -1 1e999 99999999999999999999 \\ud83d \\u0000 AND OR NOT NEAR( <!-- --> [p= [m_".split(),
    *(
        "\ufeff",
        "\u2028",
        "\x85",
        "\u0301",
        "İ",
        "ß",
        "缓存",
        "😀",
        "C++",
        "9999-12-31",
        "[" * 2000,
    ),
]


def mutated(data, chooser):
    data = bytearray(data)
    for _ in range(chooser.choice((1, 1, 2, 6))):
        at, other = (chooser.randrange(len(data) + 1) for _ in range(2))
        length = chooser.choice((0, 0, 1, 1, 8, 200))
        piece = chooser.choice(PIECES).encode()
        data[at : at + length] = chooser.choice(
            (b"", piece, piece, chooser.randbytes(1), data[other : other + 300])
        )
    return bytes(data)


def mutated_text(text, chooser):
    return mutated(text.encode(), chooser).decode(errors="ignore")


def test_frames():
    good = {"session": "s", "entries": [entry("größe 😀")], "lease": {"name": "n", "token": 1}}
    frame = {"jsonrpc": "2.0", "id": 1, "method": "session.append", "params": good}
    stream = (json.dumps(frame) + "\n").encode() * 2

    async def story(world):
        link, kinds = await world.connect(), set()
        for _ in range(150 * EFFORT):
            data = mutated(stream, world.chooser) + b"\n"
            expected = sum(map(is_answered, wire.FrameReader().feed(data)))
            cut = world.chooser.randrange(len(data))
            link.socket.sendall(data[:cut])
            await trio.testing.wait_all_tasks_blocked()
            link.socket.sendall(data[cut:])
            for _ in range(expected):
                kinds.add((await link.receive())["error"]["data"]["kind"])
        assert (await link("hello"))["methods"]
        return kinds

    def is_answered(frame):
        with suppress(requests.Unparsed):
            return requests.parse(frame).id is not msgspec.UNSET
        return True

    kinds = worlds.run(0, story)
    assert kinds >= {"parse_error", "invalid_request", "invalid_params", "stale_token"}


def test_the_log_never_yields_a_commit_that_was_not_written():
    chooser, outcomes = random.Random(0), set()
    with scratch() as home:
        writer = open_writer(home)
        for batch in range(3):
            writer.commit([note(f"note {batch} {number}") for number in range(2)])
        writer.close(seal=False)
        (segment,) = segments.listed(home / "log")
        whole, written = segment.read_bytes(), list(segments.Cursor(home / "log", 0).read(6))
        last_batch = whole.index(b'{"v":1,"seq":5,')
        for _ in range(300 * EFFORT):
            segment.write_bytes(data := mutated(whole, chooser))
            faults = verify(Paths(home), CATALOG.decode_stored, live=False).faults
            assert faults or whole.startswith(data)
            assert all(line in written for line in salvage.commits(home / "log", []))
            try:
                tail = recovery.inspect(home / "log")
            except Damaged:
                outcomes.add("refused")
                continue
            outcomes.add("torn" if tail.torn else "whole")
            assert whole[: tail.good_bytes] + tail.torn == data
            # Commits before the last batch are given up only if nothing shows that it came.
            shown = any(line + b"\n" in data for line in whole[last_batch:].splitlines())
            assert tail.good_bytes >= last_batch or not shown
    assert outcomes >= {"refused", "torn"}


@pytest.mark.parametrize("build", [ClaudeCode, Codex, Pi])
def test_a_damaged_line_of_a_transcript_costs_no_other(tmp_path, build):
    agent = build(tmp_path).prompt("first")
    opening = agent.path.read_bytes()
    agent.prompt("a").command("ls", "b", 1).edit("c.py").compact("d").answer("e")
    lines = agent.path.read_bytes()[len(opening) :].splitlines()

    async def story(world):
        for _ in range(200 * EFFORT):
            with agent.path.open("ab") as file:
                file.write(mutated(world.chooser.choice(lines), world.chooser) + b"\n")
        call = Caller(world)
        result = await call("session.import", paths=[str(agent.prompt("zebra").path)])
        assert (result["failed_files"], result["broken_lines"] > 0) == (0, True)
        assert len((await call("session.search", query="zebra"))["hits"]) == 1

    worlds.run(0, story)


def test_any_query_is_searched_for_and_finds_its_own_text():
    async def story(world):
        call, found = Caller(world), 0
        for number in range(20 * EFFORT):
            pieces = world.chooser.choices(
                [*PIECES[:-1], "kiln", "a.py", "fooBar", "last May"], k=5
            )
            query = world.chooser.choice(("", " ")).join(pieces)
            await call("session.append", session=str(number), entries=[entry(f"x {query} x")])
            await call("recall", query=query, auto=bool(number % 2))
            for mode in ("any", "all", "phrase", "literal"):
                await call("memory.search", query=query, mode=mode)
                try:
                    hits = await call("session.search", query=query, mode=mode, session=str(number))
                except Refused as refused:
                    assert refused.kind == "invalid_params", query
                    continue
                assert hits["hits"] or not any(map(str.isalnum, query)), (query, mode)
                found += bool(hits["hits"])
        assert found

    worlds.run(0, story)


def test_any_memory_file_is_read_once_and_then_stays_as_it_is():
    chooser, now = random.Random(0), datetime.now(UTC)
    good = (
        markdown.TEMPLATE + "- [m_1a] [p=70] Use tabs.\n  Always.\n\n## Git\n1. Rebase.\nPlain.\n"
    )

    def merged(document, rules):
        ids = (f"m_{chooser.getrandbits(64):x}" for _ in document.lines)
        latest = {rule.id: rule for rule in rules}.get
        return list(markdown.merge(document.lines, rules, rules, latest, ids.__next__, now))

    for _ in range(500 * EFFORT):
        text = mutated_text(good, chooser).replace("\0", "")
        try:
            document = rules_document.parse(text)
        except ValueError as error:
            assert "never closed" in str(error)
            continue
        rules = merged(document, [])
        written = markdown.render(document, rules, 1)
        again = rules_document.parse(written)
        assert merged(again, rules) == [], text
        assert markdown.render(again, rules, 1) == written, text
