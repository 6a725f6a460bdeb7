import json
import math
import os
import re
import shutil
import threading
import time
from pathlib import Path

import pytest

from recalld.features.embedding import embedders, retries
from tests.support.daemon import eventually
from tests.support.loopback import serving
from tests.support.samples import entry, record, texts

TOPICS = (("car", "automobile"), ("lunch", "meal"))


def embeddings(request):
    """An endpoint that knows two topics, and answers out of order."""
    vectors = [
        [*(float(any(word in text for word in topic)) for topic in TOPICS), 0.01]
        for text in json.loads(request.body)["input"]
    ]
    data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
    return 200, json.dumps({"data": data[::-1]}).encode()


def remote(server, allowed=None):
    return (
        f'[embedding]\nurl = "{server.url}/v1"\nmodel = "mock"\napi_key = "key"\n'
        f'[privacy]\nallow_remote_embedding = ["{allowed or server.url}/v1"]'
    )


def sent(server):
    return [text for request in server.requests for text in json.loads(request.body)["input"]]


@pytest.fixture
def daemon(stopped):
    """It starts with embeddings off by its file, so that a reload can switch them on."""
    del stopped.environment["RECALLD_EMBEDDING"]
    stopped.configure("[embedding]\nenabled = false")
    return stopped.start()


def test_hashing_needs_no_model_and_a_rebuild_gives_the_same_hits(daemon):
    record(daemon, "s", "the reconciliation job is slow", "lunch is at noon")
    daemon("memory.add", content="reconciling takes an hour")
    assert texts(daemon("recall", query="reconcilliation")) == []
    daemon.configure('[embedding]\nmodel = "hashing"')
    assert daemon.settle()["embedded"] == 3

    found = daemon("recall", query="reconcilliation", explain=True)
    assert found["semantic"] and "the reconciliation job is slow" in texts(found)[:2]
    daemon.rebuild().settle()
    assert daemon("recall", query="reconcilliation", explain=True) == found

    daemon.stop()
    (cache,) = daemon.home.glob("derived/vectors-*.db")
    cache.write_bytes(b"damaged" * 1000)
    daemon.start().settle()
    assert daemon("recall", query="reconcilliation", explain=True) == found


def test_a_model_in_a_folder_and_folders_that_hold_none(shared_semantic, daemon):
    cache = Path(os.environ.get("HF_HOME") or shared_semantic.user_home / ".cache/huggingface")
    name = embedders.DEFAULT_MODEL.replace("/", "--")
    (daemon.user_home / "model").symlink_to(next(cache.glob(f"hub/models--{name}/snapshots/*")))
    (broken := daemon.user_home / "broken").mkdir()
    for file in ("model.onnx", "tokenizer.json"):
        (broken / file).write_text("not a model")
    daemon("memory.add", content="the automobile needs new tyres")

    for folder, cause in (("missing", "no model.onnx"), ("broken", "failed")):
        daemon.configure(f'[embedding]\nmodel = "~/{folder}"')
        status = daemon.settle()
        assert (status["semantic"], cause in status["warnings"][0]) == ("unavailable", True)
        assert daemon("recall", query="tyres")["hits"]
    daemon.configure('[embedding]\nmodel = "~/model"')
    assert daemon.settle()["warnings"] == []
    assert daemon("recall", query="car maintenance")["hits"]


def test_an_endpoint_gets_text_only_when_listed_and_never_what_is_confidential(daemon):
    record(daemon, "s", *(f"turn {number}" for number in range(20)))
    daemon("memory.add", content="the automobile needs tyres")
    daemon("memory.add", content="a meal is at noon")
    daemon("memory.add", content="the safe is behind the clock", classification="local-only")
    with serving(embeddings) as server:
        daemon.configure(remote(server, allowed=f"{server.url}/other"))
        assert "allow_remote_embedding" in daemon.settle()["warnings"][0]
        assert not daemon("recall", query="car")["semantic"]
        assert server.requests == []

        daemon.configure(remote(server))
        daemon.settle()
        _, memories, newest, oldest = (json.loads(r.body)["input"] for r in server.requests)
        assert (len(memories), newest[-1], oldest[0]) == (2, "turn 19", "turn 0")
        found = daemon("recall", query="car PASSWORD=hunter2hunter2")
        assert texts(found)[0] == "the automobile needs tyres"
        assert not any("hunter2" in text or "safe" in text for text in sent(server))
        request = server.requests[-1]
        assert (request.path, request.headers["Authorization"]) == ("/v1/embeddings", "Bearer key")

        server.requests.clear()
        daemon.stop()
        (daemon.home / "derived/index.db").unlink()
        daemon.start().settle()
        assert sent(server) == ["ready"]


