"""Running git in a folder that may be someone else's."""

import os
import subprocess
from typing import NamedTuple

# The log that `changes` reads.
LOG = (
    *("log", "--raw", "--root", "--no-abbrev", "--no-color", "--encoding=UTF-8", "-z"),
    "--format=%x00%x01%H %at %ct%n%B",
)
_SETTINGS = ("core.fsmonitor=", "log.showSignature=false", "log.follow=false")


class Change(NamedTuple):
    """What a commit did to one file. Times are microseconds, and a rebase leaves `at` as it is.

    `before` and `after` are the ids of its contents. A file that was renamed has a `source`.
    """

    hash: str
    at: int
    committed_at: int
    message: str
    path: str
    before: str | None
    after: str | None
    source: str | None


class Failed(Exception):
    """Its text is the cause, in one line."""


def run(folder: str, *arguments: str, seconds: float) -> bytes:
    """A repository's config can name programs, for a file monitor, a signature or a lazy fetch."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", *(word for each in _SETTINGS for word in ("-c", each)), *arguments],
            cwd=folder,
            env={**environment, "GIT_ALLOW_PROTOCOL": ""},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
        )
    except OSError as error:
        raise Failed(f"{error.filename}: {error.strerror}") from error
    except subprocess.TimeoutExpired as error:
        raise Failed(f"it took over {seconds:g} seconds") from error
    if done.returncode:
        raise Failed(done.stderr.decode(errors="replace").strip().partition("\n")[0])
    return done.stdout


def changes(log: bytes) -> list[Change]:
    """From the output of `LOG`. A merge has none."""
    found = []
    for commit in os.fsdecode(log).split("\0\x01")[1:]:
        head, *rest = commit.split("\0")
        stamps, _, message = head.partition("\n")
        hash, at, committed_at = (*stamps.split(), "0", "0")[:3]
        times = int(at) * 10**6, int(committed_at) * 10**6
        text = os.fsencode(message).decode(errors="replace").strip()
        fields = iter(rest)
        for field in filter(lambda each: each.lstrip().startswith(":"), fields):
            *_, before, after, status = field.split()
            source = next(fields) if status[0] in "RC" else None
            blobs = (blob if blob.strip("0") else None for blob in (before, after))
            renamed = source if status[0] == "R" else None
            found.append(
                Change(hash, *times, text, next(fields), next(blobs), next(blobs), renamed)
            )
    return found
