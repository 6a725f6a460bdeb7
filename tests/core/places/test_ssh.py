"""What can go wrong between here and a real sshd."""

import os
import signal
import socket
from contextlib import closing
from pathlib import Path

import pytest

from recalld.core.places import PlaceError, open_place
from tests.support.daemon import eventually
from tests.support.place_servers import Sshd, free_ports, running

pytestmark = pytest.mark.servers


def failure(address, environment, **options):
    place = open_place(address, environment=environment, **options)
    with closing(place), pytest.raises(PlaceError) as raised:
        place.create()
    return raised.value


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def test_the_users_configuration_applies_and_one_connection_is_kept(sshd):
    config = f"RemoteCommand tmux\nRequestTTY force\nHost box\nHostName 127.0.0.1\nPort {sshd.port}"
    environment, logins = sshd.environment(config=config), sshd.logins
    before = set(children(os.getpid()))
    with closing(open_place("ssh://box/~/deep/er", environment=environment)) as place:
        place.create()
        place.put("a/1", b"x")
        assert place.list("a/") == ["a/1"]
    assert (sshd.home / "deep/er/a/1").read_bytes() == b"x"
    assert sshd.logins == logins + 1
    assert set(children(os.getpid())) <= before


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"key": "stranger"}, "accepted none of your SSH keys"),
        ({"known": ""}, "does not know the host key"),
        ({"known": "stranger"}, "has changed"),
    ],
)
def test_a_wrong_key_asks_nothing_and_says_which(sshd, tmp_path, wrong, said):
    error = failure(f"{sshd.url}{tmp_path}", sshd.environment(**wrong))
    assert (error.kind, said in error.message) == ("denied", True)
    assert f"-p {sshd.port} 127.0.0.1`" in error.remedy


def test_a_host_that_is_down_or_silent_and_a_missing_ssh(sshd, tmp_path):
    error = failure(f"ssh://127.0.0.1:{free_ports(1)[0]}/place", sshd.environment())
    assert (error.kind, "Connection refused" in error.message) == ("down", True)

    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"ssh://127.0.0.1:{silent.getsockname()[1]}/place"
        assert failure(address, sshd.environment(), timeout_seconds=0.3).kind == "slow"

    assert "Install OpenSSH" in failure(f"{sshd.url}/place", {"PATH": str(tmp_path)}).remedy


@pytest.mark.parametrize("greeting", ["Welcome back!", r"\0\0\0\2\2\0", r"\0\0\0\5\2\0\0\0\6"])
def test_an_answer_that_is_not_sftp(tmp_path, greeting):
    (tmp_path / "ssh").write_text(f"#!/bin/sh\nprintf '{greeting}'\nexec /bin/cat >/dev/null\n")
    (tmp_path / "ssh").chmod(0o700)
    assert "start-up files" in failure("ssh://127.0.0.1/place", {"PATH": str(tmp_path)}).remedy


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_or_frozen_connection_is_replaced(sshd, tmp_path, number):
    before = set(children(os.getpid()))
    place = open_place(f"{sshd.url}{tmp_path}", environment=sshd.environment(), timeout_seconds=3)
    with closing(place):
        place.create()
        place.put("a", b"x")
        (ssh,) = set(children(os.getpid())) - before
        os.kill(ssh, number)
        if number == signal.SIGSTOP:
            with pytest.raises(PlaceError, match="did not answer"):
                place.get("a")
        else:
            eventually(lambda: ") Z " in Path(f"/proc/{ssh}/stat").read_text())
        assert place.get("a") == b"x"
        assert ssh not in children(os.getpid())


def test_a_server_that_only_lets_one_read(tmp_path):
    with running(Sshd, sftp="-R") as server:
        assert failure(f"{server.url}{tmp_path}", server.environment()).kind == "denied"


def test_a_server_without_the_extensions_of_openssh(tmp_path):
    with running(Sshd, sftp="-P posix-rename,fsync,statvfs") as server:
        place = open_place(f"{server.url}{tmp_path}", environment=server.environment())
        with closing(place):
            place.create()
            place.put("a/1", b"old")
            place.put("a/1", b"new")
    assert [path.read_bytes() for path in (tmp_path / "a").iterdir()] == [b"new"]
