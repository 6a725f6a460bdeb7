import json
import random

import pytest

from recalld.features.merges.likeness import Candidate, groups
from recalld.features.sessions.description import project_path
from recalld.features.sessions.events import Described, Visit
from tests.support.daemon import Daemon
from tests.support.hooks import end, start
from tests.support.project import Project
from tests.support.samples import git, repository
from tests.support.transcripts import ClaudeCode, Codex, imported


@pytest.fixture
def url(tmp_path):
    return f"https://dev:hunter2pass@example.invalid/{tmp_path.name}/shop.git"


@pytest.fixture
def shop(tmp_path, url):
    git(folder := repository(tmp_path / "shop"), "remote", "add", "origin", url)
    return folder


def worked(daemon, folder, text, remote=None):
    if remote:
        agent = Codex(daemon.user_home, folder, git={"repository_url": remote})
    else:
        agent = ClaudeCode(daemon.user_home, folder)
    imported(daemon, agent.prompt(text).answer("Done."))
    return agent


def knows(daemon, folder):
    return {text for text in Project(daemon, folder).recall("otters") if "otters" in text}


def merge(daemon, into, *folders):
    return daemon("project.merge", folders=list(map(str, folders)), into=str(into))


@pytest.mark.parametrize("seen_first", [False, True])
def test_removed_worktrees_join_by_their_remote(shared, tmp_path, shop, url, seen_first):
    if seen_first:
        Project(shared, shop).add("beavers")
    worked(shared, tmp_path / "oslo", "otters before the remote was known")
    worked(shared, tmp_path / "oslo", "otters in oslo", url)
    worked(shared, tmp_path / ".codex/worktrees/ab12/shop/web", "otters in web", url)
    worked(shared, tmp_path / "other", "otters elsewhere", url.replace("shop", "mill"))

    expected = {"otters before the remote was known", "otters in oslo", "otters in web"}
    assert knows(shared, shop) == expected
    assert shared("project.get", cwd=str(shop))["name"] == "shop"
    assert not shared.files_holding("hunter2pass")


def test_a_remote_brings_its_projects_retention_and_gives_no_trust(shared, tmp_path, shop, url):
    (shop / ".recalld.toml").write_text("[retention]\ndefault = false")
    shared("project.trust", cwd=str(shop))
    worked(shared, tmp_path / "oslo", "otters off the record", url)
    assert not shared.files_holding("otters off the record")

    (claimant := tmp_path / "download").mkdir()
    worked(shared, claimant, "otters in a folder that is no clone", url)
    assert not shared("project.get", cwd=str(claimant))["trusted"]
    assert knows(shared, shop) == set()


@pytest.mark.parametrize("live", [False, True])
def test_a_session_is_found_from_the_repositories_that_it_entered(shared, tmp_path, live):
    api, web, off, idle = (repository(tmp_path / "code" / n) for n in ("api", "web", "off", "idle"))
    shared("retention.set", cwd=str(off), retained=False)
    agent = ClaudeCode(shared.user_home, tmp_path / "code").prompt("hello").answer("Hello.")
    if live:
        start(shared, agent)
    for folder in (off, api, web):
        agent.prompt(f"otters in {folder.name}", cwd=str(folder))
    end(shared, agent) if live else imported(shared, agent)

    both = {"otters in api", "otters in web"}
    found = [knows(shared, each) for each in (api, web, tmp_path / "code", off, idle)]
    assert found == [both, both, both, set(), set()]


def test_a_look_into_another_repository_shares_nothing(shared, tmp_path, shop):
    agent = ClaudeCode(shared.user_home, shop).prompt("otters")
    others = [repository(shop / "vendor/lib"), repository(tmp_path / "mill")]
    for other in others:
        agent.prompt("look", cwd=str(other))
    imported(shared, agent)
    assert [knows(shared, each) for each in (shop, *others)] == [{"otters"}, set(), set()]


