"""Importing notes, and following those of the harnesses."""

import json
import re

import pytest

from tests.support.daemon import eventually
from tests.support.project import Project
from tests.support.samples import repository

CACHE = "The staging cache listens on port 7421."
SCANNER = "The pallet scanner needs firmware 4.2."
VAULT = "The vault phrase is heron."


@pytest.fixture
def shop(shared, tmp_path):
    return Project(shared, repository(tmp_path / "my.shop 2"))


def put(path, *notes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"- {each}\n" for each in notes))
    return path


def take(shop, path, *notes):
    return shop.daemon("session.import", paths=[str(put(path, *notes) if notes else path)])


def facts(shop):
    found = shop.daemon("memory.search", query="", cwd=shop.cwd, limit=100)["hits"]
    return {each["content"]: each for each in found if each["scope"] == "project"}


def claude_notes(daemon, cwd):
    return daemon.user_home / ".claude/projects" / re.sub(r"\W|_", "-", str(cwd)) / "memory"


@pytest.fixture
def file(shop, tmp_path):
    return tmp_path / "my.shop 2/NOTES.md"


def test_a_named_file_becomes_facts_and_a_second_import_follows_its_changes(shop, file):
    printed = shop.daemon.recall("import", put(file, CACHE, SCANNER)).stdout
    assert printed.startswith("Imported 2 memories")
    first = facts(shop)[CACHE]
    assert (first["kind"], first["source"], first["tags"]) == ("fact", str(file), ["notes"])
    assert shop.recall("which port is the staging cache on")[0] == CACHE

    seq = shop.daemon("status")["seq"]
    file.write_text(f"* {SCANNER}\r\n\r\n* {CACHE}", encoding="utf-8-sig")
    assert (take(shop, file)["memories"], shop.daemon("status")["seq"]) == (0, seq)
    assert take(shop, file, VAULT, CACHE)["memories"] == 1
    assert set(facts(shop)) == {VAULT, CACHE} and facts(shop)[CACHE] == first
    take(shop, file, SCANNER)
    assert set(facts(shop)) == {SCANNER}


def test_markdown_in_a_folder_is_not_taken_unless_it_is_named(shop, file):
    put(file.with_name("CLAUDE.md"), CACHE)
    assert take(shop, file.parent)["memories"] == 0


@pytest.mark.parametrize(
    ("data", "cause"),
    [("é".encode("latin-1"), "not UTF-8"), (b"a\0b\0", "not UTF-8"), (b"a" * 2**21, "limit")],
    ids=["latin-1", "utf-16", "huge"],
)
def test_an_unreadable_file_is_named_and_loses_nothing(shop, file, data, cause):
    take(shop, file, CACHE)
    file.write_bytes(data)
    result = take(shop, file)
    assert result["failed_files"] == 1 and cause in result["problems"][0]["cause"]
    assert set(facts(shop)) == {CACHE}


def test_what_the_user_did_to_a_note_lasts(shop, file):
    take(shop, file, CACHE, SCANNER)
    shop.daemon("memory.delete", id=facts(shop)[CACHE]["id"])
    shop.daemon("memory.edit", id=facts(shop)[SCANNER]["id"], content="It needs 4.3.")
    for notes in ((CACHE, SCANNER), (VAULT,), (CACHE, VAULT, SCANNER)):
        take(shop, file, *notes)
        assert set(facts(shop)) - {VAULT} == {"It needs 4.3."}


def test_secrets_and_markers_hold(shop, file):
    key = "ghp_" + "aB3dE5fG7h" * 3 + "J9kL1m"
    file.write_text(f"- Push with {key}.\n\n[recalld:local-only]\n\n- {CACHE}\n- {SCANNER}\n")
    take(shop, file)
    assert shop.daemon.files_holding(key) == []
    assert shop.recall("pallet scanner firmware") == []
    assert SCANNER in shop.recall("pallet scanner firmware", provider="ollama")[0]


