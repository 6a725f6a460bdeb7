"""The launchd agent of this installation, on macOS."""

import os
import subprocess
from typing import Any

from recalld_protocol.paths import Paths

LABEL = "local.recalld"

_LAUNCHCTL_SECONDS = 120


def file() -> str:
    return os.path.expanduser(f"~/Library/LaunchAgents/{LABEL}.plist")


def domain() -> str:
    return f"gui/{os.getuid()}"


def target() -> str:
    return f"{domain()}/{LABEL}"


def installed() -> dict[str, Any]:
    """Empty if there is no agent, or its file is damaged."""
    if not os.path.exists(file()):
        return {}
    import plistlib
    from xml.parsers.expat import ExpatError

    try:
        with open(file(), "rb") as agent:
            found = plistlib.load(agent)
    except (OSError, ValueError, ExpatError):
        return {}
    return found if isinstance(found, dict) else {}


def installed_for(paths: Paths) -> bool:
    """Whether the installed agent serves this store, and not another."""
    return installed().get("StandardErrorPath") == paths.diagnostics


def launchctl(*arguments: str) -> "subprocess.CompletedProcess[str]":
    command = ["launchctl", *arguments]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=_LAUNCHCTL_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))
