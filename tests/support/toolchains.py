"""Node and Go, from where `.ci/toolchains` installs them or else from PATH."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INSTALLED = ROOT / ".cache/toolchains/bin"


def node(purpose):
    return _require("node", "--version", (22, 19), purpose)


def go(purpose):
    return _require("go", "version", (1, 24), purpose)


def _require(name, version_argument, oldest, purpose):
    """The program's path. Without it the test is skipped, or in CI fails."""
    if program := shutil.which(name, path=os.pathsep.join([str(INSTALLED), *os.get_exec_path()])):
        said = subprocess.run([program, version_argument], capture_output=True, text=True).stdout
        if tuple(map(int, re.findall(r"\d+", said)[:2])) >= oldest:
            return program
    return missing(f"{purpose} needs {name} {oldest[0]}.{oldest[1]} or newer: run .ci/toolchains")


def missing(reason):
    if "CI" in os.environ:
        pytest.fail(reason)
    pytest.skip(reason)
