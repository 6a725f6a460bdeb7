"""What a prompt says about code: the files and identifiers it names, and its topics. Pure."""

import re
from dataclasses import dataclass

from recalld.core.text import terms
from recalld.core.text.terms import Term

NAMES_MAX = 16
TOPICS_MAX = 12
# Of a longer prompt, the two ends are read: the middle is mostly pasted.
PROMPT_CHARS_MAX = 4000

_PATH = re.compile(r"""(?<![\w@+./-])([\w@+./-]*\w)(?:(?::|#L|", line |\()(\d{1,7})\b)?""")
_IDENTIFIER = re.compile(r"(`?)(?<![\w/-])([^\W\d]\w*(?:(?:\.|::)[^\W\d]\w*)*+)(\(?)(?![/-])")
_SPELLED_AS_CODE = re.compile(r"_|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}")
# What any request to a coding agent may say.
_COMMONPLACE = frozenset(
    """
    add ahead bug call called change changes check class code commit continue create done error
    explain file files find fine fix function get go good great happen happens help implement issue
    keep know let lets like look looks make method need new next now ok okay one out problem
    refactor remove run see show something start stop sure tell test tests thank thanks thing think
    try up update use used want way work working works write yes
    """.split()
)


@dataclass(frozen=True)
class Mentions:
    """A path comes with the line that was named, or 0. An identifier's parts are joined by dots."""

    paths: list[tuple[str, int]]
    identifiers: list[str]
    topics: list[Term]


def parse(prompt: str, *, auto: bool) -> Mentions:
    """Unless it is `auto`, each word was chosen as a search term."""
    if len(prompt) > PROMPT_CHARS_MAX:
        prompt = f"{prompt[: PROMPT_CHARS_MAX // 2]} {prompt[-PROMPT_CHARS_MAX // 2 :]}"
    paths = [
        (path.removeprefix("./"), int(line or 0))
        for path, line in _PATH.findall(prompt)
        if "." in path or "/" in path or (path.istitle() and path.endswith("file"))
    ]
    alone = None if auto else prompt.strip()
    identifiers = [
        name.replace("::", ".")
        for quoted, name, called in _IDENTIFIER.findall(prompt)
        if quoted or called or "." in name or "::" in name or is_code(name) or name == alone
    ]
    words = terms.loose_terms(prompt, {}) or terms.loose_terms(prompt, {}, keep_stopwords=not auto)
    topics = [
        term for term in words if not auto or not (term.exact or term.forms[0] in _COMMONPLACE)
    ]
    return Mentions(
        paths=list(dict.fromkeys(paths))[:NAMES_MAX],
        identifiers=list(dict.fromkeys(identifiers))[:NAMES_MAX],
        topics=topics[:TOPICS_MAX],
    )


def is_code(word: str) -> bool:
    """Whether it is spelled as only an identifier would be."""
    return bool(_SPELLED_AS_CODE.search(word))
