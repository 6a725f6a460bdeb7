"""The sentences that could be observations, and when two agree or conflict. Pure.

Two agree only if they have the same words in the same order, fillers aside: "A calls B" is not
"B calls A". It is better to miss a repeat than to merge what differs.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from recalld.core.privacy import markers
from recalld.core.store.text_index import digest
from recalld.core.text import sentences, terms
from recalld.features.observations import prose
from recalld_protocol.common import Classification
from recalld_protocol.entries import Block, Text

# Raise it with any change here or in `prose`, so that everything is read again.
REVISION = 3
_READ_CHARS = 8000
_PER_ENTRY = 40

_ANNOUNCES = re.compile(
    r"\b(?:from now on|now|actually|any ?more|instead(?! of))\b|^(?:correction|update):"
)
_DENIES = re.compile(r"\b(?:not(?! (?:always|only|all)\b)|never|no longer)\b")
_CONTRACTED = re.compile(r"\b(?:(ca)n'?t|(ca)nnot|(wo)n't|(\w+)n't)\b")
_UNCONTRACTED = {"ca": "can", "wo": "will"}
_FILLERS = frozenset("the please do does also just always remember still currently".split())
_PRONOUNS = frozenset("i we you he she there".split())
_LINKS = frozenset("is are = has default use run live listen require need point".split())
# "It does not use" and "it uses" have the same verb.
_LINKS_WITH_S = {f"{link}s": link for link in _LINKS}
_AROUND_WORDS = "`*\"'().,;:!。、！"


@dataclass(frozen=True, slots=True)
class Claim:
    """Only claims with the same `subject` can conflict."""

    subject: tuple[str, ...]
    value: tuple[str, ...]
    denied: bool
    announces: bool

    @property
    def subject_hash(self) -> int:
        return digest(" ".join(self.subject))

    @property
    def value_hash(self) -> int:
        return digest(f"{self.denied} {' '.join(self.value)}")

    @property
    def whole_hash(self) -> int:
        return digest(f"{self.subject_hash} {self.value_hash}")


@dataclass(frozen=True)
class Statement:
    text: str
    level: Classification

    @cached_property
    def claim(self) -> Claim:
        return claim_of(self.text)


def within(blocks: Sequence[Block]) -> Iterator[Statement]:
    texts = (block.text for block in blocks if isinstance(block, Text))
    return islice((each for text in texts for each in _of_text(text)), _PER_ENTRY)


def every_sentence(blocks: Sequence[Block]) -> list[str]:
    """Statements or not, so that a sentence keeps its number when `prose` changes."""
    texts = (block.text[:_READ_CHARS] for block in blocks if isinstance(block, Text))
    return [sentences.unlisted(markers.bare(each)) for text in texts for each in sentences.of(text)]


def claim_of(text: str) -> Claim:
    folded = _CONTRACTED.sub(_spelled_out, terms.fold(text))
    folded, announcements = _ANNOUNCES.subn(" ", folded)
    folded, denials = _DENIES.subn(" ", folded)
    stripped = (word.strip(_AROUND_WORDS) for word in folded.split())
    words = [_LINKS_WITH_S.get(word, word) for word in stripped if word and word not in _FILLERS]
    link = next((at for at, word in enumerate(words) if at and word in _LINKS), len(words))
    if _PRONOUNS.issuperset(words[:link]):
        link = len(words)
    return Claim(
        tuple(words[: link + 1]), tuple(words[link + 1 :]), bool(denials), bool(announcements)
    )


def contradicts(later: Claim, earlier: Claim) -> bool:
    """Of one subject: the opposite, another number, or another word that is said to be new."""
    if later.value == earlier.value:
        return later.denied != earlier.denied
    if later.denied or earlier.denied or len(later.value) != len(earlier.value):
        return False
    pairs = list(zip(later.value, earlier.value, strict=True))
    differing = [pair for pair in pairs if pair[0] != pair[1]]
    numbers = [pair for pair in pairs if all(word[0].isdigit() for word in pair)]
    return len(differing) == 1 and (later.announces or differing == numbers)


def _of_text(whole: str) -> Iterator[Statement]:
    marked, found = markers.present(whole), prose.sentences_of(whole[:_READ_CHARS])
    # The last of a long text may have been cut.
    for sentence in found[: -1 if len(whole) > _READ_CHARS else None]:
        text = sentences.unlisted(markers.bare(sentence) if marked else sentence)
        if prose.stands_alone(text):
            yield Statement(text, markers.level_within(sentence, whole) if marked else "normal")


def _spelled_out(contracted: re.Match[str]) -> str:
    verb = next(filter(None, contracted.groups()))
    return f"{_UNCONTRACTED.get(verb, verb)} not"
