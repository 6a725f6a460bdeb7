"""`recall hook`: what a harness runs at each event.

It runs with every prompt, so it imports next to nothing and leaves the thinking to the daemon.
Whatever happens, it exits 0 by its deadline.
"""

import json
import os
import signal
import sys

from recalld_cli.hook import events
from recalld_cli.hook.exchange import Unanswered, exchange
from recalld_harnesses.shared.harness import Harness
from recalld_protocol import limits
from recalld_protocol.paths import Paths

# Past the exchange's deadline, this is for leaving a note and starting the daemon.
_AFTERWARDS_SECONDS = 1


def run(harness: Harness) -> None:
    # This also ends a wait for stdin, or for a file system that hangs.
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.setitimer(signal.ITIMER_REAL, events.deadline(None) + _AFTERWARDS_SECONDS)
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


def _handle(harness: Harness, payload: dict[str, object]) -> None:
    if not (report := harness.hooks.parse(payload)):
        return
    event, paths = events.Event(harness, report), Paths()
    try:
        context, warning = event.texts(exchange(paths, event))
    except Unanswered as unanswered:
        from recalld_cli.hook import fallback

        context, warning = fallback.handle(paths, event, unanswered)
    warning = events.warning_line(f"{event.retention_warning()} {warning}".strip())
    if answer := harness.hooks.render(report, context, warning):
        sys.stdout.buffer.write(json.dumps(answer, ensure_ascii=False).encode(errors="replace"))
        sys.stdout.flush()
    if warning and report.lifecycle == "quit":
        # No conversation is left to show it in.
        print(warning, file=sys.stderr)
