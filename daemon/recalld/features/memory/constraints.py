"""What may be saved, and what it displaces. Pure."""

import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.store.text_index import digest
from recalld_protocol import limits
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import ARCHIVE_TAG, Kind, Memory

# The ids of one project: a named one still has what was saved under its folder's id.
Home = tuple[str | None, ...]

# The reasons that recalld itself gives for a revision.
BY_HAND = "edited in MEMORY.md"
DISPLACED = "displaced from the rules"
REPLACEMENT_RETIRED = "the memory that it replaced was restored"


def normal_form(content: str) -> str:
    return " ".join(unicodedata.normalize("NFC", content).split())


def fingerprint(content: str) -> int:
    return digest(normal_form(content))


def checked_content(content: str, kind: Kind) -> str:
    if not content.strip():
        raise Refusal("invalid_params", "The content is empty.", "Give the text to remember.")
    if kind != "rule":
        return content
    if len(content.strip().splitlines()) > 1 or "\0" in content:
        raise Refusal(
            "invalid_params", "A rule is one line.", "Split it, or save it as a fact or pin."
        )
    return content.strip()


def revise(memory: Memory, at: datetime, reason: str | None, **changes: Any) -> Memory:
    return replace(memory, revision=memory.revision + 1, updated_at=at, reason=reason, **changes)


def never_lower(current: Memory, following: Memory) -> Memory:
    """`following`, classified at least as strictly as `current` is by its field or its markers."""
    level = markers.strictest(current.classification, following.classification)
    for start, stop, marked in markers.spans(current.content):
        if current.content[start:stop] not in following.content:
            level = markers.strictest(level, marked)
    return replace(following, classification=level)


def shares_place(one: Memory, other: Memory) -> bool:
    if one.scope == other.scope == "project":
        return _holds_in(one, _home(other)) or _holds_in(other, _home(one))
    return _place(one) == _place(other)


def check_expectations(current: Memory, revision: int | None, content: str | None = None) -> None:
    if revision not in (None, current.revision):
        message = f"{current.id} is at revision {current.revision}, not {revision}."
    elif content not in (None, current.content):
        message = f"{current.id} no longer has the expected content."
    else:
        return
    raise conflict(message, "Read it again, and make your change to what is there.", current)


def check_active(current: Memory) -> None:
    if current.status != "active":
        hint = f"`recall memory undo {current.id}` restores it."
        raise conflict(f"{current.id} is {current.status}.", hint, current)


def check_author(current: Memory, following: Memory) -> None:
    """What bears a teammate's name stays as they shared it, but for tags and priority."""
    level = markers.strictest(current.classification, following.classification)
    own = {"tags": following.tags, "priority": following.priority, "classification": level}
    if current.author and following != replace(current, **own):
        raise Refusal(
            "forbidden",
            f"{current.id} was shared by {current.author}, who alone can change that.",
            f"Save a memory of your own that supersedes {current.id}.",
        )


def conflict(message: str, hint: str, current: Memory) -> Refusal:
    return Refusal("conflict", message, hint, current=current)


def displaced_by(rule: Memory, others: Sequence[Memory]) -> list[Memory]:
    """The rules that must go to make room for `rule`. `others` are in order of creation.

    The limit holds for any one prompt: the global rules with those of one project.
    """
    gone: list[Memory] = []
    for home in (each for each in _homes([rule, *others]) if _holds_in(rule, each)):
        rivals = [each for each in others if _holds_in(each, home) and each not in gone]
        excess = size([rule, *rivals]) - limits.RULES_CHARS_MAX
        weaker = weakest([each for each in rivals if each.priority < rule.priority], excess)
        if (shortfall := excess - size(weaker)) > 0:
            raise Refusal(
                "rules_full",
                f"Rules may hold {limits.RULES_CHARS_MAX} characters: {shortfall} too few.",
                "Shorten it, give it a higher priority, remove a rule, or save it as a fact.",
                shortfall=shortfall,
            )
        gone += weaker
    return gone


def overflow(rules: Sequence[Memory]) -> list[Memory]:
    """The rules that must go to bring an oversized set back under the limit."""
    gone = [rule for rule in rules if len(rule.content) > limits.RULES_CHARS_MAX]
    for home in _homes(rules):
        ids = {rule.id for rule in gone}
        rivals = [each for each in rules if _holds_in(each, home) and each.id not in ids]
        gone += weakest(rivals, size(rivals) - limits.RULES_CHARS_MAX)
    return gone


def weakest(rules: Sequence[Memory], chars: int) -> list[Memory]:
    """The lowest priorities, and of those the oldest, until `chars` characters are free."""
    chosen = []
    for rule in sorted(rules, key=lambda rule: rule.priority):
        if chars <= 0:
            break
        chosen.append(rule)
        chars -= len(rule.content)
    return chosen


def archived(rule: Memory, at: datetime) -> Memory:
    tags = tuple(dict.fromkeys((*rule.tags, ARCHIVE_TAG)))
    return revise(rule, at, DISPLACED, kind="fact", tags=tags)


def size(rules: Sequence[Memory]) -> int:
    return sum(len(rule.content) for rule in rules)


def is_mirrored(memory: Memory) -> bool:
    """A hook reads the file when no daemon can say who may have what."""
    public = memory.classification == "normal"
    return public and (memory.kind, memory.scope, memory.status) == ("rule", "global", "active")


def _home(memory: Memory) -> Home:
    return () if memory.scope == "global" else (memory.project or memory.session, memory.folder)


def _homes(memories: Sequence[Memory]) -> list[Home]:
    return list(dict.fromkeys([(), *map(_home, memories)]))


def _holds_in(memory: Memory, home: Home) -> bool:
    return memory.scope == "global" or _home(memory)[0] in home


def _place(memory: Memory) -> tuple[str | None, ...]:
    holders = {
        "global": (),
        "project": (memory.project,),
        "session": (memory.session,),
        "branch": (memory.session, memory.entry),
    }
    return (memory.scope, *holders[memory.scope])
