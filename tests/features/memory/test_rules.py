import random

from tests.support.project import Project


def rule(letter, chars=1000):
    return letter * chars


def test_a_higher_priority_displaces_the_lowest_then_oldest_in_one_commit(shared, project):
    priorities = {"a": 50, "b": 10, "c": 50, "d": 90, "e": 50}
    ids = {n: project.add(rule(n), kind="rule", priority=p) for n, p in priorities.items()}
    seq = shared("status")["seq"]

    added = shared("memory.add", content=rule("f", 1500), kind="rule", priority=51, cwd=project.cwd)
    assert added["displaced"] == [ids["b"], ids["a"]]
    assert shared("status")["seq"] == seq + 1
    assert [text[0] for text in project.rules()] == ["d", "f", "c", "e"]
    assert project.search(tags=["hot-archive"], kinds=["fact"]) == [rule("a"), rule("b")]


def test_without_room_nothing_changes_and_the_shortfall_is_named(shared, project):
    project.add(rule("a", 4900), kind="rule")
    low = project.add(rule("b", 100), kind="rule", priority=49)
    refused = shared.refusal("memory.add", content=rule("c", 130), kind="rule", cwd=project.cwd)
    assert (refused.kind, refused.data["shortfall"]) == ("rules_full", 30)
    assert shared.refusal("memory.edit", id=low, content=rule("b", 101)).kind == "rules_full"
    fact = project.add("c")
    assert shared.refusal("memory.edit", id=fact, kind="rule", priority=0).kind == "rules_full"
    assert project.rules() == [rule("a", 4900), rule("b", 100)]

    shared("memory.delete", id=low)
    assert project.search(tags=["hot-archive"]) == []


def test_a_displaced_rule_that_returns_is_no_longer_archived(shared, project):
    weak = project.add(rule("a", 3000), kind="rule", priority=10, tags=["style"])
    strong = project.add(rule("b", 3000), kind="rule")
    shared("memory.delete", id=strong)
    assert shared("memory.edit", id=weak, kind="rule")["tags"] == ["style"]


def test_no_prompt_ever_gets_more_than_the_limit_and_no_text_is_lost(daemon, tmp_path):
    chance = random.Random(3)
    projects = [Project(daemon, tmp_path / name) for name in ("lark", "wren")]
    accepted, wire = set(), daemon.connect()
    for number in range(40):
        content = f"{number} {'x' * chance.randrange(200, 2000)}"
        scope = chance.choice(["global", "project"])
        params = {"kind": "rule", "priority": chance.randrange(100), "scope": scope}
        wire.send("memory.add", content=content, cwd=chance.choice(projects).cwd, **params)
        if "result" in (reply := wire.receive()):
            accepted.add(content)
        else:
            assert reply["error"]["data"]["kind"] == "rules_full"
        assert all(len("".join(each.rules())) <= 5000 for each in projects)
    stored = daemon("memory.search", limit=100)["hits"]
    assert {each["content"] for each in stored} == accepted
    assert {each["kind"] for each in stored} == {"rule", "fact"}


def test_rules_stay_in_their_project_and_one_command_says_why(daemon, tmp_path):
    lark, wren = (Project(daemon, tmp_path / name) for name in ("lark", "wren"))
    lark.add("indent with tabs", kind="rule")
    id = daemon("memory.add", content="answer briefly", kind="rule")["id"]

    assert lark.rules() == ["indent with tabs", "answer briefly"]
    assert wren.rules() == ["answer briefly"]
    assert "tabs" not in (daemon.home / "MEMORY.md").read_text()
    _, row, _ = daemon.recall("rules", "--session", wren.open("s")).stdout.splitlines()
    assert row.split() == [id, "rule", "global", "50", "answer", "briefly"]
