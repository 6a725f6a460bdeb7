"""Time expressions in English questions, such as "last Tuesday" and "in March". Pure."""

import re
from calendar import monthrange
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import chain

Days = tuple[date, date]
# Where an expression stands in the text, and what it may mean.
Found = tuple[tuple[int, int], list[Days]]

_MONTHS = (
    "january february march april may june july august september october november december"
).split()
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
# The month in which each starts, north of the equator.
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBERS = {
    "a": 1,
    "an": 1,
    "one": 1,
    "two": 2,
    "three": 3,
    "four": 4,
    "five": 5,
    "six": 6,
    "seven": 7,
    "eight": 8,
    "nine": 9,
    "ten": 10,
    "a couple of": 2,
    "a few": 3,
}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_YEARS_TRIED = 10
_EXPRESSION_CHARS_MAX = 40

_MONTH = "|".join((*_MONTHS, "sept", *(name[:3] for name in _MONTHS)))
_COUNT = "|".join((r"\d{1,3}", *sorted(_NUMBERS, key=len, reverse=True)))
_UNIT = "|".join(_UNIT_DAYS)
_ORDINAL = "(?:st|nd|rd|th)?"
_ISO = r"\d{4}-\d\d-\d\d"
_YEAR = r"(?:19|20)\d\d"
_NAME = re.compile(rf"\b(?:{_ISO}|{_MONTH}|{'|'.join((*_WEEKDAYS, *_SEASONS))}|{_YEAR})\b", re.I)
_RANGE = re.compile(r"\b(?:since|(?:between|from) (.{3,30}?) (?:and|to|until)) ", re.IGNORECASE)


@dataclass(frozen=True)
class Period:
    """`windows` are the spans that the words may mean, likeliest first. Ends are exclusive.

    `name` is its day, month or year, which a text may also be about: "no deploys on Friday".
    """

    windows: list[tuple[datetime, datetime]]
    rest: str
    name: str | None


def find(text: str, today: date, zone: tzinfo | None = None) -> Period | None:
    """The first period named, and the text without it. No `zone` means the local one."""
    for (start, end), readings in chain(_ranges(text, today), _singles(text, today)):
        with suppress(ValueError, OverflowError):
            if windows := [(_midnight(a, zone), _midnight(b, zone)) for a, b in readings]:
                name = _NAME.search(text, start, end)
                return Period(windows, f"{text[:start]} {text[end:]}", name[0] if name else None)
    return None


def _singles(text: str, today: date) -> Iterator[Found]:
    for pattern, read in _READERS:
        for found in pattern.finditer(text):
            with suppress(ValueError, OverflowError):
                yield found.span(), read(found, today)


def _ranges(text: str, today: date) -> Iterator[Found]:
    for found in _RANGE.finditer(text):
        length, lasts = _leading(text[found.end() :], today)
        if found[1]:
            firsts = _leading(found[1], today)[1]
            days = [(a, d) for c, d in lasts[:1] for a, _ in firsts if a <= c][:1]
        else:
            days = [(a, today + timedelta(1)) for a, _ in lasts[:1] if a <= today < date.max]
        yield (found.start(), found.end() + length), days


def _leading(text: str, today: date) -> tuple[int, list[Days]]:
    """The period with which a text starts, and its length. In a range, "March" needs no "in"."""
    for lead in ("", "in ", "on "):
        for (start, end), days in _singles(lead + text[:_EXPRESSION_CHARS_MAX], today):
            if days and not start:
                return end - len(lead), days
    return 0, []


def _midnight(day: date, zone: tzinfo | None) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(zone)


def _days(start: date, count: int = 1) -> Days:
    return start, start + timedelta(count)


