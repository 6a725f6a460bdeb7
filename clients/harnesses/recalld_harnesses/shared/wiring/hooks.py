"""recalld's hooks among the user's. Several harnesses write them as Claude Code does."""

import os
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from recalld_harnesses.shared.wiring.harness import COMMAND, runs
from recalld_harnesses.shared.wiring.json_text import Key
from recalld_harnesses.shared.wiring.settings import JsonSettings

# The hook keeps its own, far shorter deadline; these only end one that is stuck.
# Codex allows SessionEnd no more than 3.
TIMEOUT_SECONDS = {
    "SessionStart": 10,
    "UserPromptSubmit": 10,
    "PreToolUse": 10,
    "PostToolUse": 10,
    "PostToolUseFailure": 10,
    "Stop": 10,
    "SubagentStart": 10,
    "SubagentStop": 10,
    "PreCompact": 10,
    "SessionEnd": 3,
}


class Hook(NamedTuple):
    """Without a `position`, it stands in its event's list itself, and in no group."""

    event: str
    group: int
    position: int | None
    matcher: str
    handler: dict[str, Any]
    program: str
    under: Key = ("hooks",)

    @property
    def key(self) -> Key:
        within = () if self.position is None else ("hooks", self.position)
        return (*self.under, self.event, self.group, *within)

    @property
    def entry(self) -> str:
        return f"the hook on {self.event}"


class Hooks:
    """`timeouts` has the events to wire, with the limit of each in the harness's own unit.

    `under` is where the events stand in the file.
    """

    # Shell code after the command.
    ending = ""

    def __init__(
        self,
        file: JsonSettings,
        harness: str,
        timeouts: dict[str, int] = TIMEOUT_SECONDS,
        under: Key = ("hooks",),
    ) -> None:
        self._under = under
        self._timeouts = timeouts
        self._file = file
        self._harness = harness

    def __iter__(self) -> Iterator[Hook]:
        for event in self._timeouts:
            for group in range(len(self._file.get((*self._under, event), list))):
                yield from self._ours_in(event, group)

    def entries(self) -> set[str]:
        return {hook.entry for hook in self}

    def added(self, own: set[str]) -> list[Hook]:
        return [hook for hook in self if hook.entry not in own]

    def wire(self, recall: str, tools: dict[str, str]) -> None:
        """Hooks that work stay as they are and where they are: Codex's trust depends on both.

        `tools` has the matcher for each event about tools that the harness has.
        """
        present = list(self)
        command = shlex.join([recall, "hook", self._harness]) + self.ending
        stale = [hook for hook in present if not runs(hook.program, recall)]
        for hook in stale:
            self._file.put((*hook.key, "command"), _with_program(hook, recall))
        wanted = (each for each in self._timeouts if each in tools or "ToolUse" not in each)
        missing = [each for each in wanted if all(each != hook.event for hook in present)]
        for event in missing:
            matcher = {"matcher": tools[event]} if event in tools else {}
            handler = {"type": "command", "command": command, "timeout": self._timeouts[event]}
            self._file.append((*self._under, event), self._entry(matcher, handler))
        if stale:
            self._file.changes.append(f"point the hooks at {recall}")
        if missing:
            self._file.changes.append(f"run {command} on {', '.join(missing)}")

    def unwire(self, own: set[str], *, keep_positions: bool = False) -> None:
        """With `keep_positions`, an empty group stands in for one that the user's own follow."""
        present = self.added(own)
        for hook in reversed(present):
            group = (*self._under, hook.event, hook.group)
            groups = self._file.get(group[:-1], list)
            if hook.position is None or len(groups[hook.group]["hooks"]) > 1:
                self._file.delete(hook.key)
            elif keep_positions and hook.group < len(groups) - 1:
                self._file.put(group, {"hooks": []})
            else:
                self._file.delete(group)
        if present:
            events = ", ".join(dict.fromkeys(hook.event for hook in present))
            self._file.changes.append(f"remove recalld's hooks on {events}")

    def _entry(self, matcher: dict[str, str], handler: dict[str, Any]) -> dict[str, Any]:
        return {**matcher, "hooks": [handler]}

    def _ours_in(self, event: str, group: int) -> Iterator[Hook]:
        key = (*self._under, event, group)
        for position in range(len(self._file.get((*key, "hooks"), list))):
            handler = self._file.get((*key, "hooks", position), dict)
            if program := _program(str(handler.get("command")), self._harness):
                matcher = self._file.get(key, dict).get("matcher") or ""
                yield Hook(event, group, position, matcher, handler, program, self._under)


class FlatHooks(Hooks):
    """Handlers without groups. An empty matcher takes all tools."""

    def _entry(self, matcher: dict[str, str], handler: dict[str, Any]) -> dict[str, Any]:
        return handler | (matcher if any(matcher.values()) else {})

    def _ours_in(self, event: str, group: int) -> Iterator[Hook]:
        handler = self._file.get((*self._under, event, group), dict)
        if program := _program(str(handler.get("command")), self._harness):
            yield Hook(
                event, group, None, handler.get("matcher") or "", handler, program, self._under
            )


def _program(command: str, harness: str) -> str | None:
    """Which `recall` a command runs as this harness's hook, whatever stands around it."""
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    for at, word in enumerate(words):
        if os.path.basename(word) == COMMAND and words[at + 1 : at + 3] == ["hook", harness]:
            return word
    return None


def _with_program(hook: Hook, recall: str) -> str:
    command: str = hook.handler["command"]
    for spelling in (
        f'"{hook.program}"',
        f"'{hook.program}'",
        shlex.quote(hook.program),
        hook.program,
    ):
        if f"{spelling} hook" in command:
            return command.replace(f"{spelling} hook", f"{shlex.quote(recall)} hook")
    return shlex.join(recall if word == hook.program else word for word in shlex.split(command))
