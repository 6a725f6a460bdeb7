import signal

import pytest

from tests.support.daemon import eventually
from tests.support.samples import entry, texts


def settings(configuration):
    return {each["key"]: (each["value"], each["origin"]) for each in configuration["settings"]}


def test_variables_override_the_file_and_secrets_are_masked(stopped):
    stopped.configure(
        '[flush]\nidle_seconds = 5\npending_on = []\n[embedding]\napi_key = "hush-hush"'
    )
    stopped.environment |= {"RECALLD_FLUSH_PENDING_ON": "stop, quit", "RECALLD_AUTO_RECALL": "off"}
    shown = stopped.start().json("config")
    assert shown["warnings"] == []
    assert (
        settings(shown).items()
        >= {
            "flush.idle_seconds": (5, "file"),
            "flush.pending_on": (["stop", "quit"], "environment"),
            "auto_recall.enabled": (False, "environment"),
            "embedding.api_key": ("********", "file"),
            "log.level": ("info", "default"),
        }.items()
    )
    assert "hush" not in stopped.recall("config").stdout


def test_a_wrong_key_or_value_is_named_and_the_rest_applies(stopped):
    stopped.configure(
        '[flush]\nidle_second = 5\nsession_on = ["sometimes"]\npending_on = []\n[colour]\nx = 1'
    )
    stopped.environment |= {"RECALLD_FLUSH_IDLE_SECONDS": "soon", "RECALLD_NOTHING": "1"}
    shown = stopped.start()("config.get")
    names = [
        "flush.idle_second ",
        "flush.session_on",
        "colour.x",
        "RECALLD_FLUSH_IDLE_SECONDS",
        "RECALLD_NOTHING",
    ]
    assert [
        warning.startswith(name) for name, warning in zip(names, shown["warnings"], strict=True)
    ] == [True] * 5
    assert "did you mean flush.idle_seconds" in stopped.stderr
    assert settings(shown)["flush.idle_seconds"] == (60, "default")
    assert settings(shown)["flush.pending_on"] == ([], "file")


def test_the_file_as_editors_save_it(daemon):
    text = "# mine\n[flush]\nidle_seconds = 7"
    for saved in (text.encode("utf-8-sig"), text.replace("\n", "\r\n").encode()):
        (daemon.home / "config.toml").write_bytes(saved)
        assert settings(daemon("config.reload"))["flush.idle_seconds"] == (7, "file")
    (daemon.home / "config.toml").write_bytes(text.encode("utf-16"))
    assert "UTF-8" in daemon("config.reload")["warnings"][0]
    assert "line 2" in daemon.configure("[flush]\nidle_seconds = = 7")["warnings"][0]
    assert daemon("memory.add", content="no privacy setting is in doubt")["created"]


def test_sighup_reloads(daemon):
    (daemon.home / "config.toml").write_text('[tags]\nconstant = ["team:core"]')
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: settings(daemon("config.get"))["tags.constant"][0] == ["team:core"])


@pytest.mark.parametrize(
    "mistake",
    [
        '[privacy]\nredact_patterns = ["("]',
        '[privacy]\nredact_patterns = "ACME-\\\\d+"',
        "[privacy]\nredact_pattern = []",
        "[privcy]\nredact_patterns = []",
        "[privacy]\nredact_patterns = [",
    ],
)
def test_a_mistake_in_the_privacy_settings_stops_text_being_stored(daemon, mistake):
    daemon.configure(mistake)
    assert daemon.refusal("memory.add", content="ACME-1234").kind == "privacy"
    assert (
        daemon.refusal("session.append", session="s", entries=[entry("ACME-1234")]).kind
        == "privacy"
    )
    assert daemon("lease.acquire", name="work goes on", ttl_ms=1000)

    daemon.configure("[privacy]\nredact_patterns = ['ACME-\\d+']")
    daemon("memory.add", content="ticket ACME-1234")
    assert texts(daemon("memory.search", query="ticket")) == ["ticket [redacted]"]
