"""HTTP requests to the servers that the settings name. httpx is loaded on first use."""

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

    import httpx

RESPONSE_BYTES_MAX = 8 * 2**20
RETRY_AFTER_SECONDS_MAX = 86_400


@dataclass(frozen=True)
class Response:
    """`content` is cut off past `RESPONSE_BYTES_MAX`. The server asked to `wait` so long."""

    status: int
    content: bytes
    wait: float

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


async def client(api_key: str, *, local: bool) -> "httpx.AsyncClient":
    """What is for a `local` provider must not take a proxy that the environment names."""

    def slowly() -> "httpx.AsyncClient":
        import httpx

        key = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        return httpx.AsyncClient(
            headers={"Content-Type": "application/json", **key},
            timeout=None,
            verify=_certificates(),
            transport=httpx.AsyncHTTPTransport(verify=_certificates()) if local else None,
        )

    return await trio.to_thread.run_sync(slowly, abandon_on_cancel=True)


def no_client(error: Exception) -> str:
    """Why `client` raised."""
    return f"api_key, or a proxy or certificate variable, is wrong ({type(error).__name__})"


async def send(client: "httpx.AsyncClient", method: str, url: str, body: object) -> Response:
    sent, content = None if body is None else msgspec.json.encode(body), bytearray()
    async with client.stream(method, url, content=sent) as reply:
        async for part in reply.aiter_bytes():
            content += part
            if len(content) > RESPONSE_BYTES_MAX:
                break
    wait = retry_after(reply.headers.get("Retry-After", ""), datetime.now(UTC))
    return Response(reply.status_code, bytes(content), wait)


def retry_after(header: str, now: datetime) -> float:
    """The header gives seconds or a date. One that gives neither asks for no wait."""
    seconds = 0.0
    with suppress(ValueError, TypeError, OverflowError):
        date = None if header.isdecimal() else parsedate_to_datetime(header)
        seconds = (date - now).total_seconds() if date else float(header)
    return min(max(seconds, 0), RETRY_AFTER_SECONDS_MAX)


@cache
def _certificates() -> "ssl.SSLContext":
    import httpx

    return httpx.create_ssl_context()
