"""The code index through a real daemon."""

import hashlib
import os
import secrets
import shutil

import pytest

from tests.support.daemon import Daemon
from tests.support.samples import git, repository

TARIFF = '''\
"""Prices."""


class Tariff:
    def night_rate(self, hour):
        return 7 if hour > 22 else 12

    def run(self):
        return "day"
'''
SHOP = {
    "src/tariff.py": TARIFF,
    "src/refunds.ts": "export function retryRefund() {\n  // The gateway drops some.\n}\n",
    "tests/test_tariff.py": "def test_it():\n    Tariff().night_rate(23)\n\ndef run(): ...\n",
    "docs/guide.md": "".join(f"{'walrus' if n == 55 else 'row'} {n}\n" for n in range(1, 200)),
}


@pytest.fixture(scope="module")
def shared():
    with Daemon() as daemon:
        yield daemon.start()
        assert "a request failed" not in daemon.stderr and "not indexed" not in daemon.stderr


@pytest.fixture
def daemon(shared, shop):
    shared("project.trust", cwd=str(shop))
    yield shared
    shared("project.trust", cwd=str(shop), trusted=False)
    shared.configure("")


@pytest.fixture
def shop(tmp_path):
    return fill(repository(tmp_path.resolve() / "shop"), SHOP)


