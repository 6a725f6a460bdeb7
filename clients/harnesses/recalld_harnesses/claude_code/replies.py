"""The user's words inside a tool's result: a refusal's reason, or answers to questions. Pure."""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from recalld_harnesses.shared import lines

QUESTION_TOOL = "AskUserQuestion"

_REFUSAL = re.compile(
    r"(?:The user doesn't want to|Permission for this tool use was denied)[^\n]*?"
    r"[Tt]he user said:\s*"
)
# What Claude Code puts in the user's mouth for a button, or after the user's words.
_STOCK_REASON = re.compile(
    r"\AThe user (?:wants to clarify these|has indicated they have provided enough)"
    r"|\n\nNote: The user's next message"
)
_ANSWER = re.compile(r'"="(.*?)"(?=, "|\. [A-Z]| user notes: | selected preview:|\.?\Z)', re.DOTALL)
# A wrapper's own tool for questions lists the answers under this.
_LISTED = "User responses:\n"


class _Annotation(Struct):
    notes: str | None = None


class _Answers(Struct):
    answers: dict[str, str | list[str]] = {}
    annotations: dict[str, _Annotation] | None = None


_outcomes: "msgspec.json.Decoder[_Answers | str | list[Any] | None]" = msgspec.json.Decoder(
    _Answers | str | list[Any] | None
)


def split_refusal(error: str) -> tuple[str, str]:
    """An error without the reason that the user gave, and that reason."""
    if not (refusal := _REFUSAL.match(error)):
        return error, ""
    reason = _STOCK_REASON.split(error[refusal.end() :], maxsplit=1)[0].strip()
    return (refusal[0].rstrip(), reason) if reason else (error, "")


def answers(result: str, outcome: Raw) -> str:
    """One to a line. The questions are the agent's words, and stay in the result."""
    recorded = lines.decode(_outcomes, bytes(outcome))
    if not isinstance(recorded, _Answers) or not recorded.answers:
        listed = result.startswith(_LISTED)
        return result.removeprefix(_LISTED) if listed else "\n".join(_ANSWER.findall(result))
    chosen = (a if isinstance(a, str) else ", ".join(a) for a in recorded.answers.values())
    notes = (each.notes for each in (recorded.annotations or {}).values())
    return "\n".join(filter(None, (*chosen, *notes)))
