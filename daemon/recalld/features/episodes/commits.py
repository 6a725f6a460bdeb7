"""The commits that a command made. Pure."""

import re
from typing import NamedTuple

from recalld.features.sessions.activity import Ran

PRINTED = re.compile(r"^\[[^\s\]]+(?: [^\]\n]{1,20})? ([\da-f]{7,40})\] (.+)", re.MULTILINE)
SCRATCH_REPOSITORY = re.compile(r"\bgit init\b|\bmktemp\b|(?:\bcd|\bgit -C) \"?(?:/tmp/|\$\w)")
SUBJECT = re.compile(
    r"""git commit\b[^\n]{0,200}?"""
    r"""(?:<<-?\s*['"]?\w+['"]?\n\s*([^\n]+)|-\w*m\s+(?:"(?!\$\()([^"\n]+)|'([^'\n]+)))"""
)
_COMMITTING = re.compile(
    r"(?:^|[;&|(]) *(?:\w+=\S* )*git(?: -[cC] \S+)* (?:commit|cherry-pick|revert|rebase|merge)\b",
    re.MULTILINE,
)
_SUBJECT_CHARS_MAX = 300


class Made(NamedTuple):
    """`hash` is as short as git printed it, and empty after `--quiet`."""

    hash: str
    subject: str


def made(ran: Ran, root: str | None) -> list[Made]:
    """What git printed counts even if a later step failed, such as the push."""
    if not (step := _COMMITTING.search(ran.command)):
        return []
    # The message may say anything, and the project may itself lie in /tmp.
    setting = ran.command[: step.end()]
    if SCRATCH_REPOSITORY.search(setting.replace(root, ".") if root else setting):
        return []
    found = PRINTED.findall(ran.output)
    if not found and ran.failed is False and (message := SUBJECT.search(ran.command)):
        found = [("", message[message.lastindex or 0])] * ("nothing to commit" not in ran.output)
    return [Made(hash, subject.strip()[:_SUBJECT_CHARS_MAX]) for hash, subject in found]
