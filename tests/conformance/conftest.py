import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.support import toolchains
from tests.support.daemon import Daemon
from tests.support.toolchains import ROOT


@pytest.fixture(scope="module")
def shared_daemon():
    with Daemon() as daemon:
        yield daemon.start()
        assert "a request failed" not in daemon.stderr


@pytest.fixture(scope="session")
def driver_command(tmp_path_factory):
    """The command line of the driver for a client, built at most once."""

    @cache
    def command(client):
        if client == "typescript":
            node = toolchains.node("Testing the TypeScript client")
            return [node, ROOT / "clients/typescript/test/driver.ts"]
        if client == "go":
            return [_build_go_driver(tmp_path_factory.mktemp("go") / "driver")]
        return [sys.executable, Path(__file__).with_name("python_driver.py"), client]

    return command


def _build_go_driver(program):
    go = toolchains.go("Testing the Go client")
    subprocess.run(
        [go, "build", "-buildvcs=false", "-o", program, "./internal/driver"],
        cwd=ROOT / "clients/go",
        env={"GOCACHE": str(ROOT / ".cache/go"), **os.environ, "CGO_ENABLED": "0"},
        check=True,
    )
    return program
