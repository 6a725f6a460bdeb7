"""Sending an item's vectors along, so that the other machines need not embed it again."""

import apsw
import msgspec
from msgspec.structs import replace

from recalld.core.privacy.audience import PLACEHOLDER
from recalld.core.store import sql
from recalld.features.corpus.sources import ENTRIES, MEMORIES
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.sync.items import Item, SessionItem

_OF_ENTRIES = f"""
SELECT digest FROM json_each(?) CROSS JOIN entries e ON e.key = unhex(value)
JOIN {ENTRIES.index.passages} p ON p.owner = e.num WHERE embeddable
"""
_OF_MEMORY = f"""
SELECT digest FROM memories m JOIN {MEMORIES.index.passages} p ON p.owner = m.num
WHERE m.id = ? AND revision = ? AND embeddable
"""


def attached(db: apsw.Connection, embeddings: Embeddings, item: Item) -> Item:
    if isinstance(item, SessionItem):
        # The vectors of an entry that goes in part would tell of the rest.
        whole = (e.key for e in item.entries if PLACEHOLDER.encode() not in msgspec.json.encode(e))
        source, rows = ENTRIES, db.execute(_OF_ENTRIES, (sql.as_json(whole),))
    elif item.memory:
        source, rows = MEMORIES, db.execute(_OF_MEMORY, (item.memory.id, item.memory.revision))
    else:
        return item
    model, vectors = embeddings.stored(source, [digest for (digest,) in rows])
    return replace(item, model=model, vectors=vectors) if vectors else item
