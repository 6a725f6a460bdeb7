"""Which single sentences of earlier sessions a short prompt is given unasked.

A plain question gets the sentence that answers it. Any short request also gets what the user once
stated about its subject, if the store says little else of that.
"""

import re
from collections.abc import Iterator, Sequence

import apsw
from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.text import terms
from recalld.core.text.stems import stem
from recalld.features.corpus import corpus
from recalld.features.corpus.sources import ENTRIES
from recalld.features.episodes import excerpts, prompts, topics
from recalld.features.episodes import queries as episodes
from recalld.features.recall.hit_order import Ranked
from recalld.features.sessions import content
from recalld.features.sessions import queries as sessions
from recalld_protocol.entries import Hit, Text

_ASKS = re.compile(r"(?:what|which|where|when|who|why|how)\b", re.IGNORECASE)
_ABOUT_THE_PRESENT = re.compile(
    r"\b(?:it|this|that|these|those|you|here|now|about|still)\b", re.IGNORECASE
)
_ONLY_THEN = re.compile(
    r"\b(?:it|this|these|those|you|here|please|let['’]?s|should|could|maybe)\b", re.IGNORECASE
)
# It asks, announces what follows, or answers the other side.
_MID_TALK = re.compile(r"\?(?:\s|$)|:\s*$|^(?:your?|it|that|this)\b", re.IGNORECASE)
_PROMPT_CHARS_MAX = 200
_WHOLE_CHARS_MAX = 400
_SENTENCES_A_PROMPT = 2
_COVERED_MIN = 0.75
_DENSITY_MIN = 0.33
_RARE_DENSITY_MIN = 0.25
_RARE_PASSAGES_MAX = 8


def wanted_by(prompt: str) -> bool:
    short = len(prompt) <= _PROMPT_CHARS_MAX
    return short and (_is_plain_question(prompt) or prompts.kind(prompt) is prompts.Kind.TASK)


def sifted(db: apsw.Connection, prompt: str, ranked: Sequence[Ranked]) -> list[Ranked]:
    """Without the entries that only share words with the prompt."""
    kept, room = [], _SENTENCES_A_PROMPT if wanted_by(prompt) else 0
    for each in ranked:
        if each.hit.kind != "entry":
            kept.append(each)
        elif room and (sentence := _bearing_sentence(db, each, prompt)):
            whole = _stands_alone(each.hit.text) and "…" not in each.hit.text
            if not whole and not markers.present(sentence):
                each.hit = replace(each.hit, text=sentence)
            kept.append(each)
            room -= 1
    return kept


def _stands_alone(text: str) -> bool:
    return len(text) <= _WHOLE_CHARS_MAX and not _MID_TALK.search(text)


def _is_plain_question(prompt: str) -> bool:
    """One that can be answered without knowing the conversation."""
    return bool(_ASKS.match(prompt) and not _ABOUT_THE_PRESENT.search(prompt) and topics.of(prompt))


def _bearing_sentence(db: apsw.Connection, ranked: Ranked, prompt: str) -> str | None:
    hit = ranked.hit
    asked, asks = topics.with_housekeeping(prompt), _is_plain_question(prompt)
    for sentence, alone in _sentences_of(db, hit):
        words = topics.with_housekeeping(bare := markers.bare(sentence))
        # In a long answer, a line without a full stop is an item that leans on its list.
        whole = alone or (bare.endswith(".") and asked <= words)
        if len(shared := asked & words) < 2 or not whole or not excerpts.states_something(bare):
            continue
        if asks and len(shared) >= max(_COVERED_MIN * len(asked), _DENSITY_MIN * len(words)):
            return sentence
        stated = alone and hit.role == "user" and not _ONLY_THEN.search(bare)
        if stated and len(shared) >= _RARE_DENSITY_MIN * len(words) and _is_rare(db, bare, shared):
            return None if _led_to_edits(db, ranked) else sentence
    return None


def _led_to_edits(db: apsw.Connection, ranked: Ranked) -> bool:
    """Then it was an order, and tells nothing without its result."""
    episode = episodes.holding(db, ranked.hit.session or "", ranked.identity.key or "")
    return bool(episode and episode.outline.files)


def _is_rare(db: apsw.Connection, sentence: str, shared: frozenset[str]) -> bool:
    words = (word for word in terms.words(terms.indexed(sentence)) if stem(word) in shared)
    expression = " AND ".join(terms.Term((word,)).expression for word in dict.fromkeys(words))
    return corpus.postings(db, ENTRIES, expression).size <= _RARE_PASSAGES_MAX


def _sentences_of(db: apsw.Connection, hit: Hit) -> Iterator[tuple[str, bool]]:
    """Each with the level of its whole text, and with whether that text stands alone."""
    session = sessions.require(db, hit.session or "")
    if session.about.subagent or not hit.role:
        return
    entry = sessions.at_position(db, session, sessions.position_of(db, session, hit.entry or ""))[0]
    for block in content.admitted(sessions.blocks(db, entry), hit.role, session.policy):
        if isinstance(block, Text):
            level, text = markers.level_of(block.text), markers.bare(block.text)
            alone = _stands_alone(text)
            for sentence in excerpts.sentences(text):
                yield markers.marked(sentence, level), alone
