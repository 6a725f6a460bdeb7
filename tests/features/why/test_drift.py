"""What is recalled about a file says what has become of it."""

import pytest

from tests.support.daemon import eventually
from tests.support.repositories import Shop


def module(word, count=8):
    return "".join(f"{word}_{number} = load('{word}', {number})\n" for number in range(count))


@pytest.fixture
def shop(shared, tmp_path):
    return Shop(shared, tmp_path / "shop")


def work(shop, committed=True):
    shop.ask("Retry failed uploads with a growing pause").append("lib/upload.py", module("retry"))
    if committed:
        shop.commit("Retry uploads")
    shop.answer("Uploads now wait twice as long after each failure.").end("retry")
    shop.wait(days=1)


def labels(shop):
    (hit,) = (each for each in shop("why", path="lib/upload.py")["hits"])
    return hit.get("labels", [])


@pytest.mark.parametrize("committed", [True, False])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (module("retry") + module("more", 40), []),
        (module("retry").replace("'", '"').replace(" = ", "="), []),
        (module("retry", 2) + module("stream"), ["upload.py since largely rewritten"]),
        (None, ["upload.py since deleted"]),
    ],
    ids=["grown", "formatted", "rewritten", "deleted"],
)
def test_a_later_change_is_judged_before_and_after_its_commit(shop, committed, text, expected):
    work(shop, committed)
    shop.put("lib/upload.py", text) if text else (shop.root / "lib/upload.py").unlink()
    assert labels(shop) == expected
    shop.by_hand("Change it", notes="")
    assert labels(shop) == expected


def test_a_rename_names_the_new_place(shop):
    work(shop)
    shop.git("mv", "lib/upload.py", "lib/sending.py")
    shop.by_hand("Rename it")
    assert labels(shop) == ["upload.py since renamed to lib/sending.py"]


def test_an_episodes_own_rewrite_does_not_outdate_it(shop):
    shop.by_hand("Upload", **{"lib/upload.py": module("plain")})
    shop.put("lib/upload.py", "")
    work(shop, committed=False)
    assert labels(shop) == []
    shop.by_hand("Retry uploads")
    assert labels(shop) == []


def test_a_file_of_another_branch_is_not_called_deleted(shop, tmp_path):
    shop.git("worktree", "add", "-q", tmp_path / "second")
    work(shop)
    (hit,) = shop("why", path="lib/upload.py", cwd=str(tmp_path / "second"))["hits"]
    assert "labels" not in hit


def test_search_and_the_tools_say_so_of_history_and_of_memories(shop):
    work(shop)
    fact = "The pause between failed uploads is set in lib/upload.py."
    shop("memory.add", content=fact, at=shop.now.isoformat())
    shop("memory.add", content="Failed uploads are logged in examples/never.py by os.path.")
    question = "what happens after failed uploads?"
    assert "since" not in shop("recall", query=question)["text"]
    (shop.root / "lib/upload.py").unlink()
    shop.by_hand("Drop uploads")
    hits = shop("recall", query=question)["hits"]
    for hit in hits:
        assert ("upload.py since deleted" in hit.get("labels", [])) == ("never" not in hit["text"])
    assert {hit["kind"] for hit in hits} == {"fact", "entry"}
    text = shop("tool.call", name="recall_search", arguments={"query": question})["text"]
    assert f"upload.py since deleted]\n> {fact}" in text
    prompt = "where is the pause between failed uploads set?"
    eventually(lambda: "upload.py since deleted" in shop("recall", query=prompt, auto=True)["text"])