def _month(year: int, month: int, count: int = 1) -> Days:
    months = (month - 1, month - 1 + count)
    first, following = (date(year + each // 12, each % 12 + 1, 1) for each in months)
    return first, following


def _iso(found: re.Match[str], _: date) -> list[Days]:
    return [_days(date.fromisoformat(found[0]))]


def _calendar(found: re.Match[str], today: date) -> list[Days]:
    name, day = found["month"].lower(), found["before"] or found["after"]
    # Alone, "may" and "march" are verbs, and "Jan" is a person.
    if not (day or found["year"] or found["lead"]):
        return []
    if found[0].endswith(f"{day} may") and found.string[found.end() :][:1] == " ":
        return []
    month = [each[:3] for each in _MONTHS].index(name[:3]) + 1
    latest = today.year - ((month, int(day or 1)) > (today.month, today.day))
    if (found["lead"] or "").lower() == "last" and month == today.month and not day:
        latest -= 1
    years = [int(found["year"])] if found["year"] else range(latest, latest - _YEARS_TRIED, -1)
    return [
        _days(date(year, month, int(day))) if day else _month(year, month)
        for year in years
        if int(day or 1) <= monthrange(year, month)[1]
    ]


def _season(found: re.Match[str], today: date) -> list[Days]:
    if not (found["year"] or found["lead"]):
        return []
    month = _SEASONS[found["season"].lower()]
    if found["year"]:
        year = int(found["year"])
        # A winter lies in two years, and the south has its seasons half a year apart.
        months = (month, month - 12, 6) if month == 12 else (month, (month + 5) % 12 + 1)
        return [_month(year, each, 3) for each in months]
    seasons = [_month(today.year - back, month, 3) for back in range(_YEARS_TRIED)]
    over = found["lead"].lower().startswith("last")
    return [days for days in seasons if days[over] <= today]


def _year(found: re.Match[str], today: date) -> list[Days]:
    return [_month(int(found[1]), 1, 12)] if int(found[1]) <= today.year else []


def _named_day(found: re.Match[str], today: date) -> list[Days]:
    words = found[0].lower()
    back = 2 if "before" in words else 1 if words.startswith(("yesterday", "last")) else 0
    return [_days(today - timedelta(back))]


def _weekday(found: re.Match[str], today: date) -> list[Days]:
    back = (today.weekday() - _WEEKDAYS.index(found[2].lower())) % 7
    latest = today - timedelta(back or 7 * (found[1].lower() != "this"))
    # On a Friday, "last Tuesday" means this week's to some and last week's to others.
    return [_days(latest), _days(latest - timedelta(7))]


def _ago(found: re.Match[str], today: date) -> list[Days]:
    unit = _UNIT_DAYS[found[2].lower()]
    slack = unit // 2 + found[1].lower().startswith("a f")
    return [_days(today - timedelta(_count(found[1]) * unit + slack), 2 * slack + 1)]


def _recent(found: re.Match[str], today: date) -> list[Days]:
    length = _count(found[1] or "a") * _UNIT_DAYS[found[2].lower()]
    return [_days(today - timedelta(length), length + 1)]


def _whole(found: re.Match[str], today: date) -> list[Days]:
    back, unit = found[1].lower() == "last", found[2].lower()
    monday = today - timedelta(today.weekday() + 7 * back)
    return [
        {
            "week": _days(monday, 7),
            "weekend": _days(monday + timedelta(5), 2),
            "month": _month(today.year, today.month - back),
            "year": _month(today.year - back, 1, 12),
        }[unit]
    ]


def _count(words: str) -> int:
    return int(words) if words.isdigit() else _NUMBERS[words.lower()]


_READERS: list[tuple[re.Pattern[str], Callable[[re.Match[str], date], list[Days]]]] = [
    (re.compile(rf"(?<![\w/.-]){pattern}(?![\w/-])", re.IGNORECASE | re.ASCII), read)
    for pattern, read in (
        (_ISO, _iso),
        (
            rf"(?:(?P<lead>in|during|last|this|early|late|mid|of)[ -])?"
            rf"(?:(?P<before>[0-3]?\d){_ORDINAL} (?:of )?)?"
            rf"(?P<month>{_MONTH})\b\.?(?: (?P<after>[0-3]?\d){_ORDINAL}\b)?"
            rf"(?:,? ?(?P<year>{_YEAR}))?",
            _calendar,
        ),
        (
            rf"(?P<lead>(?:last|this|(?:in|during|over) the) )?(?P<season>{'|'.join(_SEASONS)})"
            rf"(?: (?:of )?(?P<year>{_YEAR}))?",
            _season,
        ),
        (rf"(?:in|of|during) ({_YEAR})", _year),
        (
            r"(?:the day before yesterday|yesterday|last night|today|this (?:morning|afternoon))",
            _named_day,
        ),
        (rf"(last|on|this) ({'|'.join(_WEEKDAYS)})", _weekday),
        (rf"({_COUNT}) ({_UNIT})s? ago", _ago),
        (rf"(?:past|last(?= (?:{_COUNT}) )) (?:({_COUNT}) )?({_UNIT})s?", _recent),
        (r"(last|this) (weekend|week|month|year)", _whole),
    )
]
