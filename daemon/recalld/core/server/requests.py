"""From one frame to a typed request, or to the refusal that it earns."""

import re
from typing import Any, Literal

import msgspec

from recalld_protocol import limits, wire
from recalld_protocol.common import Params
from recalld_protocol.errors import Refusal


class _Envelope(msgspec.Struct):
    jsonrpc: Literal["2.0"]
    method: str
    id: wire.RequestId | msgspec.UnsetType = msgspec.UNSET
    params: msgspec.Raw = msgspec.Raw(b"{}")


class _Addressed(msgspec.Struct):
    id: wire.RequestId = None


_envelopes = msgspec.json.Decoder(_Envelope)
_addresses = msgspec.json.Decoder(_Addressed)
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')


class Request(msgspec.Struct, frozen=True):
    id: wire.RequestId | msgspec.UnsetType
    method: str
    params: bytes


class Unparsed(Exception):
    """A frame that is no request. `id` is its id, if even that much could be read."""

    def __init__(self, refusal: Refusal, id: wire.RequestId = None) -> None:
        self.refusal = refusal
        self.id = id


def parse(frame: bytes) -> Request:
    try:
        envelope = wire.decode_json(_envelopes, frame)
    except msgspec.ValidationError as error:
        hint = 'Send one object a line: {"jsonrpc":"2.0","id":1,"method":"status"}. No batches.'
        refusal = Refusal("invalid_request", f"This is not a JSON-RPC 2.0 request: {error}.", hint)
        raise Unparsed(refusal, _id_of(frame)) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Unparsed(_malformed(error)) from None
    except RecursionError:
        raise Unparsed(wire.too_deep()) from None
    params = bytes(envelope.params)
    return Request(envelope.id, envelope.method, b"{}" if params in (b"null", b"[]") else params)


def decode_params(decoder: "msgspec.json.Decoder[Params[Any]]", request: Request) -> Params[Any]:
    if _has_too_many_values(request.params):
        message = f"A request may hold {limits.REQUEST_VALUES_MAX} values."
        raise Refusal("limit", message, "Send less in each request, or send data as a string.")
    try:
        return wire.decode_json(decoder, request.params)
    except msgspec.ValidationError as error:
        hint = f"Check the named parameters of {request.method} in the protocol's schema."
        raise Refusal("invalid_params", f"{str(error)[:500]}.", hint) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _malformed(error) from None
    except RecursionError:
        raise wire.too_deep() from None


def _has_too_many_values(json: bytes) -> bool:
    """Each value follows a comma or an opening bracket. Counting those builds no objects."""

    def too_many(text: bytes) -> bool:
        return sum(map(text.count, (b",", b"[", b"{"))) > limits.REQUEST_VALUES_MAX

    if len(json) <= limits.REQUEST_VALUES_MAX:
        return False
    # A value brings at most two strings, so any that are left are over the limit anyway.
    return too_many(json) and too_many(_STRING.sub(b"", json, 2 * limits.REQUEST_VALUES_MAX))


def _malformed(error: Exception) -> Refusal:
    cause = "it is not UTF-8" if isinstance(error, UnicodeDecodeError) else error
    return Refusal(
        "parse_error",
        f"The frame cannot be parsed: {cause}.",
        "Send one JSON object a line, in UTF-8.",
    )


def _id_of(frame: bytes) -> wire.RequestId:
    try:
        return _addresses.decode(frame).id
    except (ValueError, RecursionError):
        return None
