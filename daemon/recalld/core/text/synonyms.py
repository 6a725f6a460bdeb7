"""`synonyms.json`: an object that maps a term to a list of alternatives. Both ways apply."""

from pathlib import Path

import msgspec

from recalld.core.host.causes import cause_of
from recalld.core.text import terms
from recalld.core.text.terms import Synonyms

TERMS_MAX = 2000
ALTERNATIVES_MAX = 12
TERM_CHARS_MAX = 60
_FILE_BYTES_MAX = 4 * 2**20


def read(path: Path) -> bytes:
    if path.stat().st_size > _FILE_BYTES_MAX:
        raise ValueError(f"it is over {_FILE_BYTES_MAX} bytes")
    return path.read_bytes()


def listed(content: bytes) -> dict[str, list[str] | str]:
    text = content.decode("utf-8-sig").strip() or "{}"
    return msgspec.json.decode(text, type=dict[str, list[str] | str])


def parse(content: bytes) -> Synonyms:
    """Raises ValueError, naming the cause."""
    written = listed(content)
    if len(written) > TERMS_MAX:
        raise ValueError(f"it has more than {TERMS_MAX} terms")
    pairs: dict[str, dict[str, None]] = {}
    for term, given in written.items():
        alternatives = given.split(",") if isinstance(given, str) else given
        if len(alternatives) > ALTERNATIVES_MAX:
            raise ValueError(f"a term has more than {ALTERNATIVES_MAX} alternatives")
        if max(map(len, (term, *alternatives))) > TERM_CHARS_MAX:
            raise ValueError(f"a term has more than {TERM_CHARS_MAX} characters")
        first, *others = (" ".join(terms.words(each)) for each in (term, *alternatives))
        for other in filter(None, others if first else ()):
            pairs.setdefault(first, {})[other] = None
            pairs.setdefault(other, {})[first] = None
    return {term: tuple(others) for term, others in pairs.items()}


class SynonymFile:
    """Read again whenever it has changed. A faulty file counts as empty."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._loaded: tuple[object, Synonyms, str | None] = (None, {}, None)

    def current(self) -> Synonyms:
        return self._load()[1]

    def warning(self) -> str | None:
        return self._load()[2]

    def _load(self) -> tuple[object, Synonyms, str | None]:
        version = None
        try:
            status = self._path.stat()
            version = (status.st_ino, status.st_mtime_ns, status.st_size)
            if version != self._loaded[0]:
                self._loaded = (version, parse(read(self._path)), None)
        except FileNotFoundError:
            self._loaded = (None, {}, None)
        except (OSError, ValueError, RecursionError) as error:
            self._loaded = (version, {}, f"{self._path} is ignored: {cause_of(error)}.")
        return self._loaded
