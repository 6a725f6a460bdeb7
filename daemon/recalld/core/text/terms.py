"""What is indexed for a text, and what is looked up for a query.

SQLite's tokenizer stems and splits at punctuation. This adds what it lacks: camelCase parts,
folding beyond Latin accents, and pairs of characters for scripts written without spaces.
Queries reach FTS5 only as quoted strings, so no input is ever query syntax.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from recalld.core.text.stopwords import STOPWORDS

TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co Mn Mc'"

Synonyms = Mapping[str, Sequence[str]]

# Thai, kana, Han and Hangul.
_UNSPACED = (
    "\u0e00-\u0e7f\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
)
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_ACCENTS = re.compile("[\u0300-\u036f\ufe00-\ufe0f\u20e3]")
_UNDECOMPOSED = {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i", "’": "'"}
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SYMBOL_NAMES = re.compile(r"[+#](?<=\b([a-z]).)(?:(?<=#)|\+)")
_SYMBOLS = {"++": "plusplus", "#": "sharp"}
_IDENTIFIER_CHARS_MAX = 64
_ENDING_CHARS_MAX = 6
# The vowel and tone marks from Hebrew to Khmer. The tokenizer keeps them within a word.
_MARKS = "".join(
    mark for mark in map(chr, range(0x0483, 0x2000)) if unicodedata.category(mark) in ("Mn", "Mc")
)
_WORD = re.compile(rf"(?:[^\W_]|[{_MARKS}])+")
_CASES = bytes(
    ord(" " if c > 127 or not chr(c).isalnum() else "A" if chr(c).isupper() else "a")
    for c in range(256)
)
_ASCII_WORDS = bytes(ord(" " if _CASES[c] == ord(" ") else chr(c).lower()) for c in range(256))
_ASCII = bytes(range(128))
_IN_NAMES = re.compile(r"[\w+#]")
_CASE_HUMP = re.compile(rb"A(?<=[aA]A)")
_CLITIC = re.compile(r"(?:'(?:s|re|ve|ll|d|m))$")


def fold(text: str) -> str:
    """Lower case without accents, for comparing texts as search does."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    folded = unicodedata.normalize("NFC", bare)
    # `translate` would look up every character, which takes twenty times as long.
    for letter, plain in _UNDECOMPOSED.items():
        folded = folded.replace(letter, plain)
    return folded


def indexed(text: str) -> str:
    """The text as FTS5 should see it. Extra forms follow it, which keeps its phrases whole."""
    # Most text is ASCII but for an arrow or a tick, and ASCII is several times quicker to handle.
    if not text.isascii() and all(map(_separates, _beyond_ascii(text))):
        text = text.encode("ascii", "replace").decode()
    folded = fold(text)
    extras = _camel_parts(text)
    if "#" in folded or ("+" in folded and "++" in folded):
        extras += _symbol_names(folded)
    if not folded.isascii():
        # Each run's last character starts no pair, yet a search for it alone should find it.
        extras += [run[-1] for run in _UNSPACED_RUN.findall(folded) if len(run) > 1]
        folded = _paired(folded)
    return f"{folded}\n{' '.join(extras)}" if extras else folded


def words(text: str) -> list[str]:
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).decode().split()
    return _WORD.findall(_paired(fold(text)))


@dataclass(frozen=True)
class Term:
    """One thing asked for, in any of its `forms`. An `exact` term is a whole identifier.

    A `literal` one has only symbols, which the index lacks, so it must be sought in the texts.
    """

    forms: tuple[str, ...]
    exact: bool = False
    literal: bool = False

    @property
    def expression(self) -> str:
        if self.literal:
            return '""'
        return "(" + " OR ".join(map(_quoted, self.forms)) + ")"


def loose_terms(query: str, synonyms: Synonyms, *, keep_stopwords: bool = False) -> list[Term]:
    """Terms of which any may match: words, the parts of identifiers, and whole identifiers."""
    terms: list[Term] = []
    for chunk in query.split():
        whole, parts = _forms(chunk)
        if not keep_stopwords and "'" in fold(chunk) and all(part in STOPWORDS for part in parts):
            continue
        if len(parts) > 1 or parts != list(whole):
            terms += [Term(whole, exact=True)] if whole else []
        terms += [Term((part,)) for part in parts if keep_stopwords or part not in STOPWORDS]
    terms = [_with_synonyms(term, synonyms) for term in terms]
    terms += [Term((phrase, *synonyms[phrase])) for phrase in _phrases_in(query, synonyms)]
    return list(dict.fromkeys(terms))


def symbols(query: str) -> list[Term]:
    """The one term of a query that has no word, such as `?.` or an emoji."""
    return [] if words(query) or not query.strip() else [Term((query.strip(),), True, True)]


