import json
import os
import socket
import stat
import threading
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld_protocol import limits
from recalld_protocol.errors import Refusal
from recalld_protocol.wire import FrameReader
from tests.support.daemon import eventually
from tests.support.samples import entry, texts


def request(params, method="memory.add"):
    return b'{"jsonrpc":"2.0","id":7,"method":"%s","params":%s}' % (method.encode(), params)


def nested_arguments(depth):
    call = {"type": "tool_call", "id": "c", "name": "t", "arguments": "HERE"}
    params = json.dumps({"session": "s", "entries": [entry([call])]}).encode()
    return request(params.replace(b'"HERE"', b"[" * depth + b"]" * depth), "session.append")


BAD_FRAMES = [
    (b"{nope", "parse_error", "malformed"),
    (request(b'{"content":"\xff"}'), "parse_error", "UTF-8"),
    (b"[]", "invalid_request", "object"),
    (b'{"id":7,"method":"status"}', "invalid_request", "jsonrpc"),
    (request(b"{}", "nothing"), "unknown_method", "nothing"),
    (request(b"{}"), "invalid_params", "content"),
    (request(b'["x"]'), "invalid_params", "object"),
    (request(b'{"content":"x","tag":[]}'), "invalid_params", "tag"),
    (request(b'{"content":"x","priority":101}'), "invalid_params", "100"),
    (
        request(b'{"id":"x","revision":99999999999999999999}', "memory.get"),
        "invalid_params",
        "revision",
    ),
    (request(b'{"content":"%s"}' % (b"x" * 100_001)), "invalid_params", "100000"),
    (b"[" * 100_000, "invalid_request", "object"),
    (nested_arguments(100_000), "limit", "nested"),
    (nested_arguments(70), "limit", "64"),
    (nested_arguments(900), "limit", "64"),
    (
        request(b'{"content":"%s"}' % (b"x" * limits.FRAME_BYTES_MAX)),
        "limit",
        str(limits.FRAME_BYTES_MAX),
    ),
]


def test_each_bad_frame_gets_one_error_that_names_the_cause(daemon):
    wire = daemon.connect()
    for frame, kind, cause in BAD_FRAMES:
        wire.socket.sendall(frame + b"\n")
        error = wire.receive()["error"]
        assert (error["data"]["kind"], cause in error["message"]) == (kind, True), error
        assert error["data"]["hint"]
        assert wire("status")["seq"] == daemon("status")["seq"] == 0


@given(
    st.lists(st.binary(max_size=12).map(lambda data: data.replace(b"\n", b"").strip() + b"x")),
    st.integers(1, 9),
)
def test_frames_survive_any_split_and_long_ones_are_dropped_whole(frames, size):
    stream, reader = b"".join(frame + b"\n" for frame in frames), FrameReader(limit=8)
    read = [
        each for at in range(0, len(stream), size) for each in reader.feed(stream[at : at + size])
    ]
    assert [None if isinstance(each, Refusal) else each for each in read] == [
        f if len(f) <= 8 else None for f in frames
    ]


def test_pipelined_requests_run_in_order(daemon):
    wire = daemon.connect()
    for number in range(600):
        wire.send("memory.add", content=f"note {number}")
        wire.send("memory.search", query="", limit=1)
    replies = [wire.receive() for _ in range(1200)]
    assert [reply["id"] for reply in replies] == list(range(1, 1201))
    assert [texts(reply["result"]) for reply in replies[1::2]] == [
        [f"note {n}"] for n in range(600)
    ]


def test_a_client_that_closes_its_writing_half_is_still_answered(daemon):
    wire = daemon.connect()
    notification = (
        b'{"jsonrpc":"2.0","method":"memory.add","params":{"content":"unanswered"}}\r\n\n'
    )
    wire.socket.sendall(notification + request(b'{"query":""}', "memory.search"))
    wire.socket.shutdown(socket.SHUT_WR)
    assert texts(wire.result()) == ["unanswered"]
    assert wire.lines.read() == b""


def test_a_waiting_request_is_overtaken_and_can_be_cancelled(daemon):
    daemon("lease.acquire", name="busy", ttl_ms=600_000)
    wire = daemon.connect()
    waiting = wire.send("lease.acquire", name="busy", ttl_ms=1000, wait_ms=600_000)
    assert len(wire("lease.list")["leases"][0]["waiting"]) == 1
    assert wire("cancel", id=waiting) == {"cancelled": True}
    reply = wire.receive()
    assert (reply["id"], reply["error"]["data"]["kind"]) == (waiting, "cancelled")
    assert wire("lease.list")["leases"][0]["waiting"] == []
    assert wire("cancel", id=waiting) == {"cancelled": False}


def test_waiting_requests_are_limited(daemon):
    wire = daemon.connect()
    for _ in range(limits.WAITING_REQUESTS_MAX):
        wire("subscribe")
    assert wire.refusal("subscribe").kind == "limit"


def test_connections_are_limited(daemon):
    wires = [daemon.connect() for _ in range(limits.CONNECTIONS_MAX)]
    assert wires[-1].receive()["error"]["data"]["kind"] == "limit"
    assert daemon("status")["connections"] == limits.CONNECTIONS_MAX


def test_a_subscriber_sees_every_commit_once_from_its_cursor(daemon):
    for number in range(20):
        daemon("memory.add", content=f"old {number}")
    writer, subscriber = daemon.connect(), daemon.connect()
    for number in range(200):
        writer.send("memory.add", content=f"new {number} " * (3000 if number == 50 else 1))
    assert subscriber("subscribe", after=5)["after"] == 5
    commits = [subscriber.receive()["params"]["commit"] for _ in range(215)]
    assert [commit["seq"] for commit in commits] == list(range(6, 221))
    assert commits[65]["events"][0]["memory"]["content"].startswith("new 50 new 50")


def test_a_cursor_from_another_history_is_refused(daemon):
    assert daemon.refusal("subscribe", after=5).kind == "stale_cursor"
    daemon("memory.add", content="first")
    assert daemon.refusal("subscribe", after=1, epoch="other").kind == "stale_cursor"


def test_clients_that_never_read_cannot_grow_the_daemon_or_stop_it_stopping(daemon):
    id = daemon("memory.add", content="x" * 90_000)["id"]
    daemon.settle()
    before = daemon.memory_mb("VmRSS")
    subscriber, flooder = daemon.connect(), daemon.connect()
    subscriber.send("subscribe", after=0)

    def flood():
        with suppress(OSError):
            for _ in range(20_000):
                flooder.send("memory.get", id=id)

    threading.Thread(target=flood, daemon=True).start()
    for number in range(60):
        daemon("session.append", session="s", entries=[entry(f"{number}{' ' * 2**20}")])
    assert daemon.memory_mb("VmRSS") - before < 50
    assert daemon.stop() == 0


def test_folder_and_socket_are_private(daemon):
    daemon("memory.add", content="long " * 9000)
    for path in (daemon.home, *daemon.home.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


@pytest.mark.skipif(os.getuid() != 0, reason="only root can be another user")
def test_another_user_is_refused_even_if_the_modes_let_them_in(daemon):
    for path in (daemon.root, daemon.home, daemon.socket):
        path.chmod(0o777)
    os.seteuid(65534)
    try:
        stranger = daemon.connect()
    finally:
        os.seteuid(0)
    assert stranger.receive()["error"]["data"]["kind"] == "forbidden"
    eventually(lambda: daemon("status")["connections"] == 1)
