from datetime import UTC, datetime

import pytest

from recalld_protocol import moments
from recalld_protocol.errors import Refusal


def local(text):
    return datetime.fromisoformat(f"2026-{text}").astimezone()


NOW = local("04-15T10:30")  # A Wednesday.


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("2026-02-05", "02-05"),
        ("2026-02-05T14:30", "02-05T14:30"),
        ("now", "04-15T10:30"),
        ("today", "04-15"),
        (" Yesterday ", "04-14"),
        ("yesterday 14:30", "04-14T14:30"),
        ("yesterday at 3pm", "04-14T15:00"),
        ("12am", "04-15"),
        ("9:05", "04-15T09:05"),
        ("monday", "04-13"),
        ("friday", "04-10"),
        ("last wednesday", "04-08"),
        ("last week", "04-06"),
        ("this month", "04-01"),
        ("march", "03-01"),
        ("March 3", "03-03"),
        ("2h", "04-15T08:30"),
        ("an hour ago", "04-15T09:30"),
        ("45 minutes ago", "04-15T09:45"),
        ("3 days ago", "04-12"),
        ("2 weeks ago", "04-01"),
        ("two weeks ago", "04-01"),
        ("2 months ago", "02-14"),
    ],
)
def test_a_plain_time_is_where_it_starts(text, start):
    assert moments.span(text, NOW)[0] == local(start)


@pytest.mark.parametrize(
    "text", ["", "soon", "yesterday or so", "2026-02-30", "25:00", "13pm", "5", "9" * 30 + "d"]
)
def test_anything_else_is_refused_with_examples(text):
    with pytest.raises(Refusal) as refused:
        moments.span(text, NOW)
    assert "yesterday" in refused.value.hint


@pytest.mark.parametrize(
    ("after", "before", "start", "end"),
    [
        ("2026-03-31", "2026-03-31", "03-31", "04-01"),
        ("2026-03-30", "2026-03-31", "03-30", "03-31"),
        ("2026-03-31T09:00", "2026-03-31", "03-31T09:00", "04-01"),
        ("yesterday", "yesterday", "04-14", "04-15"),
        ("yesterday", "today", "04-14", "04-15"),
        ("last week", "last week", "04-06", "04-13"),
    ],
)
def test_a_range_of_one_period_is_that_period(after, before, start, end):
    assert moments.between(after, before, NOW) == (local(start), local(end))


def test_an_empty_range_is_refused():
    with pytest.raises(Refusal, match="Nothing lies after today"):
        moments.between("today", "yesterday", NOW)


def test_a_zone_holds_for_dates_without_an_offset():
    assert moments.span("2026-02-05", NOW, UTC)[0] == datetime(2026, 2, 5, tzinfo=UTC)
    assert moments.span("2026-02-05T01:00+01:00", NOW, UTC)[0] == datetime(2026, 2, 5, tzinfo=UTC)
