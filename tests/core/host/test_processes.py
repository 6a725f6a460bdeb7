"""psutil and /proc give the same answers about real processes."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
import trio

from recalld.core.host import exits
from recalld_protocol import processes, system


@pytest.fixture(params=["shortcuts", "portable"], autouse=True)
def table(request, monkeypatch):
    monkeypatch.setenv(system.PORTABLE, "1" if request.param == "portable" else "")


@contextmanager
def waiting(link, *arguments, called=None, **options):
    """A shell under the link's name. It lasts as long as its input."""
    link.symlink_to("/bin/sh")
    command = [called or link, "-c", "echo; read _", *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, executable=link, **pipes, **options) as child:
        child.stdout.readline()
        yield child, processes.ancestors(child.pid)[0]


def test_what_is_known_of_a_process(tmp_path):
    (folder := tmp_path / "a földer").mkdir()
    launch = {"RECALLD_RETAIN": "off", "RECALLD_TAGS_X": "a=é\nb", "OTHER": "1"}
    with waiting(tmp_path / "odd) (x", "two words", cwd=folder, env=launch) as (child, found):
        assert processes.ancestors(child.pid)[1] == processes.ancestors(os.getpid())[0]
        assert processes.arguments(found)[1:] == ["-c", "echo; read _", "two words"]
        assert processes.environment(found) == launch
        assert set(processes.variables(found, ("RECALLD_",))) == set(launch) - {"OTHER"}
        assert processes.may_be_in(found, str(folder))
        assert not processes.may_be_in(found, str(tmp_path))
        assert processes.is_running(found)
        assert not processes.is_running((child.pid, found[1] + 1))
    assert (processes.environment(found), processes.ancestors(child.pid)) == (None, [])
    assert not processes.are_hidden()


def test_a_hook_and_the_daemon_agree_on_an_identity_though_the_clock_was_set(monkeypatch):
    monkeypatch.setattr("psutil._pslinux.boot_time", lambda: 1234.5)
    script = "import os, recalld_protocol.processes as p; print(p.ancestors(os.getppid())[0])"
    told = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert told.strip() == str(processes.ancestors(os.getpid())[0])


def test_a_program_is_found_under_the_name_of_its_links_target(tmp_path):
    name = f"p{os.getpid()}"
    with (
        waiting(tmp_path / name) as (_, plain),
        waiting(tmp_path / f"{name}-aarch64-apple-darwin", called=name) as (_, linked),
        waiting(tmp_path / f"{name}-sandbox"),
    ):
        assert set(processes.named(name)) == {plain, linked}


async def test_an_exit_is_noticed_before_the_parent_collects_it(tmp_path):
    with waiting(tmp_path / "agent") as (child, found):
        with trio.move_on_after(0.01) as still_there:
            await exits.wait_for(found)
        assert still_there.cancelled_caught
        async with trio.open_nursery() as nursery:
            nursery.start_soon(exits.wait_for, found)
            await trio.lowlevel.checkpoint()
            child.kill()
        assert not processes.is_running(found)
