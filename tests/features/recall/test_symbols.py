from tests.support.samples import record, repository, texts


def test_a_query_without_a_word_finds_the_texts_that_have_it(daemon):
    here, there = (str(repository(daemon.root / name)) for name in ("here", "there"))
    notes = {"?.": "chain with ?. here", '"*"': 'allow "*" in tests', "🚀": "releases get a 🚀"}
    for note in (*notes.values(), "nothing special"):
        daemon("memory.add", content=note, cwd=here)
    record(daemon, "s", "the parser rejects a <=> b in old files", cwd=there)
    for query, note in notes.items():
        assert texts(daemon("recall", query=query, cwd=here)) == [note]
    assert texts(daemon("recall", query=" <=> ")) == ["the parser rejects a <=> b in old files"]
    assert texts(daemon("recall", query="<=>", cwd=here)) == []
    assert texts(daemon("recall", query="?.", cwd=here, auto=True)) == []