def fill(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def search(daemon, root, query, **more):
    return daemon("code.search", cwd=str(root), query=query, **more)["snippets"]


def paths(daemon, root, query):
    return sorted({each["path"] for each in search(daemon, root, query, limit=100)})


def index_files(daemon):
    return list((daemon.home / "derived/code").glob("*"))


def test_a_snippet_cites_its_lines_and_file(daemon, shop):
    assert daemon("code.status", cwd=str(shop))["files"] == 0 and not index_files(daemon)
    best = search(daemon, shop / "docs", "night_rate")[0]
    assert best | {"score": 0} == {
        "path": "src/tariff.py",
        "first_line": 5,
        "last_line": 6,
        "symbol": "Tariff.night_rate",
        "text": "    def night_rate(self, hour):\n        return 7 if hour > 22 else 12",
        "score": 0,
        "content_hash": hashlib.sha256(TARIFF.encode()).hexdigest(),
    }
    assert daemon("code.status", cwd=str(shop))["files"] == len(SHOP)
    assert b"night_rate" not in b"".join(path.read_bytes() for path in daemon.segments)
    leases = [e for c in daemon("log.read")["commits"] for e in c["events"] if "name" in e]
    assert any(event["name"].startswith("recalld/code/") for event in leases)
    assert daemon("lease.list")["leases"] == []


def test_a_prompt_gets_only_what_it_names(daemon, shop):
    def best(prompt):
        return [each["symbol"] for each in search(daemon, shop, prompt, auto=True)][:1]

    for prompt, symbol in {
        "why is night_rate wrong?": "Tariff.night_rate",
        "rename Tariff.run": "Tariff.run",
        "look at src/refunds.ts.": "retryRefund",
        f'  File "{shop}/src/tariff.py", line 9, in x': "Tariff.run",
        "why do refunds retry twice?": "retryRefund",
        "build output\n" * 100 + "and what about retryRefund": "retryRefund",
    }.items():
        assert best(prompt) == [symbol], prompt
    for prompt in (
        "thanks",
        "go on",
        "run the tests",
        "write a limerick about a walrus",
        "run",
        "",
    ):
        assert best(prompt) == [], prompt
    for syntax in ('"', "*", "(", "AND", "NEAR(", "a\0b", "x.py:" + "9" * 40, "__"):
        assert search(daemon, shop, syntax) == []


def test_overlapping_windows_collapse(daemon, shop):
    assert [(each["first_line"], each["last_line"]) for each in search(daemon, shop, "walrus")] == [
        (1, 60)
    ]


def test_files_as_editors_save_them_give_the_same_snippet(daemon, shop):
    def found():
        return [each | {"content_hash": ""} for each in search(daemon, shop, "tariff.py")]

    clean = found()
    for text in ("\ufeff" + TARIFF, TARIFF.replace("\n", "\r\n"), TARIFF.rstrip()):
        fill(shop, {"src/tariff.py": text})
        assert found() == clean
    fill(shop, {"src/tariff.py": TARIFF.encode("utf-16")})
    assert daemon("code.refresh", cwd=str(shop))["skipped"] == {"not text": 1}


def test_changes_give_what_a_fresh_index_gives(daemon, shop, tmp_path):
    search(daemon, shop, "rate")
    before = os.stat(shop / "src/tariff.py")
    fill(shop, {"src/tariff.py": TARIFF.replace("night", "noons"), "new.go": "func NightRate() {}"})
    os.utime(shop / "src/tariff.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    (shop / "src/refunds.ts").rename(shop / "src/repay.ts")
    fill(shop, {".gitignore": "docs/\n"})
    query = "night noons rate refund walrus"
    updated = search(daemon, shop, query, limit=50)
    assert {each["symbol"] for each in updated} == {
        "NightRate",
        "Tariff.noons_rate",
        "retryRefund",
        "test_it",
    }
    copy = shutil.copytree(shop, tmp_path / "copy")
    daemon("project.trust", cwd=str(copy))
    assert search(daemon, copy, query, limit=50) == updated
    daemon("project.trust", cwd=str(copy), trusted=False)


def test_what_must_stay_out_stays_out(daemon, shop, tmp_path):
    outside = fill(tmp_path / "outside", {"a.py": "heron"})
    token = "ghp_" + secrets.token_hex(18)
    secret = (".env", "web/.env.local", "prod.env", "id_rsa", "tls/site.key", "secrets.yaml")
    other = (
        "ignored.py",
        "local.py",
        "node_modules/a/b.js",
        "vendor/a.go",
        "yarn.lock",
        "gen/a.py",
    )
    fill(shop, dict.fromkeys((*secret, *other, "moved/a.py", "secrets.py"), "heron"))
    fill(shop, {".gitignore": "ignored.py", ".git/info/exclude": "local.py", "a.dat": b"heron\0"})
    fill(shop, {"deploy.sh": f"heron --with {token} plum-5521", os.fsdecode(b"\xff.py"): "heron"})
    git(shop, "add", "-f", ".env", "vendor", "moved", "gen")
    shutil.rmtree(shop / "moved")
    (shop / "moved").symlink_to(outside)
    (shop / "link.py").symlink_to(outside / "a.py")
    os.mkfifo(shop / "pipe.py")
    assert "gen/a.py" in paths(daemon, shop, "heron")

    daemon.configure("[code]\nexclude = ['gen/']\n[privacy]\nredact_patterns = ['plum-\\d+']")
    assert paths(daemon, shop, "heron") == ["deploy.sh", "secrets.py"]
    assert search(daemon, shop, "deploy.sh")[0]["text"] == "heron --with [redacted] [redacted]"
    stored = b"".join(path.read_bytes() for path in index_files(daemon))
    assert b"heron" in stored and token[8:20].encode() not in stored and b"plum" not in stored
    assert daemon("code.status", cwd=str(shop))["skipped"]["secret"] == len(secret)


def test_a_repository_cannot_make_git_run_a_program(daemon, shop, tmp_path):
    git(shop, "add", ".")
    git(shop, "config", "core.fsmonitor", f"touch {tmp_path}/ran; false")
    assert paths(daemon, shop, "walrus") == ["docs/guide.md"]
    assert not (tmp_path / "ran").exists()
    git(shop, "ls-files", "--others", "--exclude-standard")
    assert (tmp_path / "ran").exists()


def test_a_file_that_would_crash_the_parser_is_indexed_as_text(daemon, shop):
    nested = "".join(" " * depth + "if x:\n" for depth in range(511))
    fill(shop, {"deep.py": nested + " " * 511 + "'heron'\n"})
    assert paths(daemon, shop, "heron") == ["deep.py"]


def test_each_worktree_and_plain_folder_has_its_own_index(daemon, shop, tmp_path):
    git(shop, "worktree", "add", tmp_path / "fix")
    fix = fill(tmp_path / "fix", {"fix.py": "walrus"})
    plain = fill(tmp_path / "plain", {"a.md": "walrus", "b.md": "walrus", ".gitignore": "b.md"})
    daemon("project.trust", cwd=str(plain))
    found = [paths(daemon, root, "walrus") for root in (shop, fix, plain)]
    assert found == [["docs/guide.md"], ["fix.py"], ["a.md"]] and len(index_files(daemon)) == 3
    assert sorted(os.listdir(plain)) == [".gitignore", "a.md", "b.md"]

    shutil.rmtree(plain)
    daemon("code.refresh", cwd=str(shop))
    assert len(index_files(daemon)) == 2
    daemon("project.trust", cwd=str(fix), trusted=False)
    assert index_files(daemon) == []


def test_refusals_name_their_cause(daemon, shop, tmp_path):
    def cause(folder):
        refusal = daemon.refusal("code.search", cwd=str(folder), query="x")
        assert refusal.message in daemon("code.status", cwd=str(folder))["problem"]
        return refusal.message

    assert "not trusted" in cause(repository(tmp_path / "stranger"))
    for folder in (daemon.user_home, daemon.root):
        daemon("project.trust", cwd=str(folder))
        assert "home folder" in cause(folder)
    assert "home folder" in cause("/")
    for settings, said in (
        ("enabled = false", "code.enabled"),
        ("exclud = ['a']", "did you mean"),
        ("exclude = ['../a']", "git cannot list"),
    ):
        fill(shop, {".recalld.toml": f"[code]\n{settings}"})
        assert said in cause(shop)


@pytest.mark.parametrize(
    ("setting", "value"), [("max_files", 3), ("max_file_bytes", 999), ("max_total_bytes", 999)]
)
def test_a_limit_leaves_files_out_and_says_so(daemon, shop, setting, value):
    daemon.configure(f"[code]\n{setting} = {value}")
    index = daemon("code.refresh", cwd=str(shop))
    assert (index["files"], index["skipped"]) == (3, {f"over code.{setting}": 1})


def test_the_index_survives_a_restart_and_is_remade_if_damaged(daemon, shop):
    found = search(daemon, shop, "rate")
    assert daemon.restart()("code.status", cwd=str(shop))["files"] == len(SHOP)
    (file,) = index_files(daemon)
    for harm in (lambda: file.write_bytes(b"junk" * 999), lambda: shutil.rmtree(file.parent)):
        harm()
        assert search(daemon, shop, "rate") == found


def test_the_commands(daemon, shop):
    shown = daemon.recall("code", "search", "the", "night_rate", "-n", "1", cwd=shop).stdout
    assert shown.startswith("src/tariff.py:5-6  Tariff.night_rate\n") and "hour > 22" in shown
    fill(shop, {".env": ""})
    assert "1 secret" in daemon.recall("code", "refresh", cwd=shop).stdout
    assert daemon.json("code", "status", "--cwd", shop)["files"] == len(SHOP)
