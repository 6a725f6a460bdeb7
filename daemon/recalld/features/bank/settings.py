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
    url: str = ""
    name: Name = "recalld"
    api_key: str = ""
    projects: tuple[str, ...] = ("*",)
    strip: tuple[Strippable, ...] = ("id", "call_id", "cwd")
    context_prefix: Note = "{harness}: "
    context_chars: Positive = 100
    entities: tuple[Entity, ...] = ()
    observation_scopes: Scopes = (("{project}",),)
    deadline_ms: Milliseconds = 2000
    auto_deadline_ms: Milliseconds = 150
    reflect_deadline_ms: Milliseconds = 15_000
    retry_seconds: Annotated[float, Meta(gt=0, le=3600)] = 5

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
