import shutil

import pytest

from tests.support.project import Project
from tests.support.samples import entry, git, repository


@pytest.fixture
def knows(shared):
    return lambda folder: set(Project(shared, folder).recall("otters"))


def test_worktrees_subfolders_and_links_are_one_project_and_namesakes_two(shared, tmp_path, knows):
    north, south = (repository(tmp_path / side / "api") for side in ("north", "south"))
    (north / "web").mkdir()
    (tmp_path / "link").symlink_to(north / "web")
    worktree = tmp_path / "api-fix"
    git(north, "worktree", "add", "-b", "fix/rounding", worktree)
    Project(shared, north).add("otters are in main")
    Project(shared, worktree).record("s", "otters are half fixed")

    both = {"otters are in main", "otters are half fixed"}
    for folder in (north, north / "web", tmp_path / "link", worktree):
        assert knows(folder) == both
    assert knows(south) == set()
    hits = shared("recall", query="otters", cwd=str(north))["hits"]
    assert "fix/rounding" in {hit.get("branch") for hit in hits}

    git(north, "worktree", "remove", worktree)
    assert knows(worktree) == both
    moved = north.rename(tmp_path / "renamed")
    assert knows(moved) == both
    Project(shared, moved).add("otters moved")
    assert knows(repository(north)) == set()


def test_clones_of_one_remote_are_one_project(shared, tmp_path, knows):
    remotes = {
        "a": "git@example.invalid:shop/api.git",
        "b": "https://dev@example.invalid/shop/api",
        "c": "ssh://git@example.invalid:22/shop/api.git",
        "other": "git@example.invalid:shop/web.git",
    }
    for name, url in remotes.items():
        git(repository(tmp_path / name), "remote", "add", "origin", url)
    Project(shared, tmp_path / "a").add("otters")
    assert [bool(knows(tmp_path / name)) for name in remotes] == [True, True, True, False]


def test_a_plain_folder_survives_a_move_and_becoming_a_repository(shared, tmp_path, knows):
    (folder := tmp_path / "notes").mkdir()
    Project(shared, folder).add("otters")
    moved = folder.rename(tmp_path / "moved")
    assert knows(moved) == {"otters"}
    Project(shared, moved).add("otters")
    git(moved, "init")
    assert knows(moved) == {"otters"}


def test_a_repository_restored_at_its_path_is_the_same_project(shared, tmp_path, knows):
    Project(shared, folder := repository(tmp_path / "api")).add("otters")
    shutil.copytree(folder, tmp_path / "backup")
    shutil.rmtree(folder)
    (tmp_path / "backup").rename(folder)
    assert knows(folder) == {"otters"}


def test_neither_an_empty_git_folder_nor_a_home_in_git_joins_projects(shared, tmp_path, knows):
    (tmp_path / ".git").mkdir()
    git(shared.user_home, "init")
    for parent in (tmp_path, shared.user_home):
        for name in ("lark", "wren"):
            (parent / name).mkdir()
        Project(shared, parent / "lark").add("otters")
        assert (knows(parent / "lark"), knows(parent / "wren")) == ({"otters"}, set())


def test_a_projects_own_file_applies_once_trusted_in_all_its_worktrees(shared, tmp_path, knows):
    api, web = (repository(tmp_path / name) for name in ("api", "web"))
    git(api, "worktree", "add", worktree := tmp_path / "api-fix")
    settings = '[project]\nname = "mall"\n[tags]\nconstant = ["team"]\n[embedding]\nurl = "x"'
    for folder in (api, web):
        (folder / ".recalld.toml").write_text(settings, "utf-8-sig", newline="\r\n")
    Project(shared, api).add("otters from before")
    assert "recall trust" in shared("project.get", cwd=str(api))["warnings"][0]

    shared.recall("trust", cwd=worktree)
    id = Project(shared, worktree).add("otters in the mall")
    assert {"team", "project:mall"} <= set(shared("memory.get", id=id)["auto_tags"])
    assert shared("project.get", cwd=str(api))["warnings"] == [
        "embedding.url cannot be set by a project."
    ]
    assert (knows(api), knows(web)) == ({"otters from before", "otters in the mall"}, set())
    shared("project.trust", cwd=str(web))
    assert knows(web) == {"otters in the mall"}
    shared("project.trust", cwd=str(web), trusted=False)
    assert knows(web) == set()


def test_a_name_is_the_same_however_it_was_typed(shared, project, tmp_path):
    shared("project.trust", cwd=project.cwd)
    for name in ("café shop", " cafe\u0301\u00a0shop"):
        (tmp_path / ".recalld.toml").write_text(f'[project]\nname = "{name}"', "utf-8")
        assert shared("project.get", cwd=project.cwd)["id"] == "name:café shop"


def test_naming_a_project_keeps_its_keys_duplicates_and_rule_limit(shared, project, tmp_path):
    id = project.add("port 5432", key="port")
    project.add("a" * 3000, kind="rule")
    (tmp_path / ".recalld.toml").write_text('[project]\nname = "renamed"')
    shared("project.trust", cwd=project.cwd)

    assert project.add("port 5432") == id
    for params, kind in (({"key": "port"}, "conflict"), ({"kind": "rule"}, "rules_full")):
        refused = shared.refusal("memory.add", content="b" * 3000, cwd=project.cwd, **params)
        assert refused.kind == kind


@pytest.mark.parametrize(
    "damage", [None, "", "[project", "[project]\nname = 7", '[project]\nnmae = "x"', 'name = "x"']
)
def test_a_lost_or_invalid_name_fails_closed_until_the_session_is_detached(
    shared, tmp_path, damage
):
    file = repository(folder := tmp_path / "repository") / ".recalld.toml"
    file.write_text(f'[project]\nname = "{tmp_path.name}"')
    shared("project.trust", cwd=str(folder))
    session = Project(shared, folder).open("s")
    file.unlink() if damage is None else file.write_text(damage)

    shared("session.append", session=session, entries=[entry("otters are kept")])
    for method, params in {"recall": {"query": "otters"}, "memory.add": {"content": "x"}}.items():
        refused = shared.refusal(method, session=session, **params)
        assert (refused.kind, "detach" in refused.data["hint"]) == ("project_unresolved", True)
    assert shared("session.flush", session=session)["blocked"]

    assert shared("session.update", session=session, detach=True)["project"].startswith("repos")
    assert shared("session.flush", session=session)["entries"] == 1
    assert shared("recall", query="otters", session=session)["hits"]
