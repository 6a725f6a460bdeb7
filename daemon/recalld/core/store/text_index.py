"""The keyword index: passages of text, each belonging to a row of some service's table."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import cast

import apsw
from msgspec import Struct

from recalld.core.text import passages, terms, traits
from recalld_protocol.retention import ContentKind

_REQUIRED_MAX = 200
# Embedding is slow, so only what was said gets vectors, and only the start of a long text.
_EMBEDDED_PASSAGES = 24


class Content(IntEnum):
    TEXT = 0
    THINKING = 1
    TOOL_CALL = 2
    TOOL_RESULT = 3
    SUMMARY = 4

    @property
    def kind(self) -> ContentKind:
        return cast(ContentKind, self.name.lower())


TOOL_CONTENT = (Content.TOOL_CALL, Content.TOOL_RESULT)
SAID_CONTENT = (Content.TEXT, Content.SUMMARY)


class Piece(Struct, frozen=True):
    """A text to index. `number` says which of its owner's texts; `also` is found but not shown.

    `traits` say whether it is a message that was said, or a command.
    """

    number: int
    text: str
    content: Content = Content.TEXT
    tool: str | None = None
    also: str = ""
    traits: int = 0


def digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def terms_of(piece: Piece, start: int, stop: int) -> str:
    end = passages.overlap_end(piece.text, stop, prose=bool(piece.traits & traits.SAID))
    found_by = piece.text[start:end]
    return terms.indexed(f"{found_by}\n{'' if start else piece.also}")


class TextIndex:
    """An owner's passages have consecutive ids. A correction or a purge leaves gaps."""

    def __init__(self, name: str) -> None:
        self.passages = f"{name}_passages"
        self.terms = f"{name}_terms"
        self.schema = f"""
        CREATE TABLE {self.passages} (
            id INTEGER PRIMARY KEY,
            owner INTEGER NOT NULL,
            piece INTEGER NOT NULL,
            start INTEGER NOT NULL,
            stop INTEGER NOT NULL,
            content INTEGER NOT NULL,
            tool TEXT,
            digest INTEGER NOT NULL,
            embeddable INTEGER NOT NULL,
            traits INTEGER NOT NULL
        );
        CREATE INDEX {self.passages}_by_owner ON {self.passages} (owner);
        CREATE INDEX {self.passages}_by_digest ON {self.passages} (digest);
        CREATE VIRTUAL TABLE {self.terms} USING fts5 (
            text, content = '', contentless_delete = 1, tokenize = "{terms.TOKENIZER}"
        );
        """

    def add(
        self, db: apsw.Connection, owned: Iterable[tuple[int, Piece]], chars_max: float = math.inf
    ) -> list[int]:
        """Returns the passages beyond `chars_max` characters, which still need `add_terms`."""
        number = db.execute(f"SELECT max(id) FROM {self.passages}").get or 0
        rows, texts, postponed = [], [], []
        for owner, piece in owned:
            embedded = _EMBEDDED_PASSAGES * (piece.content in SAID_CONTENT)
            said = piece.traits & traits.SAID
            cut = passages.prose_spans if said else passages.spans
            for place, (start, stop) in enumerate(cut(piece.text)):
                number += 1
                text = piece.text[start:stop].strip()
                rows.append(
                    (
                        number,
                        owner,
                        piece.number,
                        start,
                        stop,
                        int(piece.content),
                        piece.tool,
                        digest(text),
                        place < embedded,
                        traits.of_said(text) if said else piece.traits,
                    )
                )
                if (chars_max := chars_max - (stop - start)) < 0:
                    postponed.append(number)
                else:
                    texts.append((number, terms_of(piece, start, stop)))
        db.executemany(f"INSERT INTO {self.passages} VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self.add_terms(db, texts)
        return postponed

    def add_terms(self, db: apsw.Connection, texts: Iterable[tuple[int, str]]) -> None:
        db.executemany(f"INSERT INTO {self.terms} (rowid, text) VALUES (?, ?)", texts)

    def remove(self, db: apsw.Connection, owners: Iterable[int]) -> None:
        rows = [(owner,) for owner in owners]
        owned = f"FROM {self.passages} WHERE owner = ?"
        db.executemany(f"DELETE FROM {self.terms} WHERE rowid IN (SELECT id {owned})", rows)
        db.executemany(f"DELETE {owned}", rows)

    def forget(self, db: apsw.Connection, owners: Sequence[int]) -> None:
        """As `remove`, and their words go too: FTS5 only marks a row until it merges it away."""
        if owners:
            self.remove(db, owners)
            db.execute(f"INSERT INTO {self.terms} ({self.terms}) VALUES ('optimize')")

    def replace(self, db: apsw.Connection, owner: int, pieces: Iterable[Piece]) -> None:
        """The new passages come first, so that they do not take the ids of the old ones."""
        old = list(db.execute(f"SELECT id FROM {self.passages} WHERE owner = ?", (owner,)))
        self.add(db, ((owner, piece) for piece in pieces))
        db.executemany(f"DELETE FROM {self.terms} WHERE rowid = ?", old)
        db.executemany(f"DELETE FROM {self.passages} WHERE id = ?", old)

    def matching(self, required: Sequence[str]) -> tuple[str, dict[str, str]]:
        """SQL for each owner that has all `required` somewhere, with its best passage and rank."""
        required = required[:_REQUIRED_MAX]
        bindings = {f"term{number}": each for number, each in enumerate(required)}
        owners = " INTERSECT ".join(
            f"SELECT owner FROM {self.terms}(:{name}) t JOIN {self.passages} p ON p.id = t.rowid"
            for name in bindings
        )
        sql = f"""
            SELECT owner, piece, start, stop, min(t.rank) AS rank
            FROM {self.terms}(:terms) t JOIN {self.passages} p ON p.id = t.rowid
            {f"WHERE +owner IN ({owners})" if len(required) > 1 else ""}
            GROUP BY owner
        """
        return sql, {**bindings, "terms": " OR ".join(required)}
