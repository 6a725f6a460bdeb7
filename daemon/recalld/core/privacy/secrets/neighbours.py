"""Finding the value that a telling name stands beside, in any syntax.

No language is parsed. From the name, the search steps over punctuation and linking words to the
next few values. The further a value is from the name, the more it must look like a secret.
"""

import re
from collections.abc import Iterable, Iterator

from recalld.core.privacy.secrets import names
from recalld.core.privacy.secrets.masking import MASK, Span
from recalld.core.privacy.secrets.values import Grade, reaches

_VALUES_MAX = 6
_GAP_CHARS_MAX = 240
_UNREAD_CHARS_MAX = 256

_COLOUR = r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e))\[[\d;]{0,20}[mK]"
_BREAK = r"(?:\r?\n|\\{1,4}n)"
_LINKS = (
    r"(?i:values?|val|default|is|was|to|be|now|as|new|set|equals?|string|str|text|type|const|char"
    r"|bytes?|data|from|of|some|secret(?:str|string)?|sensitive|true|bearer|basic|plain|cdata"
    r"|static|undefined|null|android:value|varchar|content|key(?=>)"
    r"|td|th|code|b|strong|span|pre|dd|dt"
    r"|(?:parameter|string|secret|default)_?value|q{1,2}|[bfrunl]{1,2}(?=\\?[\"']))"
)
_NAME_START_REVERSED = re.compile(
    r"[\w.-]*(?: (?i:" + "|".join(word[::-1] for word in names.QUALIFIERS) + r")\b)?"
)
_NAME_END = re.compile(r"[A-Za-z\d]++(?:[_-]{1,2}[A-Za-z\d]{1,16}+(?![+/])){0,5}")
_GAP = re.compile(
    rf"(?:{_BREAK}(?:[ \t]*+\d{{1,6}}(?:[\t→│|:]|\\t)|[+-](?=[ \t]))?|{_COLOUR}|\\{{1,4}}[rt]"
    r"""|&quot;|get; set;|%3[ADad]|%22|</|<!\[|[ \t"'`“”‘’«»—–:：=,()\[\]{}<>|│→\\]"""
    r"""|(?:[@$]|r#)(?=["'])|\*\*(?!\*)|&(?=str|'static)"""
    r"|(?!\*{3})[-+*#?!&/.~_]++(?=[\s=>:\"'`])|(?<=:)-|(?<= )\d(?=[: ])"
    rf"|-{{0,2}}{_LINKS}(?=[\s\"'`:=,()\[\]{{<>\\?]|\.[a-z]++\()|\.(?=[a-z]++\())*+"
)
_BARE = re.compile(
    r"""(?:[^\s"'`“”‘’«»\\<&;,│\x1b]|\\/|&(?![\w.-]{1,40}=|amp;|quot;)|[;,<](?=[^\s"'`\\/])"""
    r"(?![\w ]{1,40}=))++"
)
_QUOTED = re.compile(r"""(["'`])((?:\\\\|\\["'](?=\w)|(?!\\*+\1)[^\n]){1,4096}+)\\*+\1""")
_OTHER_NAME = re.compile(r"[A-Za-z_$@.-][\w$.-]{0,60}?(?:(\(|\[|::)|(=(?![=\s\"']*$)|:)(?![/=]))")
_LABEL_END = re.compile(rf"""(?:\\*+["']|{_COLOUR})*+[ \t]?[:=]""")
_LINE_BREAK = re.compile(_BREAK)
_LINE_END = re.compile(rf"[ \t]*(?:{_BREAK}|$)")
_SETTING = re.compile(r"[ \t-]*[\w.-]+: +|[\w.-]+ *= *|.*>")
_OPERATOR = r"""(?:\\*["'`])?\]?(?:: ?&?\w+)?[ \t]*(?::=|=>|[?]?=|:)[ \t]*"""
_ASSIGNS_QUOTED = re.compile(rf"""{_OPERATOR}[a-z@]?\\*["']| (?:is|was) ["']""")
_ASSIGNS_BARE = re.compile(r"[ \t]*[:=][ \t]*|>")
_ENDS_SEARCH = re.compile(
    r"(?i:.*(?:commit|sha\d*|hash|digest|checksum|uuid|session|checkpoint|fingerprint)|id|.*[_-]id)$"
    r"|.*[a-z]I[dD]$"
)


def find(text: str, stems: Iterable[int]) -> Iterator[Span]:
    """`stems` are the ascending offsets at which `names.STEMS` matches."""
    done = 0
    for stem in stems:
        stem += text[stem] in "_-"
        if stem < done or not (rest := _NAME_END.match(text, stem, stem + names.CHARS_MAX // 2)):
            continue
        done = rest.end()
        behind = text[max(0, stem - names.CHARS_MAX // 2) : stem]
        name = text[stem - _name_chars(behind) : done]
        if (marking := names.read(name)) and (span := _value(text, done, name, marking)):
            done = span[1]
            yield span


def _name_chars(behind: str) -> int:
    """How many of the last characters belong to the name. `API key` is one name."""
    found = _NAME_START_REVERSED.match(behind[::-1])
    return found.end() if found else 0


def _value(text: str, position: int, name: str, marking: names.Marking) -> Span | None:
    in_phrase = False
    for step in range(_VALUES_MAX):
        skipped = _GAP.match(text, position, position + _GAP_CHARS_MAX)
        gap, start = (skipped[0], skipped.end()) if skipped else ("", position)
        if (step == 0 and not gap) or text.startswith(MASK, start - 1):
            return None
        crosses_line = bool(_LINE_BREAK.search(gap))
        if crosses_line and not _continues(gap, step):
            return None
        end, quoted = _extent(text, start, opened=step > 0 or len(gap) > 1)
        if end == start:
            return None
        value = text[start : min(end, start + _UNREAD_CHARS_MAX)]
        other = None if quoted else _OTHER_NAME.match(value)
        is_label = bool(_LABEL_END.match(text, end))
        least = marking.nearby if step else _least(text, name, marking, gap, start, end, quoted)
        if least is None:
            return None
        if crosses_line or is_label:
            least = max(least, Grade.HEX if is_label else Grade.MIXED)
        literal = quoted or (gap == "=" and name.isupper())
        if (not other or (gap == "=" and not other[1])) and reaches(least, value, literal=literal):
            return start, _whole(text, start, end, quoted)
        if other:
            value, end, is_label = other[0].rstrip("([:="), start + other.end(), bool(other[2])
        in_phrase = in_phrase or value.lower() in ("for", "on", "in", "at")
        if (is_label and not in_phrase) or _ENDS_SEARCH.match(value) or text[end : end + 1] in ";.":
            return None
        if names.read(value[: names.CHARS_MAX]):
            return None  # That name has a search of its own.
        position = end
    return None


def _continues(gap: str, step: int) -> bool:
    """Whether a value on a later line can still belong to the name."""
    first, *rest = _LINE_BREAK.split(gap)
    announced = first.rstrip(" \t\"'*`").endswith((*":=(|>[\\", "|-", ">-"))
    between = "".join(rest)
    return announced or (step == 0 and ("```" in between or any(map(str.isalpha, between))))


def _extent(text: str, start: int, *, opened: bool) -> tuple[int, bool]:
    """Where the value ends, and whether it is in quotes."""
    if opened and (quoted := _QUOTED.match(text, start - 1)):
        return quoted.end(2), True
    bare = _BARE.match(text, start, start + _UNREAD_CHARS_MAX)
    return start + len(bare[0].removesuffix("**").rstrip(".:)]}>|")) if bare else start, False


def _whole(text: str, start: int, end: int, quoted: bool) -> int:
    """The end of a secret that is longer than what was read to judge it."""
    if quoted or end - start < _UNREAD_CHARS_MAX - 8 or not (bare := _BARE.match(text, start)):
        return end
    return bare.end()


def _least(
    text: str, name: str, marking: names.Marking, gap: str, start: int, end: int, quoted: bool
) -> Grade:
    """The grade that the first value after a name must have."""
    if quoted and _ASSIGNS_QUOTED.fullmatch(gap):
        return marking.assigned
    if not quoted and gap.startswith(("(", ", ")):
        return max(marking.adjacent, Grade.HEX)  # An argument in code.
    if gap == ">" and not text.startswith("<", end):
        return max(marking.adjacent, Grade.HEX)  # The name is a placeholder, not an element.
    if gap == ":" and name.endswith("secret"):
        return marking.adjacent  # A tag, or a part of a resource's name.
    if not quoted and _ASSIGNS_BARE.fullmatch(gap):
        # Elsewhere a bare word is a variable, or the sentence going on.
        in_shell = gap == "=" and name.isupper()
        line = text[max(0, start - _GAP_CHARS_MAX) : start].rpartition("\n")[2]
        in_settings = (
            _SETTING.fullmatch(line) and _LINE_END.match(text, end) and text[start].islower()
        )
        return marking.assigned if in_shell or in_settings else max(marking.assigned, Grade.MIXED)
    if quoted or name.isupper() or name.startswith("-"):
        return max(marking.assigned, Grade.MIXED)
    return marking.adjacent
