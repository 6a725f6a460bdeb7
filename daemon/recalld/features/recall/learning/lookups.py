"""Identifiers of the store itself, to see whether a set of weights still finds them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import apsw

from recalld.features.memory import queries as memories
from recalld.features.recall import ranker
from recalld.features.recall.events import Features
from recalld.features.sessions import content
from recalld.features.sessions import queries as sessions

_FORMS = ("{}", "where did `{}` come up?", "what do we know about {}")
_IDENTIFIER = re.compile(r"\b[A-Za-z]\w*(?:[._/]\w+|[a-z][A-Z]\w+)+")
_NAME_CHARS = range(8, 41)
_PLACES_MAX = 2
_LOOKUPS = 40
_TEXTS_READ = 500
_CHARS_READ = 4000


def questions(db: apsw.Connection) -> list[str]:
    """About the newest memories and entries."""
    return list(about_rare_names((text[:_CHARS_READ] for text in _newest(db)), _LOOKUPS).values())


def about_rare_names(texts: Iterable[str], count: int) -> dict[str, str]:
    """A question for each of some identifiers that few of the texts hold."""
    places = Counter(name for text in texts for name in set(_IDENTIFIER.findall(text)))
    rare = sorted(n for n, held in places.items() if held <= _PLACES_MAX and len(n) in _NAME_CHARS)
    chosen = rare[:: max(1, len(rare) // count)][:count]
    return {name: _FORMS[at % len(_FORMS)].format(name) for at, name in enumerate(chosen)}


def reciprocal_rank(field: Sequence[Features], weights: ranker.Weights, *, dense: bool) -> float:
    """Of the first candidate that has the whole identifier."""
    order = ranker.order(field, weights, dense=dense)
    return next((1 / rank for rank, at in enumerate(order, 1) if field[at].get("exact") == 1), 0)


def _newest(db: apsw.Connection) -> Iterator[str]:
    newest = f"ORDER BY num DESC LIMIT {_TEXTS_READ}"
    for memory in memories.select(db, f"WHERE status = 'active' {newest}", ()):
        yield memory.content
    for (entry,) in db.execute(f"SELECT num FROM entries {newest}"):
        yield "\n".join(piece.text for piece in content.pieces(sessions.blocks(db, entry)))
