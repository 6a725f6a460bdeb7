"""Moments as people and models write them: "2026-02-05", "yesterday 14:30", "2 hours ago". Pure."""

import re
from datetime import date, datetime, time, timedelta, tzinfo

from recalld_protocol import times
from recalld_protocol.errors import Refusal

Span = tuple[datetime, datetime]

_HINT = "Write it as 2026-02-05, 2026-02-05T14:30, yesterday, monday, last week or 2 hours ago."
_AGO = re.compile(r"(\d+|an?) ?(s|sec|second|m|min|minute|h|hr|hour|d|day|w|week)s?(?: ago)?")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_CLOCK = re.compile(r"(?:(.+?) (?:at )?)?(\d\d?)(?::(\d\d)|(?= ?[ap]m)) ?([ap]m)?")


def span(text: str, now: datetime, zone: tzinfo | None = None) -> Span:
    """Where the named time starts and ends. An instant ends where it starts.

    Words are read in the local zone. An ISO form without an offset is too, unless `zone` is given.
    """
    try:
        found = _iso(text.strip(), zone) or _spoken(" ".join(text.lower().split()), now)
    except (ValueError, OverflowError):
        found = None
    if not found:
        raise Refusal("invalid_params", f"{text[:80]!r} is not a date or time.", _HINT)
    return found


def between(
    after: str | None, before: str | None, now: datetime, zone: tzinfo | None = None
) -> tuple[datetime | None, datetime | None]:
    """From the start of one to the start of the other. A range within one day includes that day."""
    start = None if after is None else span(after, now, zone)[0]
    ends = None if before is None else span(before, now, zone)
    if not (start and ends):
        return start, ends[0] if ends else None
    for end in ends:
        if start < end:
            return start, end
    message = f"Nothing lies after {after} and before {before}."
    raise Refusal("invalid_params", message, "Give the earlier time as after.")


def _iso(text: str, zone: tzinfo | None) -> Span | None:
    try:
        start = datetime.fromisoformat(text)
    except ValueError:
        return None
    end = start + timedelta(days=_is_date(text) and start.date() < date.max)
    first, last = (each.replace(tzinfo=each.tzinfo or zone) for each in (start, end))
    return (first, last) if first.tzinfo else (first.astimezone(), last.astimezone())


def _is_date(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return True


def _spoken(text: str, now: datetime) -> Span | None:
    if text == "now":
        return now, now
    if ago := _AGO.fullmatch(text):
        unit = _UNITS[ago[2][0]]
        moment = now - timedelta(**{unit: int(ago[1]) if ago[1].isdigit() else 1})
        if unit in ("days", "weeks"):
            return _iso(moment.astimezone().date().isoformat(), None)
        return moment, moment
    if clock := _CLOCK.fullmatch(text):
        day, hour = _period(clock[1] or "today", now), int(clock[2])
        if not day or (clock[4] and hour > 12):
            return None
        hour = hour % 12 + 12 * (clock[4] == "pm") if clock[4] else hour
        moment = datetime.combine(day[0].date(), time(hour, int(clock[3] or 0))).astimezone()
        return moment, moment
    return _period(text, now)


def _period(text: str, now: datetime) -> Span | None:
    """The whole text must name it. In a question, "Monday" and "March" need a word before them."""
    for lead in ("", "this ", "in "):
        found = times.find(lead + text, now.astimezone().date())
        if found and not found.rest.strip():
            start, end = found.windows[0]
            # In a question, "2 months ago" is a window around the day that is meant here.
            slack = timedelta((end - start + timedelta(hours=12)).days // 2 * text.endswith("ago"))
            return start + slack, end - slack
    return None
