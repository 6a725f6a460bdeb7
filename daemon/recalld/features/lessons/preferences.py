"""What a user's message lays down, corrects or asks for. Pure.

Most orders are about the task in hand. One is taken to last if it says so ("from now on"), if it
corrects how the agent works and not what it builds, or if it comes again in other sessions.
"""

from collections.abc import Iterator
from typing import NamedTuple

from recalld.core.text import sentences
from recalld.features.briefs import constraints
from recalld.features.episodes import excerpts, prompts
from recalld.features.lessons import wordings
from recalld.features.lessons.mentions import Mention, words_of
from recalld.features.sessions import shell

_READ_CHARS = 20_000
# A longer message is a specification or a paste, whose plain orders are for one task.
_TYPED_CHARS_MAX = 1200
_SENTENCE_CHARS_MAX = 300
_CLAUSES_MAX = 16
_HABIT_WORDS_MAX = 6
_HABIT_CHARS_MAX = 80
_CHORES = words_of(wordings.CHORES)


class _Verdict(NamedTuple):
    sessions_min: int
    weight: float


_LAID_DOWN_PRACTICE = _Verdict(1, 3.5)
_LAID_DOWN = _Verdict(1, 3)
_CORRECTED = _Verdict(2, 2)
_ASKED = _Verdict(2, 1)
_ASKED_OF_THIS = _Verdict(2, 0.5)


def within(message: str, *, opening: bool = False, refusing: bool = False) -> Iterator[Mention]:
    """The message may be `opening` its session, or come with the user's `refusing` a tool call.

    A place counts all sentences, so it stays the same when more wordings become known.
    """
    message = message[:_READ_CHARS]
    typed = prompts.typed(message)
    # A plan, which an agent wrote.
    if typed.startswith("#"):
        return
    own = {each for line in constraints.own_lines(typed) for each in sentences.of(line)}
    rebuked = refusing or bool(wordings.REBUKE.match(typed[:_SENTENCE_CHARS_MAX]))
    for number, sentence in enumerate(sentences.of(message)):
        if sentence in own and _is_told(quote := sentences.unlisted(sentence).replace("’", "'")):
            found = _of_sentence(quote, number * _CLAUSES_MAX, opening=opening, rebuked=rebuked)
            short = len(typed) <= _TYPED_CHARS_MAX
            yield from (each for each in found if short or each.weight >= _LAID_DOWN.weight)


def _is_told(sentence: str) -> bool:
    if len(sentence) > _SENTENCE_CHARS_MAX or sentence.endswith(":"):
        return False
    if sentence.endswith("?") and not wordings.POLITE_QUESTION.match(sentence):
        return False
    return len(sentence.split()) <= 5 or excerpts.is_prose(sentence)


def _of_sentence(quote: str, place: int, *, opening: bool, rebuked: bool) -> Iterator[Mention]:
    """A preference runs from its clause, or the condition before that, to the sentence's end."""
    breaks = list(wordings.CLAUSE_BREAK.finditer(quote))[: _CLAUSES_MAX - 1]
    starts = [0, *(each.end() for each in breaks)]
    stops = [*(each.start() for each in breaks), len(quote)]
    condition, leading = None, True
    for number, (start, stop) in enumerate(zip(starts, stops, strict=True), start=place):
        if not (clause := _bare(quote[start:stop])):
            continue
        statement = _bare(quote[start if condition is None else condition :])
        words = words_of(wordings.REASON.split(statement)[0])
        firm = leading and not quote.endswith("?")
        if words and (verdict := _judged(clause, statement, firm=firm, rebuked=rebuked)):
            text = wordings.SOFT_DENIAL.sub("Do not", f"{statement[0].upper()}{statement[1:]}.")
            yield Mention(number, "preference", text, quote, words, *verdict)
            return
        yield from _check(clause, quote, number) or _habit(clause, quote, number, opening=opening)
        condition = start if wordings.CONDITION.match(clause) else None
        leading = leading and condition is not None


def _judged(clause: str, statement: str, *, firm: bool, rebuked: bool) -> _Verdict | None:
    """A `firm` clause leads a sentence that is no question."""
    if wordings.FOR_THE_MOMENT.search(statement):
        return None
    if wordings.POINTING.search(wordings.REASON.split(clause)[0]):
        return None
    on_practice = bool(wordings.PRACTICE.search(clause))
    laid_down = _LAID_DOWN_PRACTICE if on_practice else _LAID_DOWN
    # Further into a sentence, "always" mostly says what the program being built should do.
    if wordings.ABSOLUTE.match(clause):
        return laid_down if firm or on_practice else _CORRECTED
    size = len(words_of(statement))
    if wordings.LASTING.search(clause):
        return laid_down if size >= 2 or on_practice else _CORRECTED
    forbids = bool(wordings.FORBIDDING.match(clause))
    if size < 2 or not (forbids or wordings.DIRECTING.match(clause)):
        return None
    opposes = forbids or bool(wordings.CONTRAST.search(clause))
    reasoned, ours = wordings.REASON.search(statement), wordings.TEAM_WAY.match(clause)
    signs = sum(map(bool, (opposes, on_practice, reasoned, rebuked, ours)))
    if signs >= (2 if firm else 3):
        # A reason makes it hold wherever the reason does.
        return _Verdict(1, min(1 + (signs + bool(reasoned)) / 2, _LAID_DOWN.weight))
    return _CORRECTED if opposes or rebuked else _ASKED


def _check(clause: str, quote: str, place: int) -> list[Mention]:
    """The command by which the user wants the work checked."""
    named = wordings.NAMES_COMMAND.search(clause)
    steps = shell.steps(named[1]) if named and not wordings.FORBIDDING.match(clause) else []
    if not named or len(steps) != 1 or steps[0].purpose not in shell.CHECKS or steps[0].targets:
        return []
    key = " ".join(word for word in steps[0].words if word != "run")
    text = f"Check the work with `{named[1]}`."
    return [Mention(place, "habit", text, quote, frozenset([f"`{key}`"]), *_ASKED)]


def _habit(clause: str, quote: str, place: int, *, opening: bool) -> Iterator[Mention]:
    if not (wordings.REQUEST.match(clause) and wordings.PRACTICE.search(clause)):
        return
    for work, sessions_min, asks in wordings.LEFT_OUT:
        if asks.match(clause):
            # At the start of a session it is the task, and nothing was left out.
            if not opening:
                text = f"{work} with a change, without waiting to be asked."
                yield Mention(place, "habit", text, quote, frozenset([work]), sessions_min, 1)
            return
    words = words_of(clause)
    brief = len(words) <= _HABIT_WORDS_MAX and len(clause) <= _HABIT_CHARS_MAX
    if brief and words - _CHORES and not any(map(str.isdigit, clause)):
        verdict = _ASKED_OF_THIS if wordings.POINTING.search(clause) else _ASKED
        yield Mention(place, "habit", f'The user often asks: "{clause}".', quote, words, *verdict)


def _bare(text: str) -> str:
    return wordings.AFTERTHOUGHT.sub("", wordings.FILLER.sub("", text.strip(), count=1), count=1)