@pytest.mark.parametrize("kind", ["fact", "pin"])
def test_marking_a_line_covers_the_memory_that_it_had_become(shop, file, kind):
    take(shop, file, VAULT, CACHE)
    marked, other = (facts(shop)[each]["id"] for each in (VAULT, CACHE))
    if kind == "pin":
        shop.daemon("memory.edit", id=marked, kind=kind)
    take(shop, file, VAULT.replace("heron", "[recalld:local-only]heron[/recalld:local-only]"))
    assert (
        shop.daemon.refusal("memory.get", id=marked, revision=1, provider="far").kind == "privacy"
    )
    assert shop.daemon("memory.get", id=other, revision=1, provider="far")["content"] == CACHE


def test_a_reworded_note_keeps_the_classification_that_it_was_given(shop, file):
    take(shop, file, VAULT)
    shop.daemon("memory.edit", id=facts(shop)[VAULT]["id"], classification="local-only")
    take(shop, file, reworded := "The vault phrase is still heron.", CACHE)
    levels = {text: each["classification"] for text, each in facts(shop).items()}
    assert (levels[reworded], levels[CACHE]) == ("local-only", "normal")


@pytest.mark.parametrize("by", ["memory", "text"])
def test_a_purged_note_stays_out_while_others_come_in(shop, file, by):
    secret, word = f"The {by} safe opens with kestrel{by}.", f"kestrel{by}"
    take(shop, file, CACHE, secret)
    purged = shop.daemon("purge", **{by: facts(shop)[secret]["id"] if by == "memory" else word})
    assert f"The notes in {file} are not changed." in purged["unreachable"]
    assert take(shop, file, secret, SCANNER, CACHE)["unretained_entries"] == 1
    assert {CACHE, SCANNER} <= set(facts(shop))
    take(shop, file, CACHE, f"Reworded: {secret}")
    file.write_text("")
    take(shop, file)
    take(shop, file, f"Reworded: {secret}", VAULT)
    assert shop.daemon.files_holding(word) == []
    assert set(facts(shop)) == {VAULT}


@pytest.mark.parametrize("by", ["memory", "text"])
@pytest.mark.parametrize("steps", ["purge remove", "remove purge", "delete purge remove"])
def test_an_old_copy_of_the_file_brings_no_purged_note_back(shop, file, by, steps):
    word = f"osprey{by}{len(steps)}{steps[0]}"
    secret = f"The lock of the yard opens with {word}."
    take(shop, file, CACHE, secret)
    id = facts(shop)[secret]["id"]
    for step in steps.split():
        if step == "remove":
            take(shop, file, CACHE)
        elif step == "delete":
            shop.daemon("memory.delete", id=id)
        else:
            named = shop.daemon("purge", **{by: id if by == "memory" else word})["unreachable"]
            assert (str(file) in str(named)) == (steps != "remove purge")
    assert take(shop, file, CACHE, SCANNER)["memories"] == 1
    seq = shop.daemon("status")["seq"]
    take(shop, file)
    assert shop.daemon("status")["seq"] == seq
    take(shop, file, CACHE, secret)
    assert shop.daemon.files_holding(word) == []


def test_nothing_is_stored_while_retention_is_off(shop, file):
    shop.daemon.recall("retain", "off", "--cwd", shop.cwd, "--no-purge")
    assert take(shop, file, CACHE)["unretained_entries"] == 1
    shop.daemon.recall("retain", "on", "--cwd", shop.cwd)
    assert take(shop, file)["memories"] == 1

    own = claude_notes(shop.daemon, shop.cwd) / "MEMORY.md"
    shop.daemon.recall("pause")
    put(own, VAULT)
    shop.daemon.recall("resume")
    take(shop, own)
    take(shop, own, VAULT, SCANNER)
    assert set(facts(shop)) == {CACHE, SCANNER}


