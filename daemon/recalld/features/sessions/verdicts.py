"""Whether a command failed, which its exit status alone may not tell. Pure."""

import re
from collections.abc import Sequence

from recalld.features.sessions.activity import Ran
from recalld.features.sessions.shell import CHECKS, Step

_OUTPUT_CHARS = 30_000

PASSING_LINE = re.compile(r"\(pass\)|\bPASS(?:ED)?\b|[✓✔]|(?<![\d.])0 fail\w*$|^=== |^ok\b")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SURE_FAILURE = re.compile(
    r"\bFAIL(?:ED)?\b|^not ok\b|^Traceback\b|\b[1-9]\d* (?:fail(?:ed|ing)?\b|issues:)|^panic:"
    r"|^npm (?:error|ERR!)|\berror(?: [A-Z]+\d+|\[\w+\])?:|\] Error \d|\bERROR\b.{0,40}\bfailed"
    r"|^(?:\w+: )?[\w./-]+\.\w+:\d+:\d+: |^CONFLICT\b|^fatal:",
    re.MULTILINE,
)
_SURE_PASS = re.compile(
    r"\b(?:ok|pass(?:ed|ing)?|0 issues|success\w*|finished|done)\b", re.IGNORECASE
)


def plain(output: str) -> str:
    """Without colours, and of a long one only the ends."""
    return _COLOUR.sub("", output[:_OUTPUT_CHARS] + output[_OUTPUT_CHARS:][-_OUTPUT_CHARS:])


def failed(ran: Ran, every: Sequence[Step], last: Step, output: str) -> bool | None:
    """None if nothing tells. A command exits as its last part does, which may be `head`."""
    if ran.failed is None or (len(every) == 1 and not last.filters):
        return ran.failed
    own_status = last is every[-1] and not last.filters
    hidden = any(step.filters for step in every) or any(
        mark in ran.command for mark in (";", "||", "\n")
    )
    judged = any(
        step.purpose in CHECKS or step.filters for step in every if step.purpose != "routine"
    )
    if (ran.failed or (hidden and judged)) and _SURE_FAILURE.search(output):
        return True
    if ran.failed:
        return own_status or None
    # A filter may have cut the verdict off.
    cut = last.purpose == "test" and last.filters and not _SURE_PASS.search(output[-300:])
    return None if cut else False
