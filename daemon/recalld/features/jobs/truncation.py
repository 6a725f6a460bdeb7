"""Telling from token counts that a prompt was cut, or that reasoning left no room. Pure."""

import re

# The steps by which the output limit grows for a model that reasons before it answers.
REASONING_TOKENS = (4000, 16_000, 32_000)

# No context window is this small. Such a count leaves out the part that the server had cached.
_WINDOW_TOKENS_MIN = 256
_MARK = r"[!-/:-@\[-`{-~]"
# Tokenizers differ threefold on some languages, but none needs much less than a token for each of:
_PIECE = re.compile(
    r"[\u2e80-\ud7ff]{1,3}"  # a few Chinese, Japanese or Korean characters,
    r"|[A-Za-z\u00c0-\u1fff]{1,12}"  # a word,
    r"|[0-9]{1,3}"  # three digits,
    rf"|(?:{_MARK}{{2,}}|(?<= ){_MARK}|{_MARK}(?=\s))\n*"  # punctuation that no word absorbs,
    r"|\n+"  # line breaks.
)
_TOKENS_PER_PIECE_MIN = 0.9


def prompt_was_cut(prompt: str, read: int) -> bool:
    """Ollama drops part of a prompt that overflows its window, and shows it only in this count."""
    return _WINDOW_TOKENS_MIN <= read < len(_PIECE.findall(prompt)) * _TOKENS_PER_PIECE_MIN


def spent_on_reasoning(*, written: int, answer: int, answer_limit: int) -> bool:
    """Of a reply that hit the output limit: whether the answer had less than its share of it."""
    return not answer or (answer < answer_limit and written - answer > answer_limit // 4)


def more_reasoning(given: int) -> int:
    return next((step for step in REASONING_TOKENS if step > given), given)