def required(query: str, mode: str, synonyms: Synonyms) -> list[str]:
    """FTS5 expressions that must all match for `any`, `all` or `phrase`; none without a word."""
    if not words(query):
        return []
    if mode == "phrase":
        return [_quoted(" ".join(words(query)))]
    if mode == "all":
        wholes = dict.fromkeys(filter(None, (_forms(chunk)[0] for chunk in query.split())))
        # A synonym of a phrase stands in for each of the phrase's words.
        phrases = _phrases_in(query, synonyms)
        parts = {word: synonyms[phrase] for phrase in phrases for word in phrase.split()}
        return [
            _with_synonyms(_with_synonyms(Term(whole), synonyms), parts).expression
            for whole in wholes
        ]
    terms = loose_terms(query, synonyms) or loose_terms(query, synonyms, keep_stopwords=True)
    return [" OR ".join(term.expression for term in terms)] if terms else []


def begun(query: str) -> list[str]:
    """FTS5 expressions that all match where the query stands, even with its last word cut short."""
    *finished, last = query.split() or [""]
    choices = []
    for form in _forms(last)[0]:
        # The index has stems, and more than the stem may have been typed.
        size = len(form.rpartition(" ")[2])
        stems = (form[:-cut] for cut in range(1, min(_ENDING_CHARS_MAX, (size - 1) // 2) + 1))
        choices += [f'"{form}"*', *(f'"{stem}{end}"' for stem in stems for end in ("", "e"))]
    return [*required(" ".join(finished), "all", {}), " OR ".join(choices)] if choices else []


def _forms(chunk: str) -> tuple[tuple[str, ...], list[str]]:
    """The ways to match a run of non-spaces as a whole, and its single words."""
    folded = _CLITIC.sub("", fold(chunk).rstrip("?!.,;:)\"'`"))
    plain = _WORD.findall(_paired(folded))
    if named := _symbol_names(folded):
        return (named[0],), plain
    split = words(_HUMP.sub(" ", chunk)) if _camel_parts(chunk) else plain
    return tuple(dict.fromkeys(" ".join(form) for form in (plain, split) if form)), split


def _phrases_in(query: str, synonyms: Synonyms) -> list[str]:
    spoken = f" {' '.join(words(query))} "
    return [phrase for phrase in synonyms if " " in phrase and f" {phrase} " in spoken]


def _with_synonyms(term: Term, synonyms: Synonyms) -> Term:
    others = [other for form in term.forms for other in synonyms.get(form, ())]
    return Term(tuple(dict.fromkeys((*term.forms, *others))), term.exact)


def _quoted(form: str) -> str:
    # Forms hold only words and spaces. A lone character is the start of any pair.
    last = form.rpartition(" ")[2]
    return f'"{form}"*' if len(last) == 1 and _UNSPACED_RUN.match(last) else f'"{form}"'


def _paired(folded: str) -> str:
    def pairs(run: re.Match[str]) -> str:
        characters = run[0]
        starts = range(max(1, len(characters) - 1))
        return f" {' '.join(characters[start : start + 2] for start in starts)} "

    return folded if folded.isascii() else _UNSPACED_RUN.sub(pairs, folded)


def _beyond_ascii(text: str) -> set[str]:
    return set(text.encode().translate(None, _ASCII).decode())


@lru_cache(maxsize=4096)
def _separates(character: str) -> bool:
    """Whether it does no more than end a word, as a question mark would."""
    return unicodedata.category(character)[0] in "PSZ" and not _IN_NAMES.search(fold(character))


def _camel_parts(text: str) -> list[str]:
    """Humps are found in a copy that has only each byte's case, so most words are never read."""
    data = text.encode()
    cases = data.translate(_CASES)
    mixed: dict[bytes, None] = {}
    end = 0
    while hump := _CASE_HUMP.search(cases, end):
        start, end = cases.rfind(b" ", 0, hump.start()) + 1, cases.find(b" ", hump.end())
        end = len(cases) if end < 0 else end
        if end - start <= _IDENTIFIER_CHARS_MAX:
            mixed[data[start:end]] = None
    return [split for word in mixed if (split := _split_camel(word))]


@lru_cache(maxsize=16384)
def _split_camel(word: bytes) -> str | None:
    if word.isupper():
        return None
    split = _HUMP.sub(" ", word.decode())
    return split.lower() if " " in split else None


def _symbol_names(folded: str) -> list[str]:
    """C++ and C# would otherwise both be C."""
    return [found[1] + _SYMBOLS[found[0]] for found in _SYMBOL_NAMES.finditer(folded)]
