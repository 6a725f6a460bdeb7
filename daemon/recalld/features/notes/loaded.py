"""Which imported notes a session's harness loads by itself, and so is never given."""

import os
import re
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import recalld_harnesses as harnesses
from recalld.core.host import deadline
from recalld.core.privacy import markers
from recalld.features.notes.storing import TAG
from recalld.features.sessions.events import Described
from recalld_harnesses.shared.notes import Notes, text_of
from recalld_protocol.memory import Memory


class Loaded:
    """For one request. The files are read only if a note is asked about."""

    def __init__(self, about: Described | None) -> None:
        self._about = about

    def __contains__(self, memory: object) -> bool:
        about = self._about
        if not (isinstance(memory, Memory) and TAG in memory.tags and memory.source and about):
            return False
        if about.harness not in harnesses.NAMES:
            return False
        if f"harness:{about.harness}" in memory.auto_tags:
            return True
        source, notes = Path(memory.source), harnesses.named(about.harness).notes
        if notes.loads_later(source) and about.root and source.is_relative_to(about.root):
            return True
        paths, words = self._files
        title, _, rest = memory.content.partition("\n")
        # The same lines may stand in a copy, or in this worktree's own version of the file.
        said = _words(rest if title.endswith(":") and rest else memory.content)
        return memory.source in paths or f" {said} " in words

    @cached_property
    def _files(self) -> tuple[set[str], str]:
        if (about := self._about) and about.cwd:
            notes = harnesses.named(about.harness).notes
            with suppress(TimeoutError, OSError):
                return deadline.look(
                    f"{about.cwd}/*.md", partial(_read, notes, about.cwd, about.root)
                )
        return set(), ""


def _read(notes: Notes, cwd: str, root: str | None) -> tuple[set[str], str]:
    paths, texts = set(map(os.path.realpath, notes.loaded(cwd, root or cwd))), []
    for path in paths:
        with suppress(OSError, ValueError):
            texts.append(_words(text_of(path)))
    return paths, f" {' | '.join(texts)} "


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", markers.bare(text)))
