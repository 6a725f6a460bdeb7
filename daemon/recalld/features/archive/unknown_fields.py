"""The fields of an imported event that only a newer recalld knows."""

from functools import partial

import msgspec

from recalld.core.log import unknown
from recalld.core.privacy.redaction import redacted
from recalld.core.privacy.secrets import Redactor
from recalld.core.store.events import Catalog, Event


def decoded(catalog: Catalog, row: bytes, redactor: Redactor) -> Event:
    """The event with its unknown fields. Those are redacted as text, with their names as hints."""
    known = catalog.decode(row)
    if (event := unknown.attached(known, row)) is known:
        return known
    if "blob" in unknown.fields_of(event):
        raise msgspec.ValidationError("The log would read it as a stub - at `$.blob`")
    return unknown.changed(event, partial(redacted, redactor=redactor))
