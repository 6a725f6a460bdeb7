"""What a new reading of a file changes. Pure.

A purge leaves nothing of a note but its size. While the file still has a note of that size, the
purged one has not been reworded, so the other new notes are others. If it has none, any new note
may be the rewording, and all are kept out. From then on only a note of its size is.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.features.notes.events import Held
from recalld_protocol.common import Classification


@dataclass(frozen=True)
class Draft:
    """`size` leaves the headings out, so that it survives a change of those."""

    content: str
    size: int
    folder: str | None


@dataclass
class Changes:
    standing: list[Held] = field(default_factory=list)
    new: list[Draft] = field(default_factory=list)
    gone: list[Held] = field(default_factory=list)
    kept_out: int = 0


class Levels:
    """The classifications of some texts, which also hold for their rewordings."""

    def __init__(self, texts: Iterable[tuple[str, Classification]]) -> None:
        self._raised = [(_words(text), level) for text, level in texts if level != "normal"]

    def of(self, text: str) -> Classification:
        """A rewording has at least half of the words that the two have between them."""
        own = _words(text)
        alike = (level for words, level in self._raised if 2 * len(own & words) >= len(own | words))
        return markers.strictest("normal", *alike)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", markers.bare(text).casefold()))


def between(
    known: Mapping[Held, set[str]], erased: Sequence[Held], drafts: Sequence[Draft], *, closed: bool
) -> Changes:
    """`known` has each note's wordings. If `closed`, what is new may never be stored."""
    changes, unmatched = Changes(), []
    by_text = {text: held for held, texts in known.items() for text in texts}
    for draft in drafts:
        if held := by_text.get(" ".join(draft.content.split())):
            changes.standing.append(held)
        else:
            unmatched.append(draft)
    expected = Counter(each.size for each in erased if not each.left)
    lost = expected - Counter(each.size for each in unmatched)
    waiting, sizes = sorted(erased, key=lambda each: each.left), {each.size for each in erased}
    for draft in unmatched:
        if closed or lost or draft.size in sizes:
            same = next((each for each in waiting if each.size == draft.size), None)
            changes.standing.append(waiting.pop(waiting.index(same)) if same else Held(draft.size))
            changes.kept_out += 1
        else:
            changes.new.append(draft)
    standing = set(changes.standing)
    changes.gone = [each for each in (*known, *waiting) if each.id and each not in standing]
    changes.standing = [replace(each, left=False) for each in changes.standing]
    # A file may be empty for a moment, while it is written anew.
    changes.standing += [each for each in waiting if not (drafts or each.left)]
    return changes
