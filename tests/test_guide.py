"""The guide's examples print what it shows, apart from ids and times.

Its pages are one story, so they run in order against one daemon. A `…` stands for any text.
`python -m tests.test_guide` writes the real output into the examples that differ.
"""

import io
import os
import re
import shlex
import shutil
import sys
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

from recalld_cli import connection
from recalld_cli.app import run
from tests.support import samples
from tests.support.daemon import BIN, Daemon
from tests.support.transcripts import ClaudeCode, Codex

GUIDE = Path(__file__).parents[1] / "docs/guide"
PAGES = ("first-ten-minutes", "how-memory-works", "your-agents", "machines-and-teams")
PAGES += ("privacy-and-erasure", "troubleshooting")
EXAMPLE = re.compile(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)
ID = re.compile(r"(?<![0-9a-z])[0-9a-f]{8,}(?:-[0-9a-f]{4,})*(?![0-9a-z])")
TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[ T][\d:.]+Z?)?|\d\d:\d\d(?::\d\d)?")


def work_in(home, shop):
    """Yesterday's sessions: one that was finished, and one that was not."""
    yesterday = datetime.now(UTC) - timedelta(days=1)
    with patch.object(samples, "_START", samples._START + (yesterday - _now_in_samples())):
        claude = ClaudeCode(home, shop)
        claude.prompt("Invoice totals are a cent off for large orders").edit(shop / "totals.py")
        claude.command("pytest -q", "12 passed")
        claude.answer(
            "The invoice totals were a cent off because they were summed as floats."
            " They are now summed as decimals and rounded once, at the end."
        )
        claude.prompt("Never edit generated files by hand.").answer("Understood.")
        codex = Codex(home, shop)
        codex.prompt("Move the mailer onto the job queue").edit(shop / "mailer.py")
        codex.command("pytest -q", "FAILED test_mailer.py::test_retry", exit_code=1)
    for name in ("totals.py", "mailer.py"):
        (shop / name).touch()


def _now_in_samples():
    return datetime.fromisoformat(samples.tick())


class Terminal:
    """Runs `recall` in this process, which saves a start of Python for each example."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.real = {
            "/home/dev/.local/share/recalld": str(daemon.home),
            "/home/dev": str(daemon.user_home),
            "/mnt/": f"{daemon.root}/mnt/",
        }

    def output(self, command, shown):
        for name, real in self.real.items():
            command = command.replace(name, real)
        words = shlex.split(command)
        if words[0] == "recall":
            captured = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
            with (
                patch.multiple(sys, argv=[shutil.which("recall"), *words[1:]], stdin=io.StringIO()),
                redirect_stdout(captured),
                redirect_stderr(captured),
            ):
                run(words[1:])
            text = captured.buffer.getvalue().decode()
        else:
            text = self.daemon.run(*words).stdout
        self.daemon.settle()
        # Later commands name what this one printed by the id that the guide shows.
        for name, real in zip(ID.findall(shown), ID.findall(self.as_shown(text)), strict=False):
            if real not in self.real:
                self.real.setdefault(name, real)
        return self.as_shown(text)

    def as_shown(self, text):
        for name, real in self.real.items():
            text = text.replace(real, name)
        return re.sub(r"\x1b\[[\d;]*m| +$", "", text, flags=re.MULTILINE)


@contextmanager
def terminal():
    with Daemon(RECALLD_SYNC_MACHINE="laptop", RECALLD_SYNC_NAME="dev", COLUMNS="100") as daemon:
        # Whatever agents and service manager this machine has are not on the PATH.
        programs = daemon.user_home / ".local/bin"
        programs.mkdir(parents=True)
        for program in (BIN / "recall", BIN / "recalld", Path(shutil.which("git"))):
            (programs / program.name).symlink_to(program)
        daemon.environment["PATH"] = str(programs)
        (daemon.root / "mnt").mkdir()
        shop = samples.repository(daemon.user_home / "shop")
        work_in(daemon.user_home, shop)
        daemon.start()
        with patch.dict(os.environ, daemon.environment, clear=True), chdir(shop):
            try:
                yield Terminal(daemon)
            finally:
                connection.client().close()
                connection.client.cache_clear()


def agrees(shown, real):
    def plain(text):
        return " ".join(TIME.sub("TIME", ID.sub("ID", text)).split())

    pattern = ".*".join(re.escape(part.strip()) for part in plain(shown).split("…"))
    return bool(re.fullmatch(pattern, plain(real)))


def corrected_pages():
    def corrected(example):
        command, shown = example.groups()
        real = shell.output(command, shown)
        return example[0] if agrees(shown, real) else f"$ {command}\n{real}"

    with terminal() as shell:
        paths = [GUIDE / f"{name}.md" for name in PAGES]
        return {path: EXAMPLE.sub(corrected, path.read_text()) for path in paths}


def test_every_example_prints_what_the_guide_shows():
    pages = corrected_pages()
    assert set(pages) == set(GUIDE.iterdir())
    for path, corrected in pages.items():
        assert EXAMPLE.search(corrected)
        assert path.read_text() == corrected, "`python -m tests.test_guide` corrects it"


def test_only_ids_and_times_may_differ():
    shown = "Saved m_5b1e0c9d22a7f431 at 2026-03-02 09:14\n…\n2 entries\n"
    assert agrees(shown, "Saved m_0123456789abcdef at 2027-01-01 23:59\nand\nso on\n2 entries\n")
    assert not agrees(shown, shown.replace("2 entries", "3 entries"))
    assert not agrees(shown, shown + "A warning\n")


if __name__ == "__main__":
    for page, text in corrected_pages().items():
        page.write_text(text)
