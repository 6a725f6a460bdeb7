import re
from fnmatch import fnmatchcase
from typing import Annotated, Literal
from urllib.parse import quote

from msgspec import Meta

from recalld.core.config import Section, Settings
from recalld.features.observations.settings import Entity, Scopes
from recalld_protocol.bank import Milliseconds
from recalld_protocol.common import Name, Note, Positive

# The name under which the privacy settings know the bank.
PROVIDER = "bank"

_URL = re.compile(r"https?://(?:[\w.-]+|\[[\da-f:.]+\])(?::\d{1,5})?(?:/[^?#\s]*)?", re.IGNORECASE)

# The fields of a session's lines, and then the tags that name folders.
Strippable = Literal[
    "id", "timestamp", "author", "type", "tool", "call_id", "is_error", "cwd", "basedir"
]


class BankSettings(Section):
    table = "bank"
    # Falling back to a default could send a project that was meant to stay here.
    fails_closed = True
    secret_keys = ("api_key",)

    enabled: bool = True
    """Whether the bank is used, once it has a URL."""
    url: str = ""
    """The server, without `/v1`."""
    name: Name = "recalld"
    """The bank's name. The server creates it."""
    api_key: str = ""
    """Sent as a bearer token."""
    projects: tuple[str, ...] = ("*",)
    """Patterns for the names of shared projects. What has no project matches "*" or ""."""
    strip: tuple[Strippable, ...] = ("id", "call_id", "cwd")
    """Left out of a session's lines or, for `cwd` and `basedir`, of its tags."""
    context_prefix: Note = "{harness}: "
    """Starts a document's context, before the session's name or first request."""
    context_chars: Positive = 100
    """Cuts a context that is made from the first request. A name is never cut."""
    entities: tuple[Entity, ...] = ()
    """Given with every document, as `[{ text = "Acme", type = "ORG" }]`."""
    observation_scopes: Scopes = (("{project}",),)
    """Lists of tags with placeholders, or a preset, as for `observations.scopes`."""
    deadline_ms: Milliseconds = 2000
    """How long a search waits for the bank. With 0 it never asks."""
    auto_deadline_ms: Milliseconds = 150
    """The same for automatic recall."""
    reflect_deadline_ms: Milliseconds = 15_000
    """The same for `reflect`, unless `deadline_ms` is 0."""
    retry_seconds: Annotated[float, Meta(gt=0, le=3600)] = 5
    """The first wait after a failure."""

    def __post_init__(self) -> None:
        if self.url and not _URL.fullmatch(self.url):
            raise ValueError("expected http(s)://HOST[:PORT][/PATH], with the key in api_key")
        if not re.fullmatch(r"[!-~]*", self.api_key):
            raise ValueError("a key has no spaces, line breaks or letters beyond ASCII")
        if not self.name.strip(".") or "/" in self.name:
            raise ValueError("a bank's name cannot be part of a path")

    @property
    def address(self) -> str:
        return f"{self.url.rstrip('/')}/v1/default/banks/{quote(self.name, safe='')}"

    def shares(self, project: str | None) -> bool:
        """What belongs to no project goes by the empty name."""
        return any(fnmatchcase(project or "", pattern) for pattern in self.projects)


def in_force(settings: Settings) -> BankSettings | None:
    bank = settings[BankSettings]
    return bank if bank.url and bank.enabled and bank.table not in settings.closed else None
