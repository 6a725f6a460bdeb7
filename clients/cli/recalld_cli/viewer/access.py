"""Who may talk to the viewer. No I/O.

The token is the first part of every path, so the page's relative addresses all carry it. A cookie
would also be sent to every other port of this machine.
"""

import secrets
from dataclasses import dataclass, field
from functools import partial

ADDRESS = "127.0.0.1"

HEADERS = {
    # Trusted Types with no policy: the page cannot turn a string into markup, even by mistake.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With `no-referrer`, browsers may send the page's own requests with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_secret = partial(secrets.token_urlsafe, 24)


@dataclass
class Access:
    port: int
    token: str = field(default_factory=_secret)
    _tickets: set[str] = field(default_factory=set)

    @property
    def url(self) -> str:
        return self._url(self.token)

    def ticket_url(self) -> str:
        """An address that leads to `url` once. Other users can read a browser's command line."""
        self._tickets.add(ticket := _secret())
        return self._url(ticket)

    def redeem(self, ticket: str) -> bool:
        try:
            self._tickets.remove(ticket)
        except KeyError:
            return False
        return True

    def is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(), self.token.encode())

    def is_own(self, host: str | None, origin: str | None) -> bool:
        """Another site may point its name at this address, or send requests from its pages."""
        hosts = (f"{ADDRESS}:{self.port}", f"localhost:{self.port}")
        return host in hosts and origin in (None, f"http://{host}")

    def _url(self, secret: str) -> str:
        return f"http://{ADDRESS}:{self.port}/{secret}/"
