"""What setup must remember of each harness that it has wired. It holds no one's settings."""

from pathlib import Path

import msgspec

from recalld_harnesses.shared.wiring.files import write_through
from recalld_harnesses.shared.wiring.settings import Untouchable
from recalld_protocol.paths import Paths


class Receipt(msgspec.Struct, omit_defaults=True):
    """`blanks` is `SettingsFile.blanks`, by file name. `added` has the values that setup wrote and
    that do not name recalld, so that nothing else tells them from the user's own.

    `own` names the entries for recalld that the user had before setup, which removal leaves.
    Release 1 did not record them. A `removed` receipt is kept only for their sake.

    `folders` are those that setup made. Removal takes the ones that are empty.
    """

    blanks: dict[str, dict[str, str]] = {}
    added: dict[str, str | int] = {}
    folders: set[str] = set()
    own: set[str] | None = None
    removed: bool = False


def load(folder: Path) -> Receipt | None:
    return _all().get(str(folder))


def store(folder: Path, receipt: Receipt | None) -> None:
    before = _all()
    after = {name: each for name, each in (before | {str(folder): receipt}).items() if each}
    try:
        if after != before:
            write_through(_path(), msgspec.json.encode(after, order="deterministic"))
    except OSError as error:
        raise Untouchable(
            _path(), f"cannot be written: {error.strerror}", "Check RECALLD_HOME."
        ) from error


def _all() -> dict[str, Receipt]:
    """Without receipts, removal may also take out an empty list or object of the user's."""
    try:
        return msgspec.json.decode(_path().read_bytes(), type=dict[str, Receipt])
    except (OSError, msgspec.DecodeError):
        return {}


def _path() -> Path:
    return Path(Paths().data, "setup.json")
