"""Making one summary: from a model's answer, or from the records alone."""

from collections.abc import Callable, Iterator, Sequence

import apsw
import msgspec
from msgspec import Struct

from recalld.core.store.events import Event
from recalld.core.text import fence
from recalld.features.briefs import brief, briefs, clipping
from recalld.features.compaction import queries, sections
from recalld.features.compaction.events import Cover, Summarised
from recalld.features.compaction.summary_steps import Sizes
from recalld.features.jobs.events import JobQueued
from recalld.features.jobs.recipes import Answer, ModelRequest, Sieve, Unusable
from recalld.features.sessions import content
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld_protocol.common import Classification
from recalld_protocol.entries import Block, Image, Role, Thinking, ToolCall, ToolResult

Count = Callable[[str], int]

TEXT_CHARS = 8000
_TOOL_SHARE = 4
_TEXT_CHARS_MIN = 100
_PREAMBLE = "The session to summarise, in order."
_REMINDER = "Write the summary now, under the headings that you were given."


class Spec(Struct, kw_only=True):
    """`allowed` is what the one who asked may have, so that the summary is of use to them."""

    cover: Cover
    allowed: list[Classification]
    request_tokens: int
    output_tokens: int


class Summariser:
    """The recipe of the jobs of kind `summary`, each of which has its summary's id."""

    def __init__(self, count: Count) -> None:
        self._count = count

    def prepare(self, db: apsw.Connection, job: JobQueued, sieve: Sieve) -> ModelRequest:
        spec, session = _parts(db, job)
        cover, sizes = spec.cover, Sizes(spec.request_tokens, spec.output_tokens)
        sieve.narrow(spec.allowed)
        children = [self._child(db, session, id, sieve, sizes.child) for id in cover.children]
        links = queries.between(db, session, cover.start, cover.last) if cover.start else []
        said = [
            (each.role, list(spelled(sessions.blocks(db, each.entry), sieve))) for each in links
        ]
        source = self._fitted(children, said, sizes.room)

        def conclude(db: apsw.Connection, answer: Answer) -> list[Event]:
            if answer.truncated or not answer.text:
                raise Unusable(f"the answer was {'cut off' if answer.truncated else 'empty'}")
            quotable = source.replace("\n> ", "\n")
            written, unverified = sections.verified(sections.proposed(answer.text), quotable)
            summary = Summarised(
                id=job.job,
                session=session.about.session,
                cover=cover,
                sections=sections.combined(written, _material(db, session, cover)),
                classification=sieve.level,
                model=answer.model,
                unverified=unverified,
            )
            return [summary]

        return ModelRequest(sections.INSTRUCTIONS, f"{source}\n{_REMINDER}", sizes.output, conclude)

    def give_up(self, db: apsw.Connection, job: JobQueued, cause: str) -> Sequence[Event]:
        spec, session = _parts(db, job)
        return [extractive(db, session, job.job, spec.cover, cause)]

    def _child(
        self, db: apsw.Connection, session: Session, id: str, sieve: Sieve, tokens: int
    ) -> str:
        child = queries.find(db, id)
        if not child:
            raise Unusable("a part of it was cancelled")
        if not sieve.audience.allows(child.classification):
            child = extractive(db, session, id, child.cover)
        versions = sections.versions(sections.narrative(child.sections))
        items = (
            fence.item("summary of earlier messages", sieve.whole(text, child.classification) or "")
            for text in versions
        )
        return next((item for item in items if self._count(item) <= tokens), "")

    def _fitted(
        self, children: list[str], said: list[tuple[Role, list[tuple[str, bool]]]], room: int
    ) -> str:
        chars = TEXT_CHARS
        while chars >= _TEXT_CHARS_MIN:
            items = [*children, *(quoted(role, texts, chars) for role, texts in said)]
            if not (items := list(filter(None, items))):
                raise Unusable("there is no text to summarise")
            if self._count("\n".join(items)) <= room:
                return fence.block(items, _PREAMBLE)
            chars //= 2
        raise Unusable("one tool exchange does not fit a request")


def spelled(blocks: Sequence[Block], sieve: Sieve) -> Iterator[tuple[str, bool]]:
    """The texts that a summary is made from, each with whether it is a tool's."""
    for block in blocks:
        if isinstance(block, ToolCall):
            yield f"(call of {sieve.masked(content.text_of(block))})", True
        elif isinstance(block, ToolResult):
            yield f"({'error' if block.is_error else 'result'}) {sieve.masked(block.text)}", True
        elif not isinstance(block, Image | Thinking) and block.text.strip():
            yield sieve.masked(block.text), False


def quoted(role: Role, texts: Sequence[tuple[str, bool]], chars: int = TEXT_CHARS) -> str:
    cut = [clipping.ends(text, chars // _TOOL_SHARE if tool else chars) for text, tool in texts]
    return fence.item(role, "\n".join(cut)) if cut else ""


def extractive(
    db: apsw.Connection, session: Session, id: str, cover: Cover, fallback: str | None = None
) -> Summarised:
    return Summarised(
        id=id,
        session=session.about.session,
        cover=cover,
        sections=sections.extracted(_material(db, session, cover)),
        fallback=fallback,
    )


def _material(db: apsw.Connection, session: Session, cover: Cover) -> brief.Material:
    links = queries.between(db, session, cover.first, cover.last)
    return briefs.of_entries(db, session, [(each.role, each.entry) for each in links])


def _parts(db: apsw.Connection, job: JobQueued) -> tuple[Spec, Session]:
    return msgspec.convert(job.spec, Spec), sessions.require(db, job.session or "")
