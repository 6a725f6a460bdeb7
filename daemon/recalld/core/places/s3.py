"""A prefix in an S3-compatible bucket, through obstore, which is loaded at the first request."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from recalld.core.places import aws
from recalld.core.places.errors import Kind, PlaceError, slow
from recalld.core.places.place import BYTES_PER_SECOND_MIN, OBJECT_BYTES_MAX

if TYPE_CHECKING:
    from obstore.store import S3Config, S3Store

RETRIES_MAX = 2
# A larger upload gets a connection of its own, which waits longer for the reply.
_SMALL_UPLOAD_BYTES = 2**18

_ADDRESS = re.compile(r"s3://([A-Za-z0-9][A-Za-z0-9._-]+)((?:/(?!\.\.?(?:/|$))[^/]+)*)/*")
_STATUS = re.compile(r"status code: (\d{3})")
_CODE = re.compile(r"(?:<Code>|\(code: )([A-Za-z.]{1,60})[<)]")

_KEYS = "Check the key in ~/.aws/credentials or in the daemon's AWS variables"
_REGION: tuple[Kind, str, str] = (
    "denied",
    "is in another region",
    "Set region in ~/.aws/config, or AWS_REGION for the daemon.",
)
_BY_CODE: dict[str, tuple[Kind, str, str]] = {
    "NoSuchBucket": (
        "missing",
        "has no bucket",
        "Check its name and endpoint, or make the bucket.",
    ),
    "RequestTimeTooSkewed": ("denied", "refuses this machine's time", "Set the clock."),
    "ExpiredToken": ("denied", "says that your credentials have expired", "Renew them."),
    "AuthorizationHeaderMalformed": _REGION,
    "PermanentRedirect": _REGION,
}


class Bucket:
    def __init__(
        self, address: str, endpoint: str, environment: Mapping[str, str], seconds: float
    ) -> None:
        if not (found := _ADDRESS.fullmatch(address)):
            # The address is not quoted, since it may hold a key.
            remedy = "Write s3://bucket/prefix. It cannot hold credentials or an endpoint."
            raise PlaceError("invalid", "That is not the address of a bucket.", remedy)
        self._address = address
        self._bucket = found[1]
        self._root = f"{found[2]}/".lstrip("/")
        self._endpoint = endpoint
        self._environment = environment
        self._seconds = seconds
        self._kept: S3Store | None = None

    def create(self) -> None:
        """A prefix needs no making, and the bucket is the user's to make."""
        next(self.list(""), None)

    def list(self, prefix: str) -> Iterator[str]:
        start = self._root + prefix
        with self._explained():
            found = self._store().list_with_delimiter(start or None)
        yield from (each["path"].removeprefix(start) for each in found["objects"])
        yield from (f"{each}/".removeprefix(start) for each in found["common_prefixes"])

    def get(self, name: str, admit: Callable[[int], None]) -> bytes | None:
        with self._explained():
            try:
                found = self._store().get(self._root + name)
            except FileNotFoundError as error:
                if "NoSuchKey" not in str(error):
                    raise
                return None
            admit(found.meta["size"])
            return bytes(found.bytes())

    def put(self, name: str, data: bytes) -> None:
        with self._explained():
            small = len(data) <= _SMALL_UPLOAD_BYTES
            store = self._store() if small else self._connect(len(data))
            # The parts of an abandoned multipart upload would stay where no delete reaches them.
            store.put(self._root + name, data, use_multipart=False)

    def delete(self, names: Sequence[str]) -> None:
        with self._explained():
            self._store().delete([self._root + name for name in names])

    def hang_up(self) -> None:
        self._kept = None

    def _store(self) -> "S3Store":
        store = self._kept = self._kept or self._connect(0)
        return store

    def _connect(self, upload_bytes: int) -> "S3Store":
        # Without keys, obstore would ask the instance metadata service. This refuses first.
        account = aws.account(self._endpoint, self._environment)
        from obstore.store import S3Store

        config: S3Config = {
            "access_key_id": account.key_id,
            "secret_access_key": account.secret,
            "region": account.region,
        }
        if account.token:
            config["session_token"] = account.token
        if account.endpoint:
            config |= {"endpoint": account.endpoint, "aws_endpoint_url_s3": account.endpoint}

        def time_for(size: int) -> timedelta:
            return timedelta(seconds=self._seconds + size / BYTES_PER_SECOND_MIN)

        return S3Store(
            self._bucket,
            config=config,
            client_options={
                "allow_http": account.endpoint.startswith("http://"),
                "read_timeout": time_for(upload_bytes),
                "timeout": time_for(OBJECT_BYTES_MAX),
            },
            retry_config={"max_retries": RETRIES_MAX, "retry_timeout": time_for(0) / 2},
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """The library's own words are dropped: they quote the reply, which may quote a token."""
        try:
            yield
        except PlaceError:
            raise
        except Exception as error:
            # The next request reads the credentials again.
            self.hang_up()
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> PlaceError:
        text = str(error)
        status = int(found[1]) if (found := _STATUS.search(text)) else 0
        code = found[1] if (found := _CODE.search(text)) else ""
        if "redirect without LOCATION" in text:
            code = "PermanentRedirect"
        reply = code or f"status {status}"
        if code in _BY_CODE:
            kind, what, remedy = _BY_CODE[code]
        elif status == 507 or re.search("Quota|StorageFull|InsufficientStorage", code):
            kind, what, remedy = (
                "full",
                f"is full ({reply})",
                "Free some space, or raise its quota.",
            )
        elif status == 429 or code == "SlowDown":
            kind, what, remedy = "slow", f"asks for fewer requests ({reply})", "Wait a while."
        elif status in (401, 403) or code in ("AccessDenied", "InvalidToken"):
            kind, what = "denied", f"refused the request ({reply})"
            remedy = f"{_KEYS}, and that it may list, read, write and delete there."
        elif status or code:
            kind, what = "down", f"failed ({reply})"
            remedy = "Check the endpoint, and that the server is well and has room."
        elif "TimedOut" in text:
            return slow(self._address, self._seconds)
        elif "certificate" in text.lower():
            kind, what = "denied", "has a certificate that this machine does not trust"
            remedy = "Check the endpoint and the clock, or name its authority in SSL_CERT_FILE."
        else:
            kind, what, remedy = "down", "does not answer as S3", "Check the network and endpoint."
        return PlaceError(kind, f"{self._address} {what}.", remedy)
