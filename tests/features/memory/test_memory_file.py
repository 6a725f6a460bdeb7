"""MEMORY.md, edited by hand."""

import errno
import os
import re
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld.core.host import platform
from recalld.features.memory import rules_file
from recalld_protocol import rules_document
from tests.support.daemon import eventually


class File:
    def __init__(self, daemon):
        self.daemon = daemon
        self.path = daemon.home / "MEMORY.md"

    def add(self, content, **params):
        return self.daemon("memory.add", content=content, kind="rule", **params)["id"]

    def rules(self):
        return [rule["content"] for rule in self.daemon("memory.standing")["rules"]]

    def read(self):
        return self.path.read_text()

    def save(self, text):
        self.path.write_text(text)
        return self.rules()


@pytest.fixture
def file(shared):
    """The shared daemon's, with no rule in it."""
    file = File(shared)
    for rule in shared("memory.standing")["rules"]:
        shared("memory.delete", id=rule["id"])
    assert file.save("# MEMORY\n") == []
    return file


def by_rename(path, text):
    path.with_suffix(".tmp").write_text(text)
    path.with_suffix(".tmp").replace(path)


def by_moving_aside(path, text):
    path.replace(path.with_suffix(".md~"))
    path.write_text(text)


SAVES = {
    "in place": lambda path, text: path.write_text(text),
    "by rename": by_rename,
    "by moving aside": by_moving_aside,
    "BOM and CRLF": lambda path, text: path.write_text(text, "utf-8-sig", newline="\r\n"),
    "no last newline": lambda path, text: path.write_text(text.rstrip()),
    "formatted": lambda path, text: path.write_text(
        re.sub(r"([][_])", r"\\\1", text).replace("\n- ", "\n*   ")
    ),
}


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_an_edit_becomes_events_without_any_request(shared, file, save):
    kept, changed, removed = (file.add(text) for text in ("be kind", "use tabs", "be slow"))
    rows = [row for row in file.read().splitlines() if "be slow" not in row]
    text = "\n".join([*rows, "- écris en français", ""])
    seq = shared("status")["seq"]
    save(file.path, text.replace("[p=50] use tabs", "[p=80] use spaces"))

    eventually(lambda: shared("status")["seq"] > seq)
    assert file.rules() == ["use spaces", "be kind", "écris en français"]
    assert shared("memory.get", id=kept)["revision"] == 1
    assert shared("memory.get", id=changed)["reason"] == "edited in MEMORY.md"
    assert shared("memory.undo", id=removed)["content"] == "be slow"
    assert f"- [{removed}] [p=50] be slow\n" in file.read()


def test_a_save_into_the_file_just_replaced_keeps_changes_removals_and_layout(shared, file):
    for text in ("use tabs", "be slow"):
        file.add(text)
    with file.path.open("r+") as editor:
        rows = [row for row in editor.read().splitlines() if "be slow" not in row]
        file.add("from an agent")
        editor.seek(0)
        editor.write("\n".join([*rows, "## Mine", ""]).replace("use tabs", "use spaces"))
        editor.truncate()
    eventually(lambda: "## Mine" in file.read())
    assert file.rules() == ["use spaces", "from an agent"]


def test_the_users_layout_stays(file):
    typed = (
        "# Mine\n\n## Style\n* one\n  and more\n+ [p=70] two\n\n<!-- a\nnote -->\n"
        "1. three\n- three\n"
    )
    assert file.save(typed) == ["two", "one and more", "three"]
    file.add("four")
    assert re.sub(r"\[m_\w+\] |<!-- recalld.*\n", "", file.read()) == (
        "# Mine\n\n## Style\n- [p=50] one and more\n- [p=70] two\n\n<!-- a\nnote -->\n"
        "- [p=50] three\n- [p=50] four\n"
    )


def test_a_copied_line_is_a_new_rule(file):
    file.add("use tabs")
    text = file.read()
    copy = text.splitlines()[-1].replace("use tabs", "wrap at 100")
    assert file.save(f"{text}{copy}\n") == ["use tabs", "wrap at 100"]


def test_saving_an_old_buffer_loses_neither_side(shared, file):
    ids = {text: file.add(text) for text in ("both", "agent edits", "agent drops", "user drops")}
    buffer = file.read()
    file.add("agent adds")
    shared("memory.edit", id=ids["both"], content="both, by agent")
    shared("memory.edit", id=ids["agent edits"], content="agent edited")
    shared("memory.delete", id=ids["agent drops"])

    buffer = re.sub(".*user drops\n", "- user adds\n", buffer).replace("both", "both, by user")
    expected = {"both, by agent", "both, by user", "agent edited", "agent adds", "user adds"}
    assert sorted(file.save(buffer)) == sorted(expected)
    assert sorted(file.save(buffer)) == sorted(expected)


