"""Finding secrets in text, in time linear in its length.

Three things mark a secret: its own shape (a provider's token, a private key, a JWT), its place
(a URL's password, an Authorization header), or the name it is assigned to. Randomness alone does
not, so hashes and UUIDs stay.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import re2

MASK = "[redacted]"

_PEM = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_PEM_ROW = r"[A-Za-z0-9+/=]{16,}"
# What lies between rows in a JSON string, a diff or a numbered listing.
_PEM_GAP = r"(?:\\[nr]|[^A-Za-z]){1,16}?"
_TAIL = r"[A-Za-z0-9_-]"

_SHAPES = (
    rf"-----BEGIN {_PEM}(?:-{{0,4}}[^-])*-{{5,}}END {_PEM}",
    # Truncated output may have lost either end of the key.
    rf"-----BEGIN {_PEM}(?:{_PEM_GAP}(?:{_PEM_ROW}|(?:Proc-Type|DEK-Info|Version): [\w,-]+))+"
    r"(?:(?:\\n|\r?\n)[A-Za-z0-9+/=]+)?",
    rf"(?:{_PEM_ROW}(?:\\n|\r?\n))+(?:[A-Za-z0-9+/=]+(?:\\n|\r?\n))?-----END {_PEM}",
    rf"eyJ{_TAIL}{{8,}}\.eyJ{_TAIL}{{2,}}(?:\.{_TAIL}*)?",
    rf"eyJ{_TAIL}{{8,}}(?:\.{_TAIL}*){{1,3}}\.{_TAIL}{{16,}}",
    r"(?:gh[pousr]|hf|npm|gsk|r8|whsec|shp(?:at|ss|ca)|dop_v1|lin_api|sbp|ntn)_[A-Za-z0-9]{20,}",
    r"(?:github_pat|[sr]k_(?:live|test))_\w{16,}",
    rf"(?:glpat-|xox[abeprs]-|xapp-|pypi-AgE|GOCSPX-|AGE-SECRET-KEY-|hv[sb]\.|ya29\.|dckr_pat_)"
    rf"(?:{_TAIL}|\.{_TAIL}){{16,}}",
    rf"AIza{_TAIL}{{30,}}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    rf"SG\.{_TAIL}{{16,}}\.{_TAIL}{{16,}}",
    rf"\d{{8,10}}:AA{_TAIL}{{30,}}",
    r"hooks\.slack\.com/services/[A-Za-z0-9/]{20,}",
)
# Ordinary names start like these too, so they need a word boundary and a long random run.
_SHORT_PREFIXES = (
    rf"(?:\b|\\n)((?:sk|xai|pplx)-(?:{_TAIL}|\.)*[A-Za-z0-9]{{16}}(?:{_TAIL}|\.{_TAIL})*)"
    r"|\b([0-9a-f]{32}\.[A-Za-z0-9]{16})\b"
)
_PLACES = (
    r"""://[^\s:/@"'<>]*:([^\s/"'<>]+)@"""
    r"""|(?i:authorization\\?["']?\s*[:=]\s*\\?["']?(?:bearer|basic|token) +)([\w.~+/=-]{8,})"""
    r"""|\bBearer +([\w.~+/=-]{20,})"""
    r"""|\bcurl [^\n]{0,200}?(?:-u|--user) ["']?[^\s:"']+:([^\s"']+)"""
)
_PASSWORD = r"pass(?:word|wd|phrase)|[_.-](?:pass|pwd|pw)|secret"
_TOKEN = (
    r"token|credentials?|[_.-](?:auth|pat)"
    r"|(?:api|access|private|secret|signing|encryption|license|master|auth|account)[_. -]?key"
)
_ASSIGNMENT = (
    rf"(?:(?i:{_PASSWORD}|{_TOKEN})|(?:SECRET|TOKEN|PASSWORD|API_KEY|SECRET_KEY)_[A-Z0-9_]{{1,24}}|_KEY)"
    r"""\\?["'`]?\]?[ \t]{0,8}(?::[ \t]?(?:str|string)[ \t]?=|:=|=>|[:=])[ \t]{0,8}"""
    r"|(?i:--(?:password|token|secret|api-key) |password (?:is|was) )"
)

_options = re2.Options()
_options.encoding = re2.Options.Encoding.LATIN1
_options.log_errors = False
_shapes = re2.compile("|".join(_SHAPES).encode(), _options)
_grouped = [re2.compile(pattern.encode(), _options) for pattern in (_SHORT_PREFIXES, _PLACES)]
_assignment = re2.compile(_ASSIGNMENT.encode(), _options)
_options.never_capture = True
_suspect = re2.compile(
    "|".join((*_SHAPES, _SHORT_PREFIXES, _PLACES, _ASSIGNMENT)).encode(), _options
)

