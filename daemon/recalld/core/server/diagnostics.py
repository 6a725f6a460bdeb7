"""The daemon's own log. It holds counts, names of methods and places in code, never users' text."""

import os
import sys
import traceback
from datetime import UTC, datetime
from typing import Any, Literal

import structlog
from structlog.typing import EventDict

from recalld.core.config import Config, Section

_SYSLOG_PRIORITIES = {"debug": 7, "info": 6, "warning": 4, "error": 3, "critical": 2}


class LogSettings(Section):
    table = "log"
    level: Literal["debug", "info", "warning", "error"] = "info"
    """How much the daemon says of its own work."""


def configure(settings: LogSettings) -> None:
    structlog.configure(
        processors=[structlog.processors.add_log_level, _locate_exception, *_renderers()],
        wrapper_class=structlog.make_filtering_bound_logger(settings.level),
        logger_factory=lambda *_: _Stderr(),
    )


class _Stderr:
    """A full disk or a closed terminal must not turn a log line into a failure."""

    def _write(self, line: str) -> None:
        try:
            os.write(sys.stderr.fileno(), f"{line}\n".encode(errors="replace"))
        except OSError:
            return

    debug = info = warning = error = critical = _write


def _locate_exception(_logger: Any, _method: str, event: EventDict) -> EventDict:
    """Say what was raised and where. An exception's message may quote its input, so omit it."""
    if event.pop("exc_info", None) and (error := sys.exception()):
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        event["error"] = type(error).__name__
        event["where"] = locate(error)
    return event


def locate(error: BaseException) -> str:
    frames = reversed(traceback.extract_tb(error.__traceback__)[-6:])
    return " < ".join(f"{'/'.join(f.filename.split('/')[-2:])}:{f.lineno}" for f in frames)


def _renderers() -> list[Any]:
    logfmt = structlog.processors.LogfmtRenderer(
        key_order=["at", "level", "event"], drop_missing=True
    )
    if _writes_to_journal():
        # The journal adds the time, and reads a line's priority from its prefix.
        return [lambda *args: f"<{_SYSLOG_PRIORITIES[args[2].pop('level')]}>{logfmt(*args)}"]
    if sys.stderr.isatty():
        stamp = structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=False)
        return [stamp, structlog.dev.ConsoleRenderer(colors="NO_COLOR" not in os.environ)]
    return [lambda _l, _m, event: {**event, "at": f"{datetime.now(UTC):%FT%TZ}"}, logfmt]


def _writes_to_journal() -> bool:
    stderr = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{stderr.st_dev}:{stderr.st_ino}"


def announce(config: Config) -> None:
    """Log as the settings say, beginning with what is wrong with them."""
    configure(config[LogSettings])
    for warning in config.settings.warnings:
        structlog.get_logger().warning("configuration", problem=warning)