def test_an_editor_that_never_reloads_can_go_on_editing(file):
    file.add("old")
    buffer = file.read()
    file.add("by an agent")
    assert file.save(buffer.replace("old", "new")) == ["new", "by an agent"]
    assert file.save(buffer.replace("old", "newer")) == ["newer", "by an agent"]
    assert file.save(re.sub(".*old\n", "", buffer)) == ["by an agent"]
    assert file.save(buffer) == ["old", "by an agent"]


def test_appends_that_race_with_agents_all_arrive(file):
    def append():
        for number in range(30):
            with file.path.open("a") as opened:
                opened.write(f"- by hand {number}\n")
            threading.Event().wait(0.004 * number)

    typing = threading.Thread(target=append)
    typing.start()
    added = 0
    while typing.is_alive() and added < 200:
        file.add(f"by agent {(added := added + 1)}")
    typing.join()
    expected = [f"by hand {n}" for n in range(30)] + [f"by agent {n + 1}" for n in range(added)]
    eventually(lambda: sorted(file.rules()) == sorted(expected))


def test_an_oversized_edit_is_backed_up_and_repaired(shared, file):
    typed = f"- [p=90] {'a' * 3000}\n- [p=10] {'b' * 1500}\n- {'c' * 1500}\n- {'d' * 6000}\n"
    assert file.save(typed) == ["a" * 3000, "c" * 1500]
    (backup,) = shared.home.glob("set-aside/MEMORY-*.md")
    assert backup.read_text() == typed
    archived = shared("memory.search", tags=["hot-archive"])["hits"]
    assert {each["content"][0] for each in archived} == {"b", "d"}
    assert "b" * 100 not in file.read()

    assert file.save(typed) == ["a" * 3000, "c" * 1500]
    assert len(shared("memory.search", tags=["hot-archive"])["hits"]) == 2


@pytest.mark.parametrize(
    "content, cause",
    [
        ("- règle".encode("utf-16"), "UTF-8"),
        ("- règle".encode("cp1252"), "UTF-8"),
        (b"<!-- open\n- rule", "never closed"),
        (b"- rule\n" * 200_000, "at most"),
    ],
    ids=["utf-16", "cp1252", "comment", "huge"],
)
def test_a_file_that_cannot_be_read_is_named_and_nothing_is_lost(shared, file, content, cause):
    file.add("kept")
    good = file.read()
    file.path.write_bytes(content)
    file.add("meanwhile")

    assert file.path.read_bytes() == content
    (warning,) = shared("status")["warnings"]
    assert "MEMORY.md" in warning and cause in warning
    assert shared("memory.standing")["warnings"] == [warning]
    assert file.save(good) == ["kept", "meanwhile"]
    assert shared("status")["warnings"] == []


def test_a_missing_or_emptied_file_is_written_again(file):
    file.add("kept")
    file.path.unlink()
    assert file.rules() == ["kept"]
    file.path.write_text("")
    os.utime(file.path, (0, 0))
    assert file.rules() == ["kept"]
    assert "kept" in file.read()


def test_a_file_from_another_store_adds_its_rules_and_removes_none(file):
    file.add("ours")
    theirs = "<!-- recalld: as of commit 99999. -->\n- [m_0123456789abcdef] [p=60] theirs\n"
    assert file.save(theirs) == ["theirs", "ours"]


def test_edits_while_the_daemon_is_down_and_through_a_link(daemon):
    file = File(daemon)
    file.add("old")
    daemon.stop()
    target = daemon.user_home / "dotfiles.md"
    target.write_text(file.read().replace("old", "new") + "- offline\n")
    file.path.unlink()
    file.path.symlink_to(target)

    daemon.start()
    file.add("online")
    assert file.path.is_symlink() and "online" in target.read_text()
    text = file.read()
    daemon.rebuild()
    assert (file.rules(), file.read()) == (["new", "offline", "online"], text)


@given(st.lists(st.sampled_from([*"-*#[]\\`_ x", "<!--", "-->", "[p=1]", "[m_1]", "1."])))
def test_any_rule_reads_back_as_it_was_written(parts):
    text = "".join(parts).strip() or "x"
    (line,) = rules_document.parse(f"- [m_1] [p=5] {text}\n").lines
    assert line == rules_document.RuleLine(text, "m_1", 5)


def test_the_file_is_replaced_where_names_cannot_be_swapped(tmp_path, monkeypatch):
    def as_on_nfs(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(platform, "swap_files", as_on_nfs)
    path = tmp_path / "MEMORY.md"
    with path.open("wb", buffering=0) as editor:
        _, old = rules_file.swap_in(path, b"ours")
        editor.write(b"saved late")
    with old:
        assert (path.read_bytes(), old.read()) == (b"ours", b"saved late")
    assert list(tmp_path.iterdir()) == [path]
