"""The result of one check."""

from typing import Literal

from msgspec import Struct

from recalld_protocol.errors import RecallError


class Finding(Struct):
    """Whatever is not `ok` has a remedy. Only `fail` makes the command fail."""

    check: str
    state: Literal["ok", "warn", "fail"]
    message: str
    remedy: str | None = None


def failure(check: str, error: RecallError) -> Finding:
    return Finding(check, "fail", error.message, error.hint)
