"""Printing. rich takes as long to load as Python does to start, so JSON goes without it."""

import re
import sys
import threading
from collections.abc import Iterable, Sequence
from datetime import datetime
from importlib import import_module
from typing import Any

import msgspec

from recalld_protocol.bank import Outbox
from recalld_protocol.entries import Hit
from recalld_protocol.errors import RecallError

Part = str | tuple[str, str]

_C1 = re.compile("[\x7f-\x9f]")


def load_meanwhile() -> None:
    """For a command that is about to wait for the daemon."""
    threading.Thread(target=import_module, args=["recalld_cli.terminal"]).start()


def _print(*parts: Part, aside: bool = False, highlighted: Sequence[str] = ()) -> None:
    from recalld_cli import terminal

    shown = terminal.styled(*parts)
    if highlighted:
        shown.highlight_words(highlighted, "bold", case_sensitive=False)
    (terminal.stderr if aside else terminal.stdout).print(shown)


def say(*parts: Part) -> None:
    _print(*parts)


def warn(message: str) -> None:
    _print((message, "yellow"), aside=True)


def note(message: str) -> None:
    _print((message, "dim"), aside=True)


def fail(error: RecallError) -> None:
    _print(("error: ", "bold red"), error.message, aside=True)
    if current := error.details.get("current"):
        _print(f"Revision {current['revision']} says: {current['content']}", aside=True)
    if error.hint:
        _print((error.hint, "dim"), aside=True)


def print_json(value: Any) -> None:
    text = _C1.sub(lambda found: f"\\u{ord(found[0]):04x}", msgspec.json.encode(value).decode())
    sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.buffer.flush()


def indented(text: str, highlighted: Sequence[str] = ()) -> None:
    _print("\n".join(f"  {row}".rstrip() for row in text.splitlines()), highlighted=highlighted)


def table(rows: Iterable[Sequence[object]], heading: Sequence[str] = ()) -> None:
    """Columns that are never cut or wrapped, so that ids can be copied."""
    from recalld_cli.terminal import width_of

    cells = [
        ["-" if cell is None else str(cell) for cell in row]
        for row in (*([heading] if heading else ()), *rows)
    ]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        padded = (
            cell + " " * (width - width_of(cell)) for cell, width in zip(row, widths, strict=True)
        )
        say(("  ".join(padded).rstrip(), "dim" if heading and not number else ""))


def when(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment and 1 < moment.year < 9999 else "-"


def counted(number: int, singular: str, plural: str | None = None) -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def entries(number: int) -> str:
    return counted(number, "entry", "entries")


def time_left(seconds: int | None) -> str:
    if not seconds:
        return ""
    return (
        f", about {counted(round(seconds / 60), 'minute')}" if seconds > 60 else ", under a minute"
    )


def bank_backlog(outbox: Outbox) -> str:
    parts = {
        "being processed": outbox.processing,
        "to erase": outbox.to_erase,
        "given up": outbox.failed,
    }
    details = "".join(f", {count:,} {state}" for state, count in parts.items() if count)
    return f"{outbox.backlog:,} waiting{details}"


def hits(found: Sequence[Hit], query: str = "") -> None:
    words = re.findall(r"\w{3,}", query)
    for number, hit in enumerate(found):
        if number:
            say("")
        source = (
            f"{hit.path}:{hit.line}" if hit.path else f"session {hit.session} entry {hit.entry}"
        )
        labels = "".join(f"  [{label}]" for label in hit.labels)
        labels += f"  {counted(hit.support, 'source')}" if hit.support else ""
        say(
            (when(hit.at), "green"),
            f"  {hit.author or hit.role or hit.kind}  ",
            (hit.id or hit.handle or "", "cyan"),
            (labels, "yellow"),
            ("" if hit.id else f"  {source}", "dim"),
        )
        if hit.request:
            say((f"  asked: {hit.request}", "dim"))
        indented(hit.text, words)
        if hit.context:
            say((f"  note: {hit.context}", "dim"))
        if hit.parts and hit.path:
            say((f"  session {hit.session} entry {hit.entry}", "dim"))
        if hit.parts:
            parts = sorted(hit.parts.items(), key=lambda part: -abs(part[1]))
            say(
                (
                    f"  score {hit.score:.2f} = " + ", ".join(f"{n} {v:+.2f}" for n, v in parts),
                    "dim",
                )
            )


def episodes(found: Sequence[Hit]) -> None:
    for number, hit in enumerate(found):
        if number:
            say("")
        say(
            (when(hit.at), "green"),
            f"  {hit.harness}  ",
            (hit.handle or "", "cyan"),
            (f"  {hit.branch}" if hit.branch else "", "dim"),
            ("".join(f"  [{label}]" for label in hit.labels), "yellow"),
        )
        indented(hit.text)
        if hit.context:
            say((f"  note: {hit.context}", "dim"))


def more(next_offset: int | None) -> None:
    if next_offset is not None:
        warn(f"There is more: add --offset {next_offset}.")
