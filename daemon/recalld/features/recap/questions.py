"""Questions about what was done. Pure."""

import re

_WHO = r"(?:i|we|you|(?:my|the|our) agents?)"
_DOING = r"(?:do|done|doing|work(?:ed|ing)? on|get done|got done|accomplish(?:ed)?|ship(?:ped)?)"
_QUESTION = re.compile(
    rf"(?:(?:remind|tell) me )?what(?:['’]s)? (?:(?:did|have|has|was|were|had) )?"
    rf"(?:{_WHO} )?(?:(?:did|have|was|were|been|all) )*(?:{_DOING}|did|happened)"
    rf"|(?:give me )?(?:a )?(?:recap|stand-?up)|summari[sz]e(?: (?:my|our|the) work)?",
    re.IGNORECASE,
)
_OPEN = re.compile(
    r"(?:and )?what(?:['’]s| is| was| did (?:i|we) leave)? (?:still |left )?(?:open|unfinished)",
    re.IGNORECASE,
)
_FILLER = re.compile(
    r"\b(?:in this (?:project|repo\w*)|here|so far|recently|lately|please|for|of|in|on|over|during"
    r"|the)\b(?=\W*$)",
    re.IGNORECASE,
)
_QUESTION_CHARS_MAX = 120
_FILLERS_MAX = 4


def asks_for_recap(question: str) -> bool:
    """It comes without its time. With any topic, it asks for more than a recap has."""
    if len(question) > _QUESTION_CHARS_MAX:
        return False
    plain = " ".join(re.sub(r"[?.,!]", " ", _OPEN.sub(" ", question)).split())
    if not plain:
        return bool(_OPEN.search(question))
    for _ in range(_FILLERS_MAX):
        if _QUESTION.fullmatch(plain):
            return True
        plain = _FILLER.sub("", plain).strip()
    return False


def asks_only_what_is_open(question: str) -> bool:
    return bool(_OPEN.match(question.strip()))