def test_only_a_remote_endpoint_is_reached_through_a_proxy(stopped):
    del stopped.environment["RECALLD_EMBEDDING"]
    with serving(embeddings) as server, serving(lambda _: (502, b"")) as proxy:
        stopped.environment["HTTP_PROXY"] = proxy.url
        stopped.configure(f'{remote(server)}\nlocal_providers = ["embedding"]')
        stopped.start()("memory.add", content="for our eyes", classification="local-only")
        assert (stopped.settle()["embedded"], proxy.requests) == (1, [])
        stopped.configure(remote(server))
        assert "HTTP 502" in stopped.settle()["warnings"][0]


def test_progress_shows_and_what_has_no_vector_yet_is_found(daemon):
    older, newer = ([entry(f"turn {each}") for each in part] for part in (range(8), range(8, 40)))
    # What is stored last need not be the newest.
    record(daemon, "newer", *newer)
    record(daemon, "older", *older)
    proceed = threading.Event()

    def slowly(request):
        if b"turn 0" in request.body:
            proceed.wait(60)
        return embeddings(request)

    with serving(slowly) as server:
        daemon.configure(remote(server))
        eventually(lambda: daemon("status")["backlog"] == 8 == daemon("status")["to_embed"])
        status = daemon("status")
        found = daemon("recall", query="turn 3")
        proceed.set()
        assert (status["embedded"], status["to_embed"], texts(found)[0]) == (32, 8, "turn 3")
        assert status["embedding_seconds"] >= 1
        settled = daemon.settle()
        assert (settled["embedded"], settled["embedding_seconds"]) == (40, None)


def test_whatever_an_endpoint_answers_keywords_still_work(daemon):
    faults = [
        (500, b""),
        (200, b"<html>"),
        (200, b'{"data": []}'),
        (200, b'{"data": [{"index": 0, "embedding": []}]}'),
        (200, b'{"data": [{"index": 0, "embedding": [1.0]}]}'),
        (200, b" " * 33 * 2**20),
    ]
    fault = None
    daemon("memory.add", content="the automobile needs tyres")
    with serving(lambda request: fault or embeddings(request)) as server:
        for number, each in enumerate(faults):
            fault = None
            daemon.configure(remote(server))
            assert daemon.settle()["semantic"] == "ready"
            fault = each
            found = daemon("recall", query="tyres")
            assert (texts(found), found["semantic"]) == (["the automobile needs tyres"], False)
            daemon("memory.add", content=f"a meal at {number}")
            assert daemon.settle()["semantic"] == "unavailable"
            assert len(daemon("recall", query="meal")["hits"]) == number + 1
    assert any("is over 33554432 bytes" in each for each in daemon("status")["warnings"])


@pytest.mark.parametrize("status", [400, 500, 200])
def test_a_passage_that_the_endpoint_rejects_holds_up_no_other(daemon, status):
    def answer(request):
        refusal = b'{"error": {"message": "input is too large to process"}}'
        return (status, refusal) if b"oversized" in request.body else embeddings(request)

    record(daemon, "s", "the automobile", *(f"turn {n}" for n in range(20)), "oversized dump")
    daemon("memory.add", content="an oversized note")
    with serving(answer) as server:
        daemon.configure(remote(server))
        settled = daemon.settle()
        assert (settled["semantic"], settled["embedded"]) == ("ready", 21)
        (warning,) = settled["warnings"]
        assert "rejects" in warning and ": 2." in warning
        assert texts(daemon("recall", query="car"))[0] == "the automobile"
        assert "oversized dump" in texts(daemon("recall", query="oversized"))


