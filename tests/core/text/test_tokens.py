from pathlib import Path

import pytest
import tiktoken

from recalld.core.text import tokens
from tests.support.loopback import serving

SAMPLES = [
    "The quick brown fox jumps over the lazy dog.",
    Path(tokens.__file__).read_text(),
    "部署前先运行再清空缓存 🎉🎉",
    "<|endoftext|>",
]


def loaded(cache, **settings):
    counter = tokens.TokenCounter(cache)
    counter.load(tokens.TokenSettings(**settings))
    return counter


def test_counts_are_cl100k_and_the_estimate_is_higher(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    counter = loaded(tmp_path, download=False)
    assert (counter.state, counter.count(SAMPLES[0])) == ("exact", 10)
    assert all(1 < counter.count(text) <= tokens.estimate(text) for text in SAMPLES)
    assert counter.count(" " * 1_000_000 + "x") > 1000


@pytest.mark.parametrize("genuine", [True, False])
def test_the_vocabulary_is_downloaded_once_and_checked(tmp_path, monkeypatch, genuine):
    import tiktoken_ext

    (file,) = (f for folder in tiktoken_ext.__path__ for f in Path(folder).rglob("*.tiktoken"))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    monkeypatch.setattr(tiktoken, "list_encoding_names", list)
    with serving(lambda _: (200, file.read_bytes() if genuine else b"<html>")) as server:
        counter = loaded(tmp_path, vocabulary_url=server.url)
        again = loaded(tmp_path, vocabulary_url=server.url, download=genuine)
    assert len(server.requests) == 1
    expected = ("exact", 10) if genuine else ("estimated", tokens.estimate(SAMPLES[0]))
    assert (counter.state, counter.count(SAMPLES[0])) == expected
    assert again.state == counter.state
