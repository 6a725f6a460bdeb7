"""Drawing lines that can be understood alone from a request and from an answer. Pure."""

import re
from collections.abc import Iterator, Mapping, Sequence

from recalld.core.text.stopwords import STOPWORDS
from recalld.features.episodes import topics

REQUEST_CHARS = 170
CONCLUSION_CHARS = 400

_READ_CHARS = 5000
_LINE_CHARS_MAX = 1500
_STATEMENTS_MAX = 14
_STATEMENT_WORDS_MIN = 6
_CONCLUSION_SENTENCES = 3
_BEARING_MAX = 3
_PROSE_SHARE = 0.65

_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_CODE_SPAN = re.compile(r"`[^`]*`")
_LINK = re.compile(r"\[([^\][]+)\]\([^()]*\)")
_MARKUP = re.compile(r"^\s*(?:(?:\*\*)?(?:#+|[-*•>❯✅✓⚠️]+|\d+[.)])\s+)+|\*\*|🎉")
# A command keeps its paths, or it would not run.
_LONG_PATH = re.compile(
    r"(`[^`\s]++ [^`]*+`(?!\w))|(?<![\w:/.@}-])(?:[\w.@-]*+/){2,}+([\w-]+\.\w+)"
)
_PLAIN_WORD = re.compile(r"""[("']?[^\W\d_][\w'’-]*+[)"'.,:;?!]*""")
_NO_PROSE = re.compile(r"[$|+\[{/]|::")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+(?=[A-Z`])")
_HEADING = re.compile(r"#+ +(.+)")
_SAYS_PLAN = re.compile(
    r"^(?:implementation )?plan ?[:—-] ?| ?[-—:]? ?(?:implementation )?plan$", re.IGNORECASE
)
_ERROR = re.compile(r"\b(?:error|fail(?:ed)?|panic|fatal)\b", re.IGNORECASE)
_STATUS = re.compile(
    r"(?:all|everything|both|the)\b.{0,50}\b(?:pass(?:es|ed|ing)?|green|clean|complete|done|succe\w+)\b"
    r"|(?:lint|tests?|build|ci)\b.{0,30}\b(?:pass|clean|green)"
    r"|(?:committed|pushed|merged|rebased)\b"
    r"|(?:draft )?(?:pr|pull request)\b.{0,12}\b(?:opened|created|updated)\b",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(
    r"(?:here(?:['’]s| is| are)|let me|now|i['’]ll|i will|want me|would you|do you|shall i|should i"
    r"|if you|let['’]s|you['’]re (?:absolutely )?right|actually|wait|verification|great|perfect"
    r"|good (?:catch|question|point|call)|excellent|ready|next|i (?:now )?(?:see|have)|sorry"
    r"|i apologi[sz]e|got it|understood|makes sense|feel free|or)\b",
    re.IGNORECASE,
)
_ANNOUNCING = STOPWORDS | {"following", "contains", "includes", "functions", "either", "code"}
_EXPLAINS = re.compile(
    r"\b(?:because|root cause|caused by|the (?:fix|problem|issue|bug|reason|cause)\b|instead of"
    r"|rather than|so that|now\b|no longer|must|never|only|fix:|problem:)",
    re.IGNORECASE,
)
_ON_TESTS = re.compile(r"\btests?\b|Test[A-Z]|_test|\.test")
_LEANS = re.compile(r"(?:This|That|It|They|These|But|So|And|Also|Yes|No|However)\b|[a-z]")


def split(line: str) -> list[str]:
    return _SENTENCE_END.split(line)


def clipped(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[:chars].rsplit(' ', 1)[0].rstrip(',;:—-')}…"


def request_line(request: str, chars: int = REQUEST_CHARS) -> str:
    """A plan's heading, or else the first prose. Of a pasted log, its first error."""
    request = request[:_READ_CHARS]
    heading = _HEADING.match(request)
    if heading and topics.of(title := _SAYS_PLAN.sub("", plain(heading[1]))):
        return clipped(title, chars)
    lines = [plain(line) for line in _FENCED.sub("\n", request).splitlines() if line.strip()]
    kept = list(filter(is_prose, lines))
    if len(topics.of(" ".join(kept))) < 3:
        errors = [plain(line) for line in request.splitlines() if _ERROR.search(line)]
        kept += [line for line in errors[:1] if line not in kept]
    sentences = [each for line in kept or lines or [plain(request)] for each in split(line)]
    first = next((at for at, each in enumerate(sentences) if topics.of(each)), 0)
    return clipped(" ".join(sentences[first:]), chars)


def sentences(text: str) -> Iterator[str]:
    """Those of its prose, without Markdown. Code, tables and headings are left out."""
    for line in _FENCED.sub("\n", text[:_READ_CHARS]).splitlines():
        if line.strip() and not line.lstrip().startswith(("#", "|")):
            yield from filter(is_prose, split(plain(line)))


def statements(answer: str) -> list[str]:
    """The sentences of an answer that tell something: no questions, lead-ins or "all is green"."""
    found = []
    for sentence in sentences(answer):
        if len(sentence.split()) >= _STATEMENT_WORDS_MIN and states_something(sentence):
            found.append(f"{sentence.rstrip(':.;,')}.")
            if len(found) == _STATEMENTS_MAX:
                break
    return found


def is_told(sentence: str) -> bool:
    return not (sentence.endswith("?") or _STATUS.match(sentence) or _LEAD_IN.match(sentence))


def states_something(sentence: str) -> bool:
    if not is_told(sentence):
        return False
    size = len(topics.of(sentence))
    if sentence.endswith(":"):
        return size >= 7 and sentence[:-1].split()[-1].lower() not in _ANNOUNCING
    return size >= 2


def explains(text: str) -> bool:
    return bool(_EXPLAINS.search(text))


def leans(text: str) -> bool:
    """Whether it opens by pointing to what came before."""
    return bool(_LEANS.match(text))


def tests_named(text: str) -> int:
    return len(_ON_TESTS.findall(text))


def conclusion(said: Sequence[str], wanted: Mapping[str, float] | None = None) -> str:
    """The best few `statements`, in their own order. `wanted` weighs the topics that matter."""

    def worth(index: int) -> float:
        sentence = said[index]
        about = topics.of(sentence)
        bearing = sum(weight for word, weight in (wanted or {}).items() if word in about)
        return (
            explains(sentence)
            + 0.4 * ("`" in sentence)
            + 0.1 * min(len(about), 10)
            + min(_BEARING_MAX, bearing)
            - 0.2 * index
            - leans(sentence)
            - 1.5 * (sentence.count("`") > 8)
            - 1.5 * bool(tests_named(sentence))
        )

    chosen, room = list[int](), CONCLUSION_CHARS
    for index in sorted(range(len(said)), key=worth, reverse=True)[:_CONCLUSION_SENTENCES]:
        if not chosen or len(said[index]) <= room:
            chosen.append(index)
            room -= len(said[index]) + 1
    return clipped(" ".join(said[index] for index in sorted(chosen)), CONCLUSION_CHARS)


def is_prose(line: str) -> bool:
    words = _CODE_SPAN.sub("code", line).split()
    if len(words) < 3 or _NO_PROSE.match(line):
        # Some scripts have no spaces.
        return len(line) > 8 and len(line.encode()) > 2 * len(line) and line[0].isalpha()
    return sum(map(bool, map(_PLAIN_WORD.fullmatch, words))) >= _PROSE_SHARE * len(words)


def plain(line: str) -> str:
    line = _MARKUP.sub("", _LINK.sub(r"\1", line[:_LINE_CHARS_MAX]))
    return " ".join((_LONG_PATH.sub(r"\1\2", line) if "/" in line else line).rstrip("\\").split())