def test_claude_codes_notes_belong_to_their_project(shop):
    folder = claude_notes(shop.daemon, shop.cwd)
    put(folder / "MEMORY.md", "[Cache](cache.md) — where it listens", SCANNER)
    (folder / "cache.md").write_text(f"---\nname: cache\ndescription: Ports\n---\n{CACHE}\n")
    lost = put(claude_notes(shop.daemon, "/srv/long-gone") / "MEMORY.md", VAULT)
    result = take(shop, shop.daemon.user_home / ".claude/projects")
    assert set(facts(shop)) >= {f"Ports:\n{CACHE}", SCANNER} and len(facts(shop)) == 2
    assert [each["path"] for each in result["problems"]] == [str(lost)]


def test_codexs_notes_go_by_their_task_group(shop):
    folder = shop.daemon.user_home / ".codex/memories"
    put(folder / "raw_memories.md", VAULT)
    (folder / "memory_summary.md").write_text(
        "v1\n\n## User preferences\n- Prefers terse commit subjects.\n\n"
        "## What's in Memory\n### shop\n- rollout_summaries/one.md\n"
    )
    (folder / "MEMORY.md").write_text(
        f"# Task Group: Warehouse\n\nscope: devices\napplies_to: cwd={shop.cwd}; reuse_rule=any\n\n"
        "## Task 1: flash it, success\n\n### rollout_summary_files\n\n- one.md (cwd=/x)\n\n"
        f"### keywords\n\n- scanner, flash\n\n## Reusable knowledge\n\n- {SCANNER} [Task 1]\n"
    )
    assert take(shop, folder)["memories"] == 2
    assert list(facts(shop)) == [f"Warehouse / Reusable knowledge:\n{SCANNER}"]
    (found,) = shop.daemon("memory.search", query="terse")["hits"]
    assert (found["scope"], found["auto_tags"]) == ("global", ["harness:codex"])


def test_setup_imports_them_and_they_are_followed_until_it_is_removed(daemon, tmp_path):
    shop = Project(daemon, repository(tmp_path / "shop"))
    folder = claude_notes(daemon, shop.cwd)
    put(folder / "MEMORY.md", CACHE)
    setup = ("setup", "claude-code", "--no-service", "--yes")
    assert daemon.json(*setup, "--dry-run")["notes"] == [str(folder.parents[1])]
    daemon.recall(*setup)
    assert set(facts(shop)) == {CACHE}

    put(folder / "devices.md", SCANNER)
    eventually(lambda: set(facts(shop)) == {CACHE, SCANNER})
    daemon.stop()
    (folder / "MEMORY.md").unlink()
    daemon.start().rebuild()
    eventually(lambda: set(facts(shop)) == {SCANNER})

    daemon.recall(*setup, "--remove")
    assert json.dumps(str(folder.parents[1])) not in (daemon.home / "config.toml").read_text()


def given(shop, harness, question="which port is the staging cache on?"):
    session = shop.open(harness, harness=harness)
    return bool(shop.daemon("recall", query=question, session=session)["hits"])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"CLAUDE.md": CACHE}, ["codex"]),
        ({"AGENTS.md": CACHE}, []),
        ({"AGENTS.md": CACHE, "CLAUDE.md": SCANNER}, ["claude-code"]),
        ({"AGENTS.md": CACHE, "CLAUDE.md": "See @AGENTS.md."}, []),
        ({"CLAUDE.md": CACHE, "AGENTS.md": SCANNER}, ["codex", "pi"]),
        ({"CLAUDE.md": CACHE, "AGENTS.md": f"{SCANNER}\n- {CACHE}"}, []),
        ({"api/CLAUDE.md": CACHE}, ["codex", "pi"]),
        ({"NOTES.md": CACHE}, ["claude-code", "codex", "pi"]),
    ],
)
def test_a_harness_is_not_given_what_it_loads(shop, file, files, expected):
    first, *_ = [put(file.parent / name, text) for name, text in files.items()]
    take(shop, first)
    assert [each for each in ("claude-code", "codex", "pi") if given(shop, each)] == expected


def test_a_harness_is_not_given_its_own_notes(shop):
    take(shop, claude_notes(shop.daemon, shop.cwd) / "ports.md", CACHE)
    assert (given(shop, "claude-code"), given(shop, "codex")) == (False, True)
