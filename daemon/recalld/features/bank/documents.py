"""What the bank should hold for an item, as the store and the settings stand now.

A fact is its text. A session is JSON Lines, which the server cuts into chunks between lines.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import apsw
import msgspec
from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.privacy.audience import Audience
from recalld.core.privacy.secrets import Redactor
from recalld.core.store import sql
from recalld.core.store.text_index import TOOL_CONTENT, Content
from recalld.core.text import passages
from recalld.features.bank import bank_tags, queries, sharing
from recalld.features.bank.bank_tags import Place
from recalld.features.bank.hindsight import BankDocument
from recalld.features.bank.settings import BankSettings
from recalld.features.memory import queries as memories
from recalld.features.sessions import content
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.description import all_automatic_tags
from recalld.features.sessions.events import Described
from recalld.features.sessions.queries import Session
from recalld_protocol.common import Classification, Time
from recalld_protocol.entries import Role, ToolCall, ToolResult

# With its other fields and escapes, a line is to fit the server's chunks of 3,000 characters.
LINE_CHARS_MAX = 2000
TOOL_CHARS_MAX = 8000


class DocumentLine(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One block of an entry, or a part of a long one. Plain text has no `type`."""

    role: Role
    id: str | None = None
    timestamp: Time | None = None
    author: str | None = None
    type: str | None = None
    tool: str | None = None
    call_id: str | None = None
    is_error: bool | None = None
    content: str


@dataclass
class Composer:
    """Makes one document. `level` rises to the highest of the texts that went into it."""

    db: apsw.Connection
    settings: BankSettings
    audience: Audience
    redactor: Redactor
    store: str
    level: Classification = "normal"

    def compose(self, item: str) -> BankDocument | None:
        """None if the bank should have nothing of it."""
        kind, _, id = item.partition(":")
        return self._fact(item, id) if kind == "memory" else self._session(item, id)

    def _fact(self, item: str, id: str) -> BankDocument | None:
        memory = memories.find(self.db, id)
        if not memory or not sharing.is_shared(memory):
            return None
        source = sessions.find(self.db, memory.session) if memory.session else None
        place = Place(is_global=True)
        if memory.scope == "project":
            name = bank_tags.value_in(memory.auto_tags[::-1], "project")
            place = queries.place(self.db, memory.project, name)
        if (
            (source and source.about.excluded)
            or not self.settings.shares(place.name)
            or not self.audience.admits(memory.content, memory.classification)
        ):
            return None
        self.level = memory.classification
        return self._document(
            item,
            self._cleared(memory.content),
            memory.updated_at,
            self._context(bank_tags.value_in(memory.auto_tags, "harness"), "saved fact"),
            place,
            (*memory.tags, *memory.auto_tags),
        )

    def _session(self, item: str, id: str) -> BankDocument | None:
        session = sessions.find(self.db, id)
        if not session or sharing.is_kept_back(about := session.about):
            return None
        name = about.local_name or about.folder_name
        if not self.settings.shares(name) or not (lines := list(self._lines(session))):
            return None
        note = self._cleared(about.extra_context or "")
        document = self._document(
            item,
            msgspec.json.Encoder().encode_lines(lines).decode(),
            sql.moment(session.started_at or 0),
            f"{self._title(about, lines)}\n{note}".strip(),
            queries.place(self.db, None if about.local_name else about.folder, name),
            (*about.tags, *all_automatic_tags(about)),
        )
        return replace(document, metadata=document.metadata | ({"note": note} if note else {}))

    def _lines(self, session: Session) -> Iterator[DocumentLine]:
        stripped = {
            name: None for name in self.settings.strip if name in DocumentLine.__struct_fields__
        }
        for entry, id, at, role, author in queries.own_entries(self.db, session):
            blocks = sessions.blocks(self.db, entry)
            for piece in content.pieces(blocks):
                if not session.policy.admits(role, piece.content.kind, piece.tool):
                    continue
                text, block = self._cleared(piece.text), blocks[piece.number]
                if piece.content in TOOL_CONTENT:
                    text = _ends(text)
                line = DocumentLine(
                    role=role,
                    id=id,
                    timestamp=sql.moment(at),
                    author=author and self._cleared(author),
                    type=None if piece.content is Content.TEXT else piece.content.kind,
                    tool=piece.tool and self._cleared(piece.tool),
                    call_id=block.id if isinstance(block, ToolCall) else None,
                    content="",
                )
                if isinstance(block, ToolResult):
                    line = replace(line, call_id=block.call_id, is_error=block.is_error or None)
                for start, stop in passages.spans(text, LINE_CHARS_MAX):
                    yield replace(line, content=text[start:stop], **stripped)

    def _title(self, about: Described, lines: Sequence[DocumentLine]) -> str:
        """A name that someone gave is kept whole, and one from the first request is cut."""
        if about.name:
            return self._context(about.harness, self._cleared(about.name))
        opening = next((line.content for line in lines if line.role == "user"), "")
        return self._context(about.harness, opening)[: self.settings.context_chars]

    def _context(self, harness: str | None, title: str) -> str:
        prefix = self.settings.context_prefix.replace("{harness}", harness or "recalld")
        return prefix + " ".join(title.split())

    def _document(
        self, item: str, text: str, at: datetime, context: str, place: Place, held: Sequence[str]
    ) -> BankDocument:
        tags = [self._cleared(tag) for tag in bank_tags.descriptive(held, self.settings)]
        place = Place(place.name and self._cleared(place.name), place.origin, place.is_global)
        level = markers.strictest(self.level, self.audience.floor)
        ours = (*place.tags, bank_tags.store_tag(self.store), *bank_tags.level_tags(level))
        return BankDocument(
            document_id=sharing.document_id(self.store, item),
            content=text,
            timestamp=at,
            context=context,
            tags=list(dict.fromkeys((*tags, *ours))),
            metadata={"item": self._cleared(item)},
            entities=self.settings.entities,
            observation_scopes=bank_tags.scopes(self.settings, place, tags, level),
        )

    def _cleared(self, text: str) -> str:
        """The redactor runs again because a pattern may have been added since this was stored."""
        text = self.audience.masked(text)
        self.level = markers.level_of(text, self.level)
        return self.redactor.redact(text)


def _ends(text: str) -> str:
    half = TOOL_CHARS_MAX // 2
    return text if len(text) <= TOOL_CHARS_MAX else f"{text[:half]}\n…\n{text[-half:]}"
