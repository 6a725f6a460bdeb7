"""Whether a file is still the one that was talked about. Pure."""

import re
from collections.abc import Callable
from dataclasses import dataclass

_PATH = re.compile(r"(?<![\w./@:-])/?(?:[\w.@-]{1,100}/){0,20}[\w.-]{0,100}\w\.[A-Za-z]\w{0,9}\b")
_WORDY = re.compile(r"\w")
_LINES_MIN = 3
_KEPT_SHARE_MIN = 0.35


@dataclass(frozen=True)
class Versions:
    """A file `now`, and `before` and `after` its first commit since some time.

    Without such a commit, `before` is its last committed version. None means that git has none.
    """

    now: str
    before: str | None = None
    after: str | None = None


@dataclass(frozen=True)
class Gone:
    """A missing file that git never `knew` here may just be on another branch."""

    knew: bool
    moved_to: str | None = None


def mentioned(text: str) -> list[str]:
    return list(dict.fromkeys(path.removeprefix("./") for path in _PATH.findall(text)))


def is_rewritten(versions: Versions, written: Callable[[], str]) -> bool:
    """`written` gives the last edits up to that time, which may have been committed only later."""
    now = _lines(versions.now)
    if versions.after is not None and _is_lost(_lines(versions.after), now):
        return True
    if versions.before is None:
        own = _lines(written())
        # Without git, only an edit that made up much of the file stands for it.
        return _is_lost(own, now) and _size(own) >= _size(now) * _KEPT_SHARE_MIN
    before = _lines(versions.before)
    if not _is_lost(before, now):
        return False
    own = _lines(written()) - before
    return not own or _size(own & now) < _size(own) * _KEPT_SHARE_MIN


def _is_lost(then: set[str], now: set[str]) -> bool:
    return len(then) >= _LINES_MIN and _size(then & now) < _size(then) * _KEPT_SHARE_MIN


def _lines(text: str) -> set[str]:
    """A formatter's changes of spacing and quotation marks rewrite nothing."""
    plain = text.replace("'", '"').splitlines()
    return {"".join(line.split()).rstrip(",;") for line in plain if _WORDY.search(line)}


def _size(lines: set[str]) -> int:
    return sum(map(len, lines))