_VALUE = re.compile(
    rb"""\\?(["'`])((?:\\\\|\\["'](?=\w)|(?!\\?\1)[^\n]){1,4096}+)"""
    rb"""|(<[\w -]{1,60}>(?!\w)|(?:(?!\\[n"])[^\s"'`])++)"""
)
_PASSWORD_NAME = re.compile(_PASSWORD.encode(), re.IGNORECASE)
_HARMLESS_NAME = re.compile(
    rb"_(?:FILE|PATH|DIR|URL|URI|ID|NAME|TYPE|TTL|LIMIT|MAX|MIN|LENGTH|ENDPOINT|HEADER|ENV)\b"
)
_PLACEHOLDER = re.compile(
    rb"\$(?:[A-Z_]+$|[{(])|\{\{|<[\w -]+>|\{[\w.]*\}$|%s$|[*.xX]+$|\[redacted|=|(?:~|\.\.?)/"
    rb"|(?i:null|none|nil|undefined|true|false|string|str|bytes|number|boolean|required|optional)\W*$"
)
_CODE = re.compile(rb"[(\[{]|[A-Za-z_][\w.?:]*[(\[<]|[A-Za-z_]+(?:\??\.[A-Za-z_]+)+\W*$")
_NAMES_A_SECRET = re.compile(rb"(?i)[a-z_]*(?:pass|secret|token|key|pwd)[a-z_]*\W*$")
_RANDOM = re.compile(rb"\d[^A-Za-z]{0,64}[A-Za-z]|[A-Za-z][^A-Za-z\d]{0,4}\d|[A-Za-z]{24}|\d{16}")
# A longer value counts as a secret unread, which also keeps rescanning bounded.
_JUDGED_BYTES_MAX = 200


class Redactor:
    def __init__(self, extra_patterns: Sequence[str] = ()) -> None:
        """Raises ValueError if a pattern is not valid RE2."""
        options = re2.Options()
        options.log_errors = False
        try:
            self._extra = [re2.compile(pattern.encode(), options) for pattern in extra_patterns]
        except re2.error as error:
            raise ValueError("not a valid RE2 pattern") from error

    def redact(self, text: str, *, keep_lines: bool = False) -> str:
        """With `keep_lines`, a secret leaves its line breaks, so that line numbers still hold."""
        data = text.encode()
        spans = [found.span() for extra in self._extra for found in extra.finditer(data)]
        if not (text.isalpha() and text.islower()) and _suspect.search(data):
            spans += _spans(data)
        if not spans:
            return text
        kept, position = [], 0
        for start, end in sorted(spans):
            if position <= start < end:
                kept += [data[position:start], MASK.encode()]
            if keep_lines:
                kept.append(b"\n" * data.count(b"\n", max(position, start), end))
            position = max(position, end) if start < end else position
        return b"".join([*kept, data[position:]]).decode(errors="replace")

    def redact_field(self, name: str, value: str) -> str:
        """Redact a value of structured data, where the field's name may be what marks it."""
        marked = _marking(name[-40:])
        return MASK if marked and _is_secret(marked, value.encode(), True) else self.redact(value)


@lru_cache(maxsize=1024)
def _marking(field: str) -> bytes | None:
    opening = f'{field}="'.encode()
    marked = _assignment.search(opening)
    return marked[0] if marked and marked.end() == len(opening) - 1 else None


def _spans(data: bytes) -> Iterator[tuple[int, int]]:
    for found in _shapes.finditer(data):
        yield found.span()
    for pattern in _grouped:
        for found in pattern.finditer(data):
            if not _PLACEHOLDER.match(found[found.lastindex]):
                yield found.span(found.lastindex)
    position = 0
    while name := _assignment.search(data, position):
        position = name.end()
        if value := _VALUE.match(data, position):
            quoted = value[2] is not None
            text = value[2] if quoted else value[3].rstrip(b",;.)}")
            if _is_secret(name[0], text, quoted):
                start = value.start(2 if quoted else 3)
                position = start + len(text)
                yield start, position


def _is_secret(name: bytes, value: bytes, quoted: bool) -> bool:
    if len(value) > _JUDGED_BYTES_MAX:
        return not value.startswith(MASK.encode())
    if len(value) < 4 or _PLACEHOLDER.match(value) or _HARMLESS_NAME.search(name):
        return False
    in_shell = name.endswith(b"=") and name.isupper() and b" " not in name
    if not quoted and not in_shell and (_CODE.match(value) or _NAMES_A_SECRET.match(value)):
        return False
    if name.endswith((b" is ", b" was ")):
        return quoted or not value.isalpha()
    if _PASSWORD_NAME.search(name):
        return True
    if b" " in value or len(value) < 8:
        return False
    return bool(_RANDOM.search(value)) or (in_shell and not value.isdigit())
