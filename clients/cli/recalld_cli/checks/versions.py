"""Whether a harness is of the release that recalld was checked against."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from recalld_cli.checks.findings import Finding
from recalld_harnesses.shared.harness import Harness

_VERSION = re.compile(r"(\d+\.\d+)\.\d+")
_ANSWER_SECONDS = 5


class _Package(msgspec.Struct):
    version: str
    bin: str | dict[str, str]


def unknown(harness: Harness) -> Iterator[Finding]:
    """Patch releases count as the same."""
    if not (harness.tested_version and (program := shutil.which(harness.program))):
        return
    found = _VERSION.search(_packaged(program) or _asked(program))
    if found and not harness.tested_version.startswith(f"{found[1]}."):
        yield Finding(
            f"{harness.name} version",
            "warn",
            f"{harness.title} is {found[0]}, and recalld was checked with"
            f" {harness.tested_version}. What it does not understand is skipped.",
            "If its sessions are not recorded or get no memory, upgrade recalld.",
        )


def _packaged(program: str) -> str | None:
    """npm's record saves starting the program, which takes some of them many seconds."""
    path = Path(program).resolve()
    for folder in (each for each in path.parents if "node_modules" in each.parent.parts):
        with suppress(OSError, msgspec.DecodeError):
            content = (folder / "package.json").read_bytes()
            return msgspec.json.decode(content, type=_Package).version
    return None


def _asked(program: str) -> str:
    try:
        return subprocess.run(
            [program, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_ANSWER_SECONDS,
            check=False,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired):
        return ""
