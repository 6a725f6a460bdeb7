"""The stem of a word, as the keyword index has it."""

import threading
from functools import lru_cache

import apsw


class _Porter(threading.local):
    def __init__(self) -> None:
        self.db = apsw.Connection(":memory:")
        self.tokenize = self.db.fts5_tokenizer("porter", ["ascii"])


_porter = _Porter()


@lru_cache(maxsize=2**15)
def stem(word: str) -> str:
    """`word` is one of `terms.words`."""
    tokens = _porter.tokenize(
        word.encode(),
        apsw.FTS5_TOKENIZE_QUERY,
        None,
        include_offsets=False,
        include_colocated=False,
    )
    return str(next(iter(tokens), word))
