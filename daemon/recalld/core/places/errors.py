from typing import Literal

# `large` is an object or listing past its limit, and `invalid` an address that names no place.
Kind = Literal["down", "denied", "full", "slow", "missing", "large", "invalid"]


class PlaceError(Exception):
    """The message and the remedy are whole sentences for the user, and hold no credentials."""

    def __init__(self, kind: Kind, message: str, remedy: str) -> None:
        super().__init__(f"{message} {remedy}")
        self.kind = kind
        self.message = message
        self.remedy = remedy


def slow(address: str, seconds: float) -> PlaceError:
    message = f"{address} did not answer within {seconds:g} seconds."
    return PlaceError("slow", message, "Check the network, and the server or mount behind it.")
