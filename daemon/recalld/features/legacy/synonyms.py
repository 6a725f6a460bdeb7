"""Adding pi-memoria's synonyms to recalld's own file, which has the same form."""

from pathlib import Path

import msgspec

from recalld.core.host.causes import cause_of
from recalld.core.log import disk
from recalld.core.text import synonyms
from recalld_protocol.migration import Carried, Left, Tally


def merge(source: Path, own: Path, carried: Carried, preview: bool) -> None:
    """A term that is there already stays as the user has it."""
    at_fault = source
    try:
        if not (theirs := _read(source)):
            return
        at_fault = own
        ours = _read(own)
        new = {term: each for term, each in theirs.items() if term not in ours}
        merged = msgspec.json.format(msgspec.json.encode(ours | new)) + b"\n"
        synonyms.parse(merged)
        if new and not preview:
            disk.make_folder(own.parent)
            disk.write_file(own.resolve(), merged)
    except (OSError, ValueError, RecursionError) as error:
        cause = cause_of(error)
        carried.left.append(Left(str(at_fault), f"No synonyms were added: {cause}.", failed=True))
        return
    carried.tallies["synonyms"] = Tally(new=len(new), known=len(theirs) - len(new))
    for term in theirs:
        if ours.get(term, theirs[term]) != theirs[term]:
            carried.left.append(Left(f"{source}: {term}", f"{own} has other alternatives for it."))


def _read(path: Path) -> dict[str, list[str] | str]:
    content = synonyms.read(path) if path.exists() else b""
    synonyms.parse(content)
    return synonyms.listed(content)