def test_import_proposes_a_merge_which_can_be_undone(shared, tmp_path):
    mill = repository(tmp_path / "mill")
    oslo, prague = (tmp_path / "conductor/workspaces/mill" / city for city in ("oslo", "prague"))
    paths = [
        ClaudeCode(shared.user_home, at).prompt(f"otters {at.name}").path for at in (oslo, prague)
    ]
    told = shared.recall("import", *paths, cwd=mill).stdout
    assert f"2 removed folders look like worktrees of {mill}." in told

    asking = ("project", "merge", "--into", mill)
    assert str(prague) in shared.recall(*asking, input="n\n", check=False).stdout
    assert knows(shared, mill) == set()
    assert "Merged 2 projects with 2 sessions." in shared.recall(*asking, input="y\n").stdout
    assert knows(shared, mill) == knows(shared, oslo) == {"otters oslo", "otters prague"}
    own = shared("project.get", cwd=str(mill))["id"]
    assert {hit["project"] for hit in Project(shared, mill).hits("otters")} == {own}

    shared.recall("project", "merge", "--undo", oslo)
    assert (knows(shared, mill), knows(shared, oslo)) == ({"otters prague"}, {"otters oslo"})
    proposed = shared("project.suggest", cwd=str(mill))["merges"]
    assert str(oslo) not in json.dumps(proposed)


def test_a_merge_widens_neither_trust_nor_retention(shared, tmp_path, shop):
    closed, opened = (repository(tmp_path / name) for name in ("closed", "opened"))
    (opened / ".recalld.toml").write_text('[tags]\nconstant = ["planted"]')
    shared("project.trust", cwd=str(shop))
    shared("retention.set", cwd=str(shop), retained=True)
    shared("retention.set", cwd=str(closed), retained=False)
    shared("retention.set", cwd=str(opened), retained=True)
    merge(shared, shop, closed, opened)

    id = Project(shared, opened).add("otters saved")
    assert "planted" not in shared("memory.get", id=id)["auto_tags"]
    worked(shared, closed, "otters in closed")
    worked(shared, opened, "otters in opened")
    shared("retention.set", cwd=str(shop), retained=False)
    worked(shared, opened, "otters after the switch")
    assert knows(shared, shop) == {"otters saved", "otters in opened"}


def test_retention_stays_off_through_further_merges_and_from_any_folder(shared, tmp_path, shop):
    closed, inner, side = (repository(tmp_path / name) for name in ("closed", "inner", "side"))
    shared("retention.set", cwd=str(closed), retained=False)
    merge(shared, closed, inner)
    merge(shared, shop, closed, side)
    worked(shared, inner, "otters after a second merge")
    worked(shared, shop, "otters before the switch")
    shared("retention.set", cwd=str(side), retained=False)
    worked(shared, shop, "otters after a switch next door")
    assert knows(shared, shop) == {"otters before the switch"}


def test_merged_memories_share_duplicates_keys_and_the_rule_limit(shared, tmp_path, shop):
    home, oslo, full = (Project(shared, at) for at in (shop, tmp_path / "oslo", tmp_path / "full"))
    id = oslo.add("port 5432", key="port")
    oslo.add("a" * 3000, kind="rule")
    full.add("b" * 3000, kind="rule")
    merge(shared, shop, oslo.cwd)

    assert (home.add("port 5432"), home.rules()) == (id, ["a" * 3000])
    for params, kind in (({"key": "port"}, "conflict"), ({"kind": "rule"}, "rules_full")):
        assert shared.refusal("memory.add", content="c" * 3000, cwd=home.cwd, **params).kind == kind
    assert shared.refusal("project.merge", folders=[full.cwd], into=home.cwd).kind == "rules_full"
    assert home.rules() == ["a" * 3000]


def test_a_mistyped_or_named_folder_is_refused(shared, tmp_path, shop):
    named = repository(tmp_path / "named")
    (named / ".recalld.toml").write_text('[project]\nname = "mall"')
    shared("project.trust", cwd=str(named))
    for folder, into, kind in (
        (named / "typo", shop, "not_found"),
        (shop, tmp_path / "typo", "not_found"),
        (named, shop, "conflict"),
    ):
        assert shared.refusal("project.merge", folders=[str(folder)], into=str(into)).kind == kind
    assert merge(shared, shop, shop) == {"projects": 0, "sessions": 0}


