"""What a hook does without the daemon: leave it a note, start it, and read the rules itself."""

import json
import os
import re
import zlib
from contextlib import suppress

from recalld_cli.hook import payloads
from recalld_cli.hook.exchange import Unanswered
from recalld_client import launch, offline
from recalld_protocol import limits, processes
from recalld_protocol.paths import Paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NOTED = ("session", "harness", "cwd", "transcript", "subagent_transcript", "overrides")
_UNAVAILABLE = (
    "Long-term memory (recalld) is unavailable just now: {}. Do not take it to be empty,"
    " and tell the user if the task depends on it."
)
_NO_RULE = re.compile(r"(?s:<!--.*?-->)|^[ \t]*(?:#.*|[-*_= \t]{3,}|```\w*)$", re.MULTILINE)
_RULE = re.compile(
    r"^[ \t]*(?:(?:[-*+•]|\d+[.)])\s+)?"
    r"(?:\\?\[[mh]\\?_[\w-]+\\?\] *)?(?:\\?\[p=(\d+)\\?\] *)?(\S.*)",
    re.MULTILINE,
)
_SPAN = re.compile(r"(\[(?:recalld|ds4):).*?\[/(?:recalld|ds4):", re.IGNORECASE | re.DOTALL)
_OWN_TAG = re.compile(r"<(?=\s*/?\s*recalld-memory)", re.IGNORECASE)


def handle(paths: Paths, event: payloads.Event, why: Unanswered) -> "dict[str, Any]":
    with suppress(OSError):
        _leave_note(paths, event)
    if why.absent:
        launch.start_in_background(paths)
    occasion = event.report["occasion"]
    # A daemon that is only busy has given the rules before, and a prompt can do without recall.
    if occasion in ("activity", "tool") or (occasion == "prompt" and why.late):
        return {}
    barred = why.forbidden or offline.mentions(paths, "default_classification")
    lines = [
        _UNAVAILABLE.format(_inert(why.cause[:300])),
        *([] if barred else _rule_lines(paths)),
    ]
    block = "\n".join(('<recalld-memory standing="true">', *lines, "</recalld-memory>"))
    return payloads.worded(
        event, block, f"Memory is unavailable: {why.cause}. Run `recall doctor`."
    )


def _leave_note(paths: Paths, event: payloads.Event) -> None:
    """One for each transcript and launch, however many hooks miss the daemon."""
    note = {name: event.report[name] for name in _NOTED}
    name = json.dumps({**note, "cwd": None}).encode()
    path = os.path.join(paths.spool, f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}")
    note["process"] = processes.harness_process(os.getpid(), note["harness"], note["cwd"])
    note["ended"] = event.lifecycle == "quit"
    os.umask(0o077)
    os.makedirs(paths.spool, exist_ok=True)
    with open(f"{path}.{os.getpid()}.tmp", "w") as file:
        json.dump(note, file)
    os.replace(file.name, f"{path}.json")


def _rule_lines(paths: Paths) -> list[str]:
    """The highest priorities that fit."""
    try:
        with open(paths.rules, encoding="utf-8-sig") as file:
            text = file.read(limits.RULES_CHARS_MAX * 100)
    except FileNotFoundError:
        return []
    except (OSError, UnicodeDecodeError):
        return [f"The user's rules in {paths.rules} cannot be read as UTF-8 text."]
    # A span of several lines becomes one marked line.
    text = _SPAN.sub(r"\1", text)
    found = [
        each for each in _RULE.findall(_NO_RULE.sub("", text)) if not offline.MARKER.search(each[1])
    ]
    lines, room = [], payloads.CONTEXT_BYTES - 1000
    for _, rule in sorted(found, key=lambda each: -int(each[0] or 50)):
        line = f"- {_inert(rule.strip())}"
        if (size := len(json.dumps(line, ensure_ascii=False).encode())) <= room:
            lines.append(line)
            room -= size
    if len(lines) < len(found):
        lines.append(f"{len(found) - len(lines)} more did not fit. They are in {paths.rules}.")
    return ["The user's standing rules:", *lines] if lines else []


def _inert(text: str) -> str:
    return _OWN_TAG.sub("&lt;", text)
