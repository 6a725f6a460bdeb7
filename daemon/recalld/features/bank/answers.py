"""From what the bank returned to hits. It was written by others, and is treated so. Pure."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.privacy.secrets import Redactor
from recalld.core.store import sql
from recalld.core.tags import AUTOMATIC, TagFilter
from recalld.core.text import passages
from recalld.features.bank import bank_tags
from recalld.features.bank.documents import DocumentLine
from recalld.features.bank.hindsight import Result, Results
from recalld.features.recall.remote_source import LABEL
from recalld_protocol.bank import ID_PREFIX
from recalld_protocol.entries import Hit

_RESULTS_MAX = 40
_RESULT_CHARS_MAX = 20_000
_NAME_CHARS_MAX = 80
_NOTE_CHARS_MAX = 300
_lines = msgspec.json.Decoder(DocumentLine)


@dataclass(frozen=True)
class Excerpt:
    """A passage of a result. All of one result's have its id."""

    hit: Hit
    from_tool: bool = False


def excerpts(
    found: Results, store: str, tagged: TagFilter | None, redactor: Redactor, now: datetime
) -> Iterator[Excerpt]:
    """In the server's order, less all that stems from this store alone."""

    def clean(text: str | None, chars: int = _NAME_CHARS_MAX) -> str | None:
        return redactor.redact(text[:_RESULT_CHARS_MAX])[:chars] if text else None

    known = found.source_facts or {}
    for result in found.results[:_RESULTS_MAX]:
        sources = [known.get(id, result) for id in result.source_fact_ids or ()] or [result]
        held = result.tags or []
        if all(bank_tags.store_tag(store) in (each.tags or ()) for each in sources):
            continue
        if tagged and not tagged.admits([tag for tag in held if not _is_automatic(tag)], held):
            continue
        note = (result.metadata or {}).get("note")
        level = bank_tags.level_in([tag for each in (result, *sources) for tag in each.tags or ()])
        cited = Hit(
            text="",
            kind="fact",
            id=f"{ID_PREFIX}{result.id}",
            at=_utc(result.mentioned_at or now),
            harness=clean(bank_tags.value_in(held, "harness")),
            project=clean(bank_tags.value_in(held, "project")),
            context=clean(note, _NOTE_CHARS_MAX),
            classification=markers.level_of(f"{result.text}\n{note}", level),
            labels=[LABEL],
        )
        for text, line in _said(result):
            hit = cited
            if line:
                at = _utc(line.timestamp or cited.at)
                hit = replace(cited, kind="entry", role=line.role, author=clean(line.author), at=at)
            text = clean(text, _RESULT_CHARS_MAX) or ""
            for start, stop in passages.spans(text):
                shown = passages.excerpt(text, start, stop, (), passages.PASSAGE_CHARS_MAX)
                yield Excerpt(replace(hit, text=shown), bool(line and line.tool))


def _said(result: Result) -> list[tuple[str, DocumentLine | None]]:
    """A server without a model returns a session's lines as they were sent."""
    with suppress(msgspec.DecodeError, RecursionError):
        return [(line.content, line) for line in _lines.decode_lines(result.text)]
    return [(result.text, None)]


def _is_automatic(tag: str) -> bool:
    return tag.startswith((bank_tags.OURS, *(f"{name}:" for name in AUTOMATIC)))


def _utc(moment: datetime) -> datetime:
    return sql.moment(sql.micros(moment if moment.tzinfo else moment.replace(tzinfo=UTC)))
