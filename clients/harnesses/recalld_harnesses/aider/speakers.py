"""Who wrote each line of Aider's history. Pure.

`#### ` marks the user and `> ` the program, but a model's Markdown has both too. Aider ends its own
lines with two spaces. Where an editor has trimmed those, only code fences tell them apart.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

Speaker = Literal["user", "program", "model"]


class Run(NamedTuple):
    """Lines of one speaker, without their marks. `line` is the number of the first."""

    speaker: Speaker
    line: int
    text: str


def runs(lines: Sequence[str], first_line: int) -> Iterator[Run]:
    marked = enumerate(_marked(lines), first_line)
    for speaker, group in groupby(marked, lambda each: each[1][0]):
        numbered = [(number, text) for number, (_, text) in group]
        if line := next((number for number, text in numbered if text.strip()), None):
            yield Run(speaker, line, "\n".join(text for _, text in numbered).strip())


def _marked(lines: Sequence[str]) -> Iterator[tuple[Speaker, str]]:
    trimmed = not any(line.endswith("  ") for line in lines)
    fenced, before, spoke = False, "", "model"
    for line in lines:
        own = not fenced if trimmed else line.endswith("  ")
        speaker: Speaker = "model"
        if own and (line.startswith("#### ") or line == "####"):
            speaker, text = "user", line[5:].rstrip()
        elif own and (line.startswith("> ") or line == ">"):
            speaker, text = "program", line[2:].rstrip()
        elif spoke == "program" and (line or not (trimmed or before.endswith("  "))):
            # Only the first line of a long notice is marked. A reply follows an empty line.
            speaker, text = "program", line.rstrip()
        else:
            text, fenced = line, fenced != line.startswith("```")
        before, spoke = line, speaker
        yield speaker, text
