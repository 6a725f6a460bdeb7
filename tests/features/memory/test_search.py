import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.samples import texts

MODES = ["any", "all", "phrase", "literal"]
PUNCTUATED = ["tide-gauge", "src/pump.rs:88", "ns::Valve", "--dry-run", "C++", "C#", "can't"]
DECOYS = ["the gauge of the tide", "pump 88 src rs", "Valve ns", "run it dry", "plain C", "we can"]


def test_the_modes(project):
    for text in ("red kites soar", "kites are red", "a red door", "unrelated"):
        project.add(text)
    assert sorted(project.search("red kite")) == ["a red door", "kites are red", "red kites soar"]
    assert sorted(project.search("red kite", mode="all")) == ["kites are red", "red kites soar"]
    assert project.search("red kite", mode="phrase") == ["red kites soar"]
    assert project.search("ED KI", mode="literal") == ["red kites soar"]
    assert project.search("nrelat") == ["unrelated"]
    assert project.search("are") == ["kites are red"]
    newest = ["unrelated", "a red door"]
    assert project.search(limit=2) == project.search("kite", mode="browse", limit=2) == newest


def test_punctuation_ranks_its_own_note_first(project):
    for text in (*(f"a note on {each} today" for each in PUNCTUATED), *DECOYS):
        project.add(text)
    for query in PUNCTUATED:
        assert project.recall(query)[0] == f"a note on {query} today"
        for mode in MODES:
            assert project.search(query, mode=mode)[0] == f"a note on {query} today", mode


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    st.lists(
        st.sampled_from([*'"*()^:-+{}\\\0 ', "AND", "NOT", "NEAR(", "text:", "x", "缓", "\u0301"])
        | st.characters(codec="utf-8"),
        max_size=5,
    ).map("".join)
)
def test_nothing_is_query_syntax(shared, project, query):
    project.add(f"before {query} after")
    for mode in MODES:
        project.search(query, mode=mode)
        shared("session.search", query=query, mode=mode)
    project.recall(query)
    project.recall(query, auto=True)
    if query == query.strip():
        assert any(query in text for text in project.search(query, mode="literal", limit=100))


@pytest.mark.parametrize(
    "note, queries",
    [
        ("call parseHTTPResponse", ["parse", "http response", "parsehttpresponse", "parse_http"]),
        ("set max_retry_count", ["retry", "maxRetryCount", "MAX_RETRY_COUNT"]),
        ("see src/billing/tariff.py", ["tariff", "billing/tariff.py", "billing\\tariff.py"]),
        ("Zoë's crème brûlée in Łódź", ["zoe", "CREME", "bru\u0302le\u0301e", "lodz"]),
        ("die Straße, ｆｕｌｌ width", ["STRASSE", "full"]),
        ("Сервер перезапущен", ["сервер"]),
        ("ภาษาไทยที่ง่าย", ["ภาษาไทยที่ง่าย", "ง่าย", "ที่"]),
        ("قال مَرْحَبًا ثم שָׁלוֹם", ["مَرْحَبًا", "שָׁלוֹם"]),
        ("部署前先运行lintall再清空缓存", ["缓存", "lintall", "部署", "清空缓存", "存"]),
        ("請求書の丸め処理を修正した", ["丸め", "請求書"]),
        ("배포는 금요일에 금지", ["배포", "금요일"]),
        ("12→buildPlan ✓ 🦀crates—C++", ["plan", "crates", "C++"]),
        ("✓ Acme™ ＋ e\u0301cole", ["acmetm", "ecole"]),
    ],
    ids="camel snake path accents folding cyrillic th ar zh ja ko symbols signs".split(),
)
def test_words_are_found_by_their_parts_in_any_script(project, note, queries):
    project.add(note)
    project.add("something else")
    for query in queries:
        assert project.search(query, mode="all") == [note], query
        assert project.recall(query) == [note], query


def test_long_text_is_searched_in_parts_and_stays_one_memory(project):
    long = f"otter {'sand and silt. ' * 5000} heron at last"
    project.add(long)
    assert project.search("otter heron", mode="all") == [long]
    (shown,) = project.recall("heron")
    assert shown.startswith("…") and shown.endswith("heron at last") and len(shown) < 1000


def test_tags_filter_exactly_and_before_paging(shared, project):
    for number in range(12):
        project.add(f"pump note {number}", tags=["Ops"] if number % 3 == 0 else ["ops", "Ops2"])
    pages, offset = [], 0
    while offset is not None:
        page = shared(
            "memory.search", query="pump", tags=["Ops"], cwd=project.cwd, limit=3, offset=offset
        )
        pages.append(texts(page))
        offset = page["next_offset"]
    assert pages == [["pump note 9", "pump note 6", "pump note 3"], ["pump note 0"]]


def test_synonyms_work_both_ways_and_a_faulty_file_is_named(shared, project):
    file = shared.home / "synonyms.json"
    notes = ["k8s runs the shop", "kubernetes is slow", "open a pull request", "the PR is stale"]
    for note in notes:
        project.add(note)
    content = json.dumps({"Kubernetes": ["k8s"], "pr": ["pull request"]}, indent=1)
    file.write_bytes(content.replace("\n", "\r\n").encode("utf-8-sig"))

    for queries, found in ((("k8s", "kubernetes"), notes[:2]), (("PR", "pull request"), notes[2:])):
        for query in queries:
            assert set(project.search(query)) == set(found)
            assert set(project.search(query, mode="all")) == set(found), query
            assert set(project.recall(query)) == set(found)
    assert project.search("k8s", mode="phrase") == notes[:1]

    for fault, cause in ((b'{"a": [1]}', "str"), (content.encode("utf-16"), "UTF-8")):
        file.write_bytes(fault)
        assert project.search("k8s") == notes[:1]
        (warning,) = shared("status")["warnings"]
        assert "synonyms.json" in warning and cause in warning
    file.unlink()
    assert shared("status")["warnings"] == []
