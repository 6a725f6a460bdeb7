"""The daemon's HTTP client. It uses httpx2, as huggingface_hub does, and loads it on first use."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import TYPE_CHECKING

import msgspec
import trio

if TYPE_CHECKING:
    import ssl

    from httpx2 import AsyncClient

RESPONSE_BYTES_MAX = 8 * 2**20
RETRY_AFTER_SECONDS_MAX = 86_400


@dataclass(frozen=True)
class Response:
    """`content` is cut off past the request's limit. The server asked to `wait` so long."""

    status: int
    content: bytes
    wait: float

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def busy(self) -> bool:
        return self.status in (429, 503)


class Failed(Exception):
    """No response came. The message is only the kind of error, whose own words may quote a key."""

    def __init__(self, error: Exception, *, valid: bool = True, sent: bool = True) -> None:
        super().__init__(type(error).__name__)
        self.valid = valid
        self.sent = sent


class Client(trio.abc.AsyncResource):
    def __init__(self, http: "AsyncClient") -> None:
        self._http = http

    async def aclose(self) -> None:
        await self._http.aclose()

    async def send(
        self,
        method: str,
        url: str,
        body: object = None,
        *,
        bytes_max: int = RESPONSE_BYTES_MAX,
        silence_seconds: float | None = None,
        redirects: bool = False,
    ) -> Response:
        import httpx2

        sent, content = None if body is None else msgspec.json.encode(body), bytearray()
        try:
            async with self._http.stream(
                method, url, content=sent, timeout=silence_seconds, follow_redirects=redirects
            ) as reply:
                async for part in reply.aiter_bytes():
                    content += part
                    if len(content) > bytes_max:
                        break
        except (httpx2.InvalidURL, httpx2.LocalProtocolError, UnicodeError) as error:
            raise Failed(error, valid=False, sent=False) from None
        except (httpx2.HTTPError, OSError) as error:
            raise Failed(error, sent=not isinstance(error, httpx2.ConnectError)) from None
        wait = retry_after(reply.headers.get("Retry-After", ""), datetime.now(UTC))
        return Response(reply.status_code, bytes(content), wait)


async def client(api_key: str = "", *, local: bool = False) -> Client:
    """What is for a `local` provider must not take a proxy that the environment names."""

    def build() -> Client:
        import httpx2

        key = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        headers = {"Content-Type": "application/json", **key}
        return Client(
            httpx2.AsyncClient(headers=headers, verify=_certificates(), trust_env=not local)
        )

    return await trio.to_thread.run_sync(build, abandon_on_cancel=True)


def no_client(error: Exception) -> str:
    """Why `client` raised."""
    return f"api_key, or a proxy or certificate variable, is wrong ({type(error).__name__})"


def retry_after(header: str, now: datetime) -> float:
    """The header gives seconds or a date. One that gives neither asks for no wait."""
    seconds = 0.0
    with suppress(ValueError, TypeError, OverflowError):
        if re.fullmatch(r"\d+(\.\d+)?", header):
            seconds = float(header)
        else:
            # HTTP's oldest form of date names no zone, and means UTC.
            date = parsedate_to_datetime(header)
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - now).total_seconds()
    return min(max(seconds, 0), RETRY_AFTER_SECONDS_MAX)


@cache
def _certificates() -> "ssl.SSLContext":
    """certifi's, unless the environment names others. Not every system has a store of its own."""
    import ssl

    import certifi

    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if folder and not file:
        return ssl.create_default_context(capath=folder)
    return ssl.create_default_context(cafile=file or certifi.where())
