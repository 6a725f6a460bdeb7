"""Whether what a model claims can have come from the texts that it cites. Pure.

Words are all that is compared, so this stops invention, though not every misreading.
"""

import re
from collections.abc import Iterable

from recalld.core.text import terms
from recalld.core.text.stopwords import STOPWORDS

_STEM_CHARS = 5
_SHARE_MIN = 0.5
_DATE = re.compile(r"\b\d{4}-\d\d-\d\d\b")


def supported(claim: str, cited: Iterable[str]) -> bool:
    """Half of its words and all of its numbers are there. It may have worked out a date."""
    claimed, known = _stems(_DATE.sub("", claim)), _stems(" ".join(cited))
    if any(char.isdigit() for word in claimed - known for char in word):
        return False
    return bool(claimed) and len(claimed & known) >= _SHARE_MIN * len(claimed)


def _stems(text: str) -> set[str]:
    words = (word for word in terms.words(text) if word not in STOPWORDS)
    return {word.removesuffix("s")[:_STEM_CHARS] if word.isalpha() else word for word in words}
