"""What a hook does without the daemon: leave it a note, start it, and read the rules itself."""

import json
import os
import re
import zlib
from contextlib import suppress

from recalld_cli.hook import events
from recalld_cli.hook.exchange import Unanswered
from recalld_client import launch, offline
from recalld_protocol.paths import Paths

_NOTED = ("session", "harness", "cwd", "transcript", "subagent_transcript", "overrides")
_UNAVAILABLE = (
    "Long-term memory (recalld) is unavailable just now: {}. Do not take it to be empty,"
    " and tell the user if the task depends on it."
)
_OWN_TAG = re.compile(r"<(?=\s*/?\s*recalld-memory)", re.IGNORECASE)


def handle(paths: Paths, event: events.Event, why: Unanswered) -> tuple[str, str]:
    """The context for the model, and a warning for the user."""
    with suppress(OSError):
        _leave_note(paths, event)
    if why.absent:
        launch.start_in_background(paths)
    occasion = event.report.occasion
    # A daemon that is only busy has given the rules before, and a prompt can do without recall.
    if occasion in ("activity", "tool", "result") or (why.late and not event.starts_session):
        return "", ""
    lines = [
        _UNAVAILABLE.format(_inert(why.cause[:300])),
        *([] if why.forbidden else _rule_lines(paths, event.harness.hooks.context_bytes)),
    ]
    block = "\n".join(('<recalld-memory standing="true">', *lines, "</recalld-memory>"))
    return block, f"Memory is unavailable: {why.cause}. Run `recall doctor`."


def _leave_note(paths: Paths, event: events.Event) -> None:
    """One for each transcript and launch, however many hooks miss the daemon."""
    note = {name: event.params[name] for name in _NOTED}
    name = json.dumps({**note, "cwd": None}).encode()
    path = os.path.join(paths.spool, f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}")
    note["process"] = event.harness.process(os.getpid(), note["cwd"])
    note["ended"] = event.report.lifecycle == "quit"
    os.umask(0o077)
    os.makedirs(paths.spool, exist_ok=True)
    with open(f"{path}.{os.getpid()}.tmp", "w") as file:
        json.dump(note, file)
    os.replace(file.name, f"{path}.json")


def _rule_lines(paths: Paths, context_bytes: int) -> list[str]:
    """The highest priorities that fit."""
    try:
        found = offline.rules(paths)
    except (OSError, ValueError) as error:
        return [f"The user's rules in {paths.rules} cannot be read: {_inert(str(error))}."]
    lines, room = [], context_bytes - 1000
    for rule in found:
        line = f"- {_inert(rule)}"
        if (size := len(json.dumps(line, ensure_ascii=False).encode())) <= room:
            lines.append(line)
            room -= size
    if len(lines) < len(found):
        lines.append(f"{len(found) - len(lines)} more did not fit. They are in {paths.rules}.")
    return ["The user's standing rules:", *lines] if lines else []


def _inert(text: str) -> str:
    return _OWN_TAG.sub("&lt;", text)
