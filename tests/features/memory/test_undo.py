from recalld_protocol import limits


def rule(daemon, letter, share, priority):
    content = letter * int(limits.RULES_CHARS_MAX * share)
    return daemon("memory.add", content=content, kind="rule", priority=priority)["id"]


def in_force(daemon):
    return {each["id"] for each in daemon("memory.standing")["rules"]}


def test_undo_never_lowers_a_classification(project):
    daemon, id = project.daemon, project.add("the vault is on birch")
    daemon("memory.edit", id=id, content="the vault is on elm", classification="local-only")
    back = daemon("memory.undo", id=id, revision=1)
    assert (back["content"], back["classification"]) == ("the vault is on birch", "local-only")
    assert "keeps its stricter classification" in back["notices"][0]


def test_undo_brings_back_the_rules_that_a_change_displaced(daemon):
    weak, strong = rule(daemon, "a", 0.5, 10), rule(daemon, "b", 0.1, 90)
    edited = daemon("memory.edit", id=strong, content="b" * limits.RULES_CHARS_MAX)
    assert (in_force(daemon), weak in edited["notices"][0]) == ({strong}, True)
    assert f"In force again: {weak}." in daemon.recall("memory", "undo", strong).stderr
    assert in_force(daemon) == {weak, strong}
    assert daemon("memory.get", id=weak)["tags"] == []

    daemon("memory.undo", id=rule(daemon, "c", 0.8, 50))
    assert in_force(daemon) == {weak, strong}


def test_a_displaced_rule_that_no_longer_fits_is_named(daemon):
    weak, strong = rule(daemon, "a", 0.6, 10), rule(daemon, "b", 0.5, 90)
    later = rule(daemon, "c", 0.5, 5)
    (notice,) = daemon("memory.undo", id=strong)["notices"]
    assert notice == f"Displaced by the undone change, and not brought back: {weak}."
    assert in_force(daemon) == {later}


def test_restoring_a_superseded_memory_retires_its_replacement(project):
    daemon, first = project.daemon, project.add("port 1")
    last = project.add("port 3", supersedes=project.add("port 2", supersedes=first))
    assert last in daemon("memory.undo", id=first)["notices"][0]
    assert project.search() == ["port 1"]
    daemon("memory.undo", id=first)
    assert project.search() == ["port 3"]


def test_a_memory_that_stood_on_its_own_stays_and_is_named(project):
    daemon, old, new = project.daemon, project.add("port 1"), project.add("port 2")
    daemon("memory.supersede", id=old, by=new)
    (notice,) = daemon("memory.undo", id=old)["notices"]
    assert notice == f"The memory that superseded it is still active: {new}."


def test_undo_does_not_uncover_a_marked_part(project):
    def marked(text):
        return f"[recalld:local-only]{text}[/recalld:local-only]"

    daemon, id = project.daemon, project.add(f"{marked('birch')} and elm")
    daemon("memory.edit", id=id, content=f"{marked('birch')} and {marked('elm')}")
    assert daemon("memory.undo", id=id)["classification"] == "local-only"


def test_undoing_a_replacement_names_what_stays_superseded(project):
    old = project.add("port 1")
    (notice,) = project.daemon("memory.undo", id=project.add("port 2", supersedes=old))["notices"]
    assert notice.endswith(f"stays superseded until that is undone too: {old}.")
