"""The lines of a failed command's output that name a cause, and recognising them again. Pure."""

import hashlib
import re
from typing import NamedTuple

from recalld.core.text.stopwords import STOPWORDS
from recalld.features.sessions import verdicts

_LINE_CHARS_MAX = 400
_LINES_MAX = 30
_KEY_BYTES = 7

_COMPLAINS = re.compile(
    r"error|exception|fatal|panic|cannot|can't|could ?n.t|unable|not found|no such|missing|denied"
    r"|refused|unknown|unrecogni[sz]ed|invalid|undefined|fail|not (?:set|installed|allowed|running)"
    r"|is required|does not|\.\w+:\d+:\d+: ",
    re.IGNORECASE,
)
# A task runner puts the task's name before each line.
_TASK = re.compile(r"^(?:\[[\w:@/. -]+\] +|[\w@/.-]+[: ][a-z][a-z:-]*: (?=.*(?i:error)))")
_PLACE = re.compile(r"^\S+\.\w+(?::\d+){1,2}:? |^\S+\(\d+,\d+\): | from '[^']*'$|^\(eval\):\S* ")
_LOCATION = re.compile(r"\.\w+(?::\d+:|\(\d+,\d+\))")
# Quoted source, stack frames, advice, and summaries that follow any cause.
_NO_CAUSE = re.compile(
    r"""^(?:\d+ +\||[>$|#+^]|at |File "|raise |throw |(?:warn\w*|hint|note|help|info|usage)\b)"""
    r"|^(?:Traceback|CONFLICT|Automatic merge)|exit(?:ed)?(?: with)? (?:code|status)|exited \("
    r"|(?:task|command|script|build|run|job|step|setup)s? +failed|\*\*\* |\b\d+ (?:fail|error)"
    r"|^FAIL\s+\S+\s+[\d.]+s|^Failed: |failed to push some|could not compile|complete log|--verbose"
    r"|npm (?:error|ERR!) (?:code|path|command)|\bfail\s+\d|expect\(|too many errors"
    r"|could not apply|\{$|unhandled error|errors were emitted",
    re.IGNORECASE,
)
_NAMES_TEST = re.compile(r"--- FAIL|\(fail\)|^FAIL(?:ED)?\b|^not ok\b|^[✗✖×]")
_FOLDERS = re.compile(r"(?<![\w@.:/-])~?/(?:[\w@.+-]+/)+")
_VARYING = re.compile(r"\b(?=[a-f]*\d)[\da-f-]{7,}\b|(?<![\w:])(?<!port )[\d.]+(?:m?s)?\b")
_WORD = re.compile(r"[^\W_]{2,}")
_GENERIC = STOPWORDS | frozenset(
    """
    error errors err exception fatal panic fail fails failed failure failures failing cannot could
    unable found missing denied refused unknown unexpected invalid undefined null none nil true
    false test tests assert assertion assertionerror expect expected received got want actual equal
    file files directory command permission connection operation timeout timed request internal
    server something went wrong occurred check checks lint compilation compile build run running
    process npm bash sh zsh line syntax type value argument arguments runtime problem problems see
    above output details log logs result status code ci typeerror valueerror runtimeerror errno
    json parse syntaxerror eof end input token identifier enoent open
    """.split()
)


class Line(NamedTuple):
    """It is `located` if it names a line of source."""

    text: str
    located: bool


def of(output: str) -> dict[int, Line]:
    """The first few, each by a key that is the same in another run, folder or worktree.

    That a test failed names no cause: the next time it fails for another reason.
    """
    found: dict[int, Line] = {}
    for whole in verdicts.plain(output).splitlines():
        if len(whole) > _LINE_CHARS_MAX or not _COMPLAINS.search(whole):
            continue
        line = _TASK.sub("", whole.strip()).strip()
        if _NO_CAUSE.search(line) or _NAMES_TEST.search(line) or verdicts.PASSING_LINE.search(line):
            continue
        located = bool(_LOCATION.search(line))
        line = " ".join(_FOLDERS.sub("", _PLACE.sub("", line)).split())
        words = _WORD.findall(_VARYING.sub("", line).lower())
        if len(words) > 1 and not _GENERIC.issuperset(words):
            digest = hashlib.blake2b(" ".join(words).encode(), digest_size=_KEY_BYTES).digest()
            found.setdefault(int.from_bytes(digest), Line(line, located))
            if len(found) == _LINES_MAX:
                break
    return found
