"""The viewer's server, without a browser. The page is tested in tests/harnesses/viewer."""

import http.client
import json
import re
from typing import get_args
from urllib.parse import urlsplit

import httpx
import pytest

from recalld_cli.viewer.server import BODY_BYTES_MAX
from recalld_cli.viewer.switches import Switch
from tests.support.daemon import eventually
from tests.support.viewer import serving


@pytest.fixture(scope="module")
def opened(shared):
    """Where a script that stands in for the user's browser notes its argument."""
    script = shared.root / "browser"
    script.write_text('#!/bin/sh\nprintf %s "$1" >"$0.url"\n')
    script.chmod(0o700)
    return script.with_suffix(".url")


@pytest.fixture(scope="module")
def web(shared, opened):
    with (
        serving(shared, "--port", "0", BROWSER=str(opened.with_suffix(""))) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        yield client


def call(web, method, **params):
    return web.post(f"call/{method}", json=params).json()


def test_the_printed_address_serves_a_page_that_may_load_only_its_own_files(web):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", str(web.base_url))
    page = web.get("")
    assert "<title>recalld</title>" in page.text
    policy = page.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    assert web.get(str(web.base_url).rstrip("/"), follow_redirects=True).text == page.text


@pytest.mark.parametrize("token", ["", "wrong/", "%C3%A9/"])
def test_nothing_is_served_without_the_token(web, shared, token):
    root = str(web.base_url.join(f"/{token}"))
    answers = [web.get(root + path) for path in ("", "main.js", "changes")]
    answers.append(web.post(f"{root}call/memory.add", json={"content": "uninvited"}))
    assert {answer.status_code for answer in answers} == {403}
    assert not any(web.base_url.path.strip("/") in answer.text for answer in answers)
    assert shared("memory.search", query="uninvited")["hits"] == []


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "example.test:PORT"}, 403),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Origin": "http://127.0.0.1:PORT"}, 200),
        ({"Host": "localhost:PORT", "Origin": "http://localhost:PORT"}, 200),
    ],
)
def test_the_token_is_not_enough_for_another_site(web, headers, status):
    sent = {name: value.replace("PORT", str(web.base_url.port)) for name, value in headers.items()}
    assert web.post("call/status", json={}, headers=sent).status_code == status


def test_the_browser_is_started_with_an_address_that_works_once(web, opened):
    ticket = eventually(lambda: opened.exists() and opened.read_text())
    assert web.base_url.path not in ticket
    assert web.get(ticket).headers["Location"] == web.base_url.path
    assert web.get(ticket).status_code == 403


def test_only_the_methods_of_the_page_are_offered(web):
    for method in ("session.import", "log.read", "config.get", "nonsense"):
        assert call(web, method)["error"]["data"]["kind"] == "unknown_method"


def test_only_the_switches_of_the_page_are_read_and_written(web, shared):
    keys = {each["key"] for each in call(web, "viewer.switches")["result"]["settings"]}
    assert keys == set(get_args(Switch))
    refused = call(web, "viewer.switch", key="retention.enabled", on=False)
    assert refused["error"]["data"]["kind"] == "invalid_params"
    assert not (shared.home / "config.toml").exists()


def test_classified_text_is_shown(web, shared):
    shared("memory.add", content="The vault is behind the fern", classification="local-only")
    assert shared("recall", query="vault fern")["hits"] == []
    assert "fern" in call(web, "recall", query="vault fern")["result"]["hits"][0]["text"]


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b'{"query": 1}', b'{"query": "\xff"}'])
def test_a_bad_request_is_refused_with_its_cause(web, body):
    reply = web.post("call/recall", content=body, headers={"Content-Type": "application/json"})
    assert reply.json()["error"]["data"]["kind"] == "invalid_params"


@pytest.mark.parametrize(
    ("method", "path", "length", "status"),
    [
        ("GET", "../server.py", 0, 404),
        ("POST", "call/recall", BODY_BYTES_MAX + 1, 413),
        ("POST", "call/recall", -1, 411),
    ],
)
def test_a_stray_path_or_length_is_refused_at_once(web, method, path, length, status):
    url = urlsplit(str(web.base_url))
    connection = http.client.HTTPConnection(url.netloc, timeout=60)
    headers = {"Content-Type": "application/json", "Content-Length": str(length)}
    connection.request(method, url.path + path, headers=headers)
    assert connection.getresponse().status == status
    connection.close()


def test_the_stream_names_what_changed_across_a_restart_and_holds_no_text(web, shared):
    shared.kill()
    seq = shared.start()("status")["seq"]
    # Most likely before the viewer has subscribed again.
    shared("memory.add", content="A streamed note")
    with web.stream("GET", "changes") as stream:
        sent = (json.loads(line.removeprefix("data:")) for line in stream.iter_lines() if line)
        later = (each for batch in sent for each in batch if each["seq"] > seq)
        change = next(each for each in later if "memory.added" in each["events"])
    assert "streamed" not in str(change)


def test_a_port_in_use_is_named(web, shared):
    done = shared.recall("ui", "--no-open", "--port", web.base_url.port, check=False)
    assert done.returncode == 5 and f"port {web.base_url.port}" in done.stderr
