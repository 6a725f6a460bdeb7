"""Questions about who changed a file. Pure."""

import re

# Only within quotation marks may a path have spaces.
_PATH = (
    r"""(?P<quote>[`'"])?"""
    r"""(?P<path>(?(quote)[^`'"?:]*?[/.][^`'"?:]*?|[^\s`'"?:]*?[/.][^\s`'"?:]*?)|\w+file)"""
    r"""(?::(?P<line>[1-9]\d{0,8}))?(?(quote)[`'"])"""
)
_FILE = rf"(?:the )?(?:file |folder |directory )?{_PATH}(?: file| folder)?"
_CHANGED = r"(?:touch|edit|chang|modif|work|wr[oi]t|creat)\w*(?: on| in| to)?"
_AIDS = r"(?:(?:have|has|had|did|i|we|you|last|ever|recently) )*"
_QUESTIONS = [
    re.compile(rf"{pattern}(?: last| recently| and why|, and why)?[?. ]*", re.IGNORECASE)
    for pattern in (
        rf"(?:(?:in )?(?:which|what|list(?: the)?) )?(?:of my |past )?(?:session|agent|episode)s?"
        rf"(?: that| which)? {_AIDS}{_CHANGED} {_FILE}",
        rf"(?:who|when|what) {_AIDS}{_CHANGED} {_FILE}",
        rf"(?:what(?: is|['’]s) )?(?:the )?(?:history of|changes to) {_FILE}",
        rf"why {_FILE}",
    )
]
_QUESTION_CHARS_MAX = 400


def file_asked_about(question: str) -> tuple[str, int | None] | None:
    """The path and the line, if the question asks for nothing else."""
    plain = " ".join(question[: _QUESTION_CHARS_MAX + 1].split())
    found = next(filter(None, (each.fullmatch(plain) for each in _QUESTIONS)), None)
    if not found or len(question) > _QUESTION_CHARS_MAX or "\0" in plain:
        return None
    return found["path"].removeprefix("@"), int(found["line"]) if found["line"] else None
