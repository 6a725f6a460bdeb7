from datetime import UTC, date, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld_protocol import times

FRIDAY = date(2026, 6, 12)
# The first day meant, and how many days.
PERIODS = {
    "yesterday": ("2026-06-11", 1),
    "yesterday's build": ("2026-06-11", 1),
    "the day before yesterday": ("2026-06-10", 1),
    "this morning": ("2026-06-12", 1),
    "last Tuesday": ("2026-06-09", 1),
    "last friday": ("2026-06-05", 1),
    "on Monday": ("2026-06-08", 1),
    "last week": ("2026-06-01", 7),
    "last weekend": ("2026-06-06", 2),
    "last month": ("2026-05-01", 31),
    "last year": ("2025-01-01", 365),
    "3 days ago": ("2026-06-09", 1),
    "two weeks ago": ("2026-05-26", 7),
    "in the last 3 days": ("2026-06-09", 4),
    "in the past week": ("2026-06-05", 8),
    "in March": ("2026-03-01", 31),
    "in December": ("2025-12-01", 31),
    "last June": ("2025-06-01", 30),
    "mid-March": ("2026-03-01", 31),
    "in May 2023": ("2023-05-01", 31),
    "on 3 February": ("2026-02-03", 1),
    "the 3rd of Feb, 2024": ("2024-02-03", 1),
    "October 13, 2023": ("2023-10-13", 1),
    "on 29 February": ("2024-02-29", 1),
    "on 2026-02-05": ("2026-02-05", 1),
    "in 2024": ("2024-01-01", 366),
    "in summer 2023": ("2023-06-01", 92),
    "last winter": ("2025-12-01", 90),
    "the first week of May 2023": ("2023-05-01", 31),
    "between August 11 and August 15, 2023": ("2023-08-11", 5),
    "from 2026-02-05 to 2026-02-09": ("2026-02-05", 5),
    "since Tuesday": ("2026-06-09", 4),
    "since March": ("2026-03-01", 104),
}


@pytest.mark.parametrize("words", PERIODS)
def test_the_period_meant(words):
    period = times.find(f"what broke {words}?", FRIDAY, UTC)
    start, end = period.windows[0]
    assert (str(start.date()), (end - start).days) == PERIODS[words]
    assert "what broke" in period.rest


@pytest.mark.parametrize(
    "text",
    [
        "may I march on",
        "ask Jan",
        "step 2 may fail",
        "upgrade Spring 2 in spring boot",
        "logs/2026-02-05/app.log",
        "on 2026-13-45",
        "on 31 February",
        "today_count",
        "chunks of 2048",
        "moved from birch to cedar since it was slow",
        "the last days",
    ],
)
def test_what_is_no_period(text):
    assert times.find(text, FRIDAY, UTC) is None


def test_days_are_local_ones():
    start, end = times.find("2026-03-29", FRIDAY, ZoneInfo("Europe/Paris")).windows[0]
    assert start.astimezone(UTC).isoformat() == "2026-03-28T23:00:00+00:00"
    assert end.astimezone(UTC) - start.astimezone(UTC) == timedelta(hours=23)


@given(st.dates(), st.sampled_from([*PERIODS, "999 years ago", "0 days ago"]))
def test_on_any_day_a_window_is_never_empty(today, words):
    period = times.find(words, today, UTC)
    assert not period or all(start < end for start, end in period.windows)
