"""What the user typed, of a prompt as Cursor sent it. Pure."""

import re
from datetime import datetime, timedelta, timezone

from recalld_harnesses.shared import markup

_ADDED = markup.Tags(
    "timestamp",
    "attached_files",
    "external_links",
    "image_files",
    "user_info",
    "git_status",
    "open_and_recently_viewed_files",
    "system_(?:reminder|notification)",
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIME = re.compile(
    rf"<timestamp>\w+, ({'|'.join(_MONTHS)})\w* (\d\d?), (\d{{4}}), (\d\d?):(\d\d)\s([AP])M"
    r" \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)</timestamp>"
)


def typed(sent: str) -> str:
    query = markup.inside(sent, "user_query")
    return markup.WRAPPERS.removed(_ADDED.removed(sent) if query is None else query).strip()


def time_of(sent: str) -> datetime | None:
    """To the minute. It is all that a transcript says of time."""
    if not (found := _TIME.search(sent.partition("<user_query>")[0])):
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups()
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    clock = (int(hour) % 12 + 12 * (half == "P"), int(minute))
    zone = timezone(-offset if sign == "-" else offset)
    return datetime(int(year), _MONTHS.index(month) + 1, int(day), *clock, tzinfo=zone)
