"""The built-in detectors and the user's own patterns, applied together."""

from collections.abc import Sequence

import re2

from recalld.core.privacy.secrets import names, neighbours, values
from recalld.core.privacy.secrets.masking import MASK, Span, masked, settled
from recalld.core.privacy.secrets.places import PLACES
from recalld.core.privacy.secrets.shapes import SHAPES

_SHORTEST_MARKED_CHARS = 9

_options = re2.Options()
_options.encoding = re2.Options.Encoding.LATIN1
_options.log_errors = False
_options.max_mem = 32 * 2**20
_SOURCES = [pattern.encode() for pattern in (names.STEMS, *SHAPES, *PLACES)]
_PATTERNS = [re2.compile(source, _options) for source in _SOURCES]
_LEAST = [None] * (1 + len(SHAPES)) + list(PLACES.values())
# One pass tells which patterns occur at all. In most texts none does.
_occurring = re2.Set.SearchSet(_options)
for _source in _SOURCES:
    _occurring.Add(_source)
_occurring.Compile()


class Redactor:
    def __init__(self, extra_patterns: Sequence[str] = ()) -> None:
        """Raises ValueError if a pattern is not valid RE2."""
        options = re2.Options()
        options.log_errors = False
        try:
            self._extra = [re2.compile(pattern, options) for pattern in extra_patterns]
        except re2.error as error:
            raise ValueError("not a valid RE2 pattern") from error

    def spans(self, text: str) -> list[Span]:
        """The character offsets of what `redact` masks, in order. Redacted text has none."""
        return settled(text, self._find if self._extra else _built_in)

    def redact(self, text: str, *, keep_lines: bool = False) -> str:
        """With `keep_lines`, a secret leaves its line breaks, so that line numbers still hold."""
        spans = self.spans(text)
        return masked(text, spans, keep_lines=keep_lines) if spans else text

    def redact_field(self, name: str, value: str) -> str:
        """Redact a value of structured data, where the field's name may be what marks it."""
        marking = names.read(name[-names.CHARS_MAX :])
        if not marking:
            return self.redact(value)
        if marking.assigned <= values.grade(value, literal=True):
            return MASK
        # A header's field marks only a part of its value, as in `Bearer X` or `id=X; theme=dark`.
        label = f"{name[-names.CHARS_MAX :]}: "
        spans = [(start - len(label), end - len(label)) for start, end in self.spans(label + value)]
        return self.redact(masked(value, [(max(0, start), end) for start, end in spans if end > 0]))

    def _find(self, text: str) -> list[Span]:
        own = [found.span() for extra in self._extra for found in extra.finditer(text)]
        return own + _built_in(text)


def _built_in(text: str) -> list[Span]:
    if len(text) < _SHORTEST_MARKED_CHARS:
        return []
    # With one byte for each character, offsets hold for both.
    data = text.encode("latin-1", "replace")
    spans: list[Span] = []
    for index in _occurring.Match(data) or ():
        matches = _PATTERNS[index].finditer(data)
        if index == 0:
            spans += neighbours.find(text, (found.start() for found in matches))
            continue
        for found in matches:
            start, end = found.span(found.lastindex or 0)
            least = _LEAST[index]
            if least is None or least <= values.grade(text[start:end], literal=True):
                spans.append((start, end))
    return spans