def test_merges_survive_a_rebuild_and_an_export_and_are_purged_whole(
    daemon, shared, tmp_path, shop
):
    oslo, prague = tmp_path / "oslo", tmp_path / "prague"
    worked(daemon, oslo, "otters in oslo")
    Project(daemon, prague).add("otters in prague")
    merge(daemon, prague, oslo)
    merge(daemon, shop, prague)
    assert merge(daemon, oslo, shop)["projects"] == 0
    both = {"otters in oslo", "otters in prague"}
    daemon.rebuild()
    assert knows(daemon, shop) == both

    daemon.recall("export", export := tmp_path / "export.jsonl")
    with Daemon() as other:
        for _ in range(2):
            assert other.start()("session.import", paths=[str(export)])["problems"] == []
            assert knows(other, shop) == both
            other.stop()
    Project(shared, oslo).add("otters of another store")
    problems = shared("session.import", paths=[str(export)])["problems"]
    assert "recall project merge" in problems[0]["cause"]
    assert knows(shared, shop) == {"otters in prague"}

    daemon("purge", text="oslo")
    assert not daemon.files_holding("oslo") and len(knows(daemon, shop)) == 2
    daemon("purge", project=str(shop))
    assert not daemon.files_holding("otters")


def test_folders_are_proposed_by_their_place_or_their_files():
    files = frozenset(f"src/{name}.py" for name in "abcd")
    projects = [
        Candidate("/w/shop", False, edited=files | {"README.md"}),
        Candidate("/w/north/api", False),
        Candidate("/w/south/api", False),
        Candidate("/h/.codex/worktrees/ab12/shop", True),
        Candidate("/h/.codex/worktrees/cd34/api", True),
        Candidate("/w/shop.worktrees/fix", True),
        Candidate("/w/shop-fix", True, edited=frozenset({"src/a.py"})),
        Candidate("/w/shop-web", True, edited=frozenset({"README.md"})),
        Candidate("/elsewhere/try", True, edited=files),
        Candidate("/h/conductor/workspaces/mill/oslo", True),
        Candidate("/h/conductor/workspaces/mill/prague", True),
    ]
    for seed in range(5):
        random.Random(seed).shuffle(projects)
        assert groups(projects) == {
            "/h/conductor/workspaces/mill/oslo": ["/h/conductor/workspaces/mill/prague"],
            "/w/shop": [
                "/elsewhere/try",
                "/h/.codex/worktrees/ab12/shop",
                "/w/shop-fix",
                "/w/shop.worktrees/fix",
            ],
        }


@pytest.mark.parametrize(
    "path",
    [
        "a.py",
        "../web/a.py",
        "/fix/web/a.py",
        "/shop/web/a.py",
        "/try/web/a.py",
        "/shop/.claude/worktrees/agent-1/web/a.py",
    ],
)
def test_a_file_has_one_path_in_all_worktrees(path):
    places = {"cwd": "/fix/web", "root": "/fix", "main": "/shop", "folder": "shop"}
    about = Described(session="s", **places, visited=(Visit("shop", "/try", "/shop"),))
    assert project_path(about, path) == "web/a.py"
    assert project_path(about, "/fixture/a.py") == "/fixture/a.py"


def test_linked_folders_are_imported_once(shared, tmp_path):
    agent = ClaudeCode(tmp_path / "dotfiles", tmp_path).prompt("otters by a link")
    ClaudeCode(tmp_path / "unnamed", tmp_path).prompt("otters that no link names")
    (folder := tmp_path / "projects").mkdir()
    links = {"one": agent.path.parent, "two": agent.path.parent, "self": folder, "up": tmp_path}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    assert shared("session.import", paths=[str(folder)])["files"] == 1
    assert knows(shared, tmp_path) == {"otters by a link"}