def test_a_passage_that_always_meets_a_503_holds_up_no_other(daemon):
    record(daemon, "s", "the automobile")
    daemon("memory.add", content="an oversized note")
    with serving(lambda r: (503, b"") if b"oversized" in r.body else embeddings(r)) as server:
        daemon.configure(remote(server))
        eventually(lambda: daemon("status")["embedded"] == 1)
        assert daemon("recall", query="car")["semantic"]


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_endpoint_stays_loaded_and_is_left_alone_as_it_asks(daemon, status):
    script = []
    with serving(lambda request: script.pop() if script else embeddings(request)) as server:
        daemon.configure(remote(server))
        daemon.settle()
        script.append((status, b""))
        daemon("memory.add", content="the automobile needs tyres")
        eventually(lambda: not script)
        assert daemon("recall", query="tyres")["semantic"]
        assert (daemon.settle()["embedded"], daemon("status")["warnings"]) == (1, [])

        tomorrow = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() + 86_400))
        script.append((status, b"", ("Retry-After", "3600" if status == 429 else tomorrow)))
        daemon("memory.add", content="a meal is at noon")
        paused = eventually(lambda: (now := daemon("status"))["warnings"] and now)
        assert (paused["semantic"], paused["embedded"], paused["to_embed"]) == ("ready", 1, 1)
        server.requests.clear()
        assert texts(daemon("recall", query="meal")) == ["a meal is at noon"]
        assert server.requests == []


def test_the_backoff_starts_over_after_a_success(daemon):
    script = []
    with serving(lambda request: script.pop() if script else embeddings(request)) as server:
        daemon.configure(remote(server))
        daemon.settle()
        script.append((429, b""))
        daemon("memory.add", content="the automobile needs tyres")
        daemon.settle()
        script += [(429, b"")] * 2
        daemon("memory.add", content="a meal is at noon")
        pauses = eventually(
            lambda: (
                len(found := re.findall(r"is paused.*seconds\D+(\d+)", daemon.stderr)) == 3
                and found
            )
        )
    assert pauses == ["1", "1", "2"]


def test_a_request_that_hangs_does_not_hold_up_a_stop(daemon):
    over = threading.Event()
    with serving(lambda request: over.wait(100) and embeddings(request)) as server:
        daemon.configure(remote(server))
        eventually(lambda: server.requests)
        try:
            assert daemon.stop() == 0
        finally:
            over.set()
    assert "Traceback" not in daemon.stderr


def test_a_rejected_passage_is_given_up_unless_the_endpoint_was_only_busy():
    for busy, last in ((False, math.inf), (True, 3600)):
        rejection, waits = None, []
        for _ in range(7):
            rejection = retries.rejection(rejection, "HTTP 500", busy=busy, now=0)
            waits.append(rejection.retry_at)
        assert waits == [5, 30, 120, 600, 3600, last, last]


def test_the_default_model_is_its_pinned_revision_wherever_main_points(shared_semantic, stopped):
    cache = Path(os.environ.get("HF_HOME") or shared_semantic.user_home / ".cache/huggingface")
    folder = f"hub/models--{embedders.DEFAULT_MODEL.replace('/', '--')}"
    copy = stopped.root / "cache" / folder
    shutil.copytree(cache / folder / "snapshots", copy / "snapshots")
    (newer := copy / "snapshots" / ("f" * 40) / "onnx").mkdir(parents=True)
    (newer / "model_quantized.onnx").write_text("other weights")
    (copy / "refs").mkdir()
    (copy / "refs/main").write_text("f" * 40)
    del stopped.environment["RECALLD_EMBEDDING"]
    stopped.environment |= {"HF_HOME": str(stopped.root / "cache"), "HF_HUB_OFFLINE": "1"}
    assert stopped.start().settle()["semantic"] == "ready"
