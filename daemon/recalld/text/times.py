"""Time expressions in English questions, such as "last Tuesday" and "in March". Pure."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

Days = tuple[date, date]

_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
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

_MONTH = "|".join((*_MONTHS, "sept", *(name[:3] for name in _MONTHS)))
_COUNT = "|".join((r"\d{1,3}", *sorted(_NUMBERS, key=len, reverse=True)))
_UNIT = "|".join(_UNIT_DAYS)
_ORDINAL = "(?:st|nd|rd|th)?"


@dataclass(frozen=True)
class Period:
    """`windows` are the spans that the words may mean, likeliest first. Ends are exclusive."""

    windows: list[tuple[datetime, datetime]]
    rest: str


def find(text: str, today: date, zone: tzinfo | None = None) -> Period | None:
    """The first period named, and the text without it. No `zone` means the local one."""
    for pattern, read in _READERS:
        for found in pattern.finditer(text):
            try:
                windows = [
                    (_midnight(start, zone), _midnight(end, zone))
                    for start, end in read(found, today)
                ]
            except (ValueError, OverflowError):
                continue
            if windows:
                return Period(windows, f"{text[: found.start()]} {text[found.end() :]}")
    return None


def _midnight(day: date, zone: tzinfo | None) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(zone)


def _days(start: date, count: int = 1) -> Days:
    return start, start + timedelta(count)


def _month(year: int, month: int) -> Days:
    first, following = (date(year + each // 12, each % 12 + 1, 1) for each in (month - 1, month))
    return first, following


def _iso(found: re.Match[str], _: date) -> list[Days]:
    return [_days(date.fromisoformat(found[0]))]


def _calendar(found: re.Match[str], today: date) -> list[Days]:
    name, day = found["month"].lower(), found["before"] or found["after"]
    # Alone, "may" and "march" are verbs, and "Jan" is a person.
    if not (day or found["year"] or found["lead"]):
        return []
    month = [each[:3] for each in _MONTHS].index(name[:3]) + 1
    latest = today.year - ((month, int(day or 1)) > (today.month, today.day))
    if (found["lead"] or "").lower() == "last" and month == today.month and not day:
        latest -= 1
    years = [int(found["year"])] if found["year"] else range(latest, latest - _YEARS_TRIED, -1)
    return [
        _days(date(year, month, 1) + timedelta(int(day) - 1)) if day else _month(year, month)
        for year in years
    ]


def _year(found: re.Match[str], _: date) -> list[Days]:
    return [(date(int(found[1]), 1, 1), date(int(found[1]) + 1, 1, 1))]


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
            "year": (date(today.year - back, 1, 1), date(today.year - back + 1, 1, 1)),
        }[unit]
    ]


def _count(words: str) -> int:
    return int(words) if words.isdigit() else _NUMBERS[words.lower()]


_READERS: list[tuple[re.Pattern[str], Callable[[re.Match[str], date], list[Days]]]] = [
    (re.compile(rf"(?<![\w/.-]){pattern}(?![\w/-])", re.IGNORECASE | re.ASCII), read)
    for pattern, read in (
        (r"\d{4}-\d\d-\d\d", _iso),
        (
            rf"(?:(?P<lead>in|during|last|this|early|late|mid|of) )?"
            rf"(?:(?P<before>[0-3]?\d){_ORDINAL} (?:of )?)?"
            rf"(?P<month>{_MONTH})\b\.?(?: (?P<after>[0-3]?\d){_ORDINAL}\b)?"
            r"(?:,? ?(?P<year>(?:19|20)\d\d))?",
            _calendar,
        ),
        (r"(?:in|of|during) ((?:19|20)\d\d)", _year),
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
