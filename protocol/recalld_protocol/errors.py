"""Refusals: a stable kind for programs, a message and a next step for people."""

from typing import Any, Literal

Kind = Literal[
    "parse_error",
    "invalid_request",
    "unknown_method",
    "invalid_params",
    "internal",
    "limit",
    "not_found",
    "conflict",
    "request_reused",
    "lease_held",
    "stale_token",
    "rules_full",
    "project_unresolved",
    "privacy",
    "forbidden",
    "stale_cursor",
    "storage",
    "cancelled",
    "stopping",
    "unavailable",
]

_JSON_RPC_CODES = {
    "parse_error": -32700,
    "invalid_request": -32600,
    "unknown_method": -32601,
    "invalid_params": -32602,
    "internal": -32603,
}
_APPLICATION_CODE = -32000


class RecallError(Exception):
    """Anything that recalld reports with a next step."""

    def __init__(self, kind: str, message: str, hint: str, **details: Any) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.hint = hint
        self.details = details

    def to_wire(self) -> dict[str, Any]:
        return {
            "code": _JSON_RPC_CODES.get(self.kind, _APPLICATION_CODE),
            "message": self.message,
            "data": {"kind": self.kind, "hint": self.hint, **self.details},
        }


class Refusal(RecallError):
    """The daemon declined a request, and changed nothing."""

    def __init__(self, kind: Kind, message: str, hint: str, **details: Any) -> None:
        super().__init__(kind, message, hint, **details)


def stopping() -> Refusal:
    return Refusal("stopping", "The daemon is stopping.", "Connect again and repeat it.")
