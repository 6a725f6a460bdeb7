"""A finding as a hit: what was asked, and what the agent concluded about this file."""

import os

import apsw
from msgspec.structs import replace

from recalld.features.episodes import excerpts, topics, work
from recalld.features.episodes.cutting import Turn
from recalld.features.history import evidence
from recalld.features.why.search import Finding
from recalld_protocol.entries import Hit

_CODE_CHARS = 3000
_CODE_WEIGHT = 0.15
_COMMITS_SHOWN = 2
_FILES_SHOWN = 3


def hit(db: apsw.Connection, found: Finding, asked: str | None) -> Hit:
    """The files are named only where they are not the one `asked` for."""
    main = _main_turn(found)
    later = found.turns[found.turns.index(main) :]
    told = next(
        (turn for turn in later if turn.result.statements and not _is_other(turn, main)), main
    )
    paths = list(dict.fromkeys(edit.path for edit in found.edits))
    wanted = dict.fromkeys(topics.of(work.text_of(db, found.edits)[:_CODE_CHARS]), _CODE_WEIGHT)
    for path in paths[:_FILES_SHOWN]:
        wanted |= dict.fromkeys(topics.of(os.path.splitext(os.path.basename(path))[0]), 1.0)
    commits = dict.fromkeys(f"{each.hash[:7]} {each.subject}".strip() for each in found.commits)
    more = len(paths) - _FILES_SHOWN
    lines = {
        "Asked": main.result.request,
        "Result": excerpts.conclusion(told.result.statements, wanted),
        "Committed": "; ".join(list(commits)[:_COMMITS_SHOWN]),
        "Edited": (", ".join(paths[:_FILES_SHOWN]) + f" and {more} more" * (more > 0))
        * (paths != [asked]),
    }
    text = "\n".join(f"{label}: {line}" for label, line in lines.items() if line)
    cited = evidence.cite(db, found.session, told.result.cited, text, text)
    labels = found.labels or ["only committed it"] * (not found.edits)
    return replace(cited, labels=[*cited.labels, *labels])


def _main_turn(found: Finding) -> Turn:
    def share(turn: Turn) -> tuple[int, int]:
        edits = sum(edit in found.edits for edit in turn.edits)
        return edits, sum(commit in found.commits for commit in turn.commits)

    return max(found.turns, key=share)


def _is_other(turn: Turn, main: Turn) -> bool:
    """Where the agent was interrupted, a later turn concludes the same request."""
    return turn.result.request != main.result.request
