"""`recall hook`: what Claude Code and Codex run at each event.

It runs with every prompt, so it imports next to nothing and leaves the thinking to the daemon.
Whatever happens, it exits 0 by its deadline.
"""

import json
import os
import signal
import sys

from recalld_cli.hook import payloads
from recalld_cli.hook.exchange import Unanswered, exchange
from recalld_protocol import limits, overrides, processes
from recalld_protocol.paths import Paths

# Past the exchange's deadline, this is for leaving a note and starting the daemon.
_AFTERWARDS_SECONDS = 1


def run(harness: str) -> None:
    # This also ends a wait for stdin, or for a file system that hangs.
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.setitimer(signal.ITIMER_REAL, payloads.deadline(None) + _AFTERWARDS_SECONDS)
    try:
        data = sys.stdin.buffer.read(limits.HOOK_PAYLOAD_BYTES_MAX + 1)
        if len(data) > limits.HOOK_PAYLOAD_BYTES_MAX:
            _skip(f"it is over the limit of {limits.HOOK_PAYLOAD_BYTES_MAX} bytes")
        else:
            _handle(harness, json.loads(data.decode("utf-8-sig", "replace")))
    except Exception as error:
        _skip(type(error).__name__)


def _skip(cause: str) -> None:
    print(f"recall hook: the event was skipped: {cause}", file=sys.stderr)


def _handle(harness: str, payload: dict[str, object]) -> None:
    if not (event := payloads.parse(harness, payload)):
        return
    if harness == "codex" and (server := processes.shared_server(os.getpid())):
        event.report["overrides"] = _terminal_overrides(server, event)
    paths = Paths()
    try:
        answer = payloads.answer(event, exchange(paths, event))
    except Unanswered as unanswered:
        from recalld_cli.hook import fallback

        answer = fallback.handle(paths, event, unanswered)
    if answer:
        sys.stdout.buffer.write(json.dumps(answer, ensure_ascii=False).encode(errors="replace"))
        sys.stdout.flush()
    if event.name == "SessionEnd" and (said := answer.get("systemMessage")):
        # No conversation is left to show it in.
        print(said, file=sys.stderr)


def _terminal_overrides(
    server: processes.Process, event: payloads.Event
) -> "dict[str, str] | None":
    """The launch's variables, which ours are not. None keeps those of the session's start."""
    if event.report["occasion"] not in ("start", "resume"):
        return None
    found = processes.terminals(server, event.report["cwd"]) or processes.terminals(server)
    launches = [processes.variables(each, overrides.PREFIXES) for each in found]
    return overrides.common_to(launches) if launches else None
