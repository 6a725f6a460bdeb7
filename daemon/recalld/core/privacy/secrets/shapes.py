"""Secrets known by their own shape: private keys, JWTs and providers' tokens.

Each is an RE2 pattern. The secret is its group if it has one, and otherwise the whole match.
"""

_PEM = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_PEM_ROW = r"[A-Za-z0-9+/=]{16,}"
# What lies between rows in a JSON string, a diff or a numbered listing.
_PEM_GAP = r"(?:\\[nr]|[^A-Za-z]){1,16}?"
_PEM_INSIDE = r"(?:-{0,4}[^-])*"
_TAIL = r"[A-Za-z0-9_-]"

SHAPES = (
    rf"-----BEGIN {_PEM}{_PEM_INSIDE}{_PEM_ROW}{_PEM_INSIDE}-{{5,}}END {_PEM}",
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
    r"recalld-(?:key|team)-[0-9a-f]{64}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    rf"SG\.{_TAIL}{{16,}}\.{_TAIL}{{16,}}",
    rf"\d{{8,10}}:AA{_TAIL}{{30,}}",
    rf"1//0{_TAIL}{{40,}}",
    r"(?:glsa|glc|dp\.(?:st|pt|sa)|sntry[su]|pscale_(?:tkn|pw)|sb_secret)[_.][A-Za-z0-9+/=_]{30,}",
    # Ordinary names start like these too, so they need a word boundary and a long random run.
    rf"(?:\b|\\n)((?:sk|xai|pplx)-(?:{_TAIL}|\.)*[A-Za-z0-9]{{16}}(?:{_TAIL}|\.{_TAIL})*)",
    r"\b[0-9a-f]{32}\.[A-Za-z0-9]{16}\b",
)
