"""What the user required or forbade, found by its English wording in their own words. Pure."""

import re
from collections.abc import Iterator, Sequence

from recalld.core.text import sentences
from recalld.features.episodes import excerpts, topics

_SENTENCE_CHARS_MAX = 260
_NARROWING_CHARS_MAX = 160
_ITEM_CHARS_MAX = 100
_QUOTATION_CHARS_MIN = 40
_HEARD_CHARS = 10_000
_AFTERWORD_CHARS_MAX = 400
_LINE_CHARS_READ = 2000

_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
_QUOTED = re.compile(r"^ *>.*", re.MULTILINE)
# People seldom type these: a prompt, a log's prefix, a place in a file, rich Markdown, a diff.
_PASTED = re.compile(
    r"^\s*(?:[$❯➜⏺⎿│|{}+@]\s|[{}]|#{1,6} |---|\[[^\]]{1,40}\]|\"[^\"]+\":"
    r"|[A-Z][A-Z ]{3,}$|(?i:fatal|error|hint|remote|warning|usage|panic):)"
    r"|\.\w{1,4}:\d+|\*\*\w.{0,80}\*\*|\t| — |\bConsider \w+ing\b|^(?:High|Medium|Low)\b.{0,12}:"
)
_OWN_HEADING = re.compile(
    r"\W*(?:[\w']+ ){0,4}(?:constraints?|rules?|requirements?|notes?|important|remember)\W*",
    re.IGNORECASE,
)
_INTRODUCES = re.compile(
    r"\b(?:feedback|comments?|reviews?|output|errors?|logs?|says?|said|got|getting|docs|manual"
    r"|readme|this|these|following|incorporate|findings?)\b[^.:]{0,60}:(?:\s*$| +[\"A-Z])",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"\W*(?:(?:but|and|or|so|ok),? )?(?:why|what|how|would|should(?:n't)?"
    r"|does|did|is|are|not sure|if|(?:can|could) you (?:review|check|explain))\b"
    r"|.*\bwondering\b",
    re.IGNORECASE,
)
# The same words order at the start of a clause, and describe within one: "the tests don't pass".
_CLAUSE = r"(?:^\W*|[,:(] ?| - |\b(?:and|but|so|then|please|just|also|let['’]?s|should) )"
_FORBIDS = re.compile(
    rf"{_CLAUSE}(?:(?:we|you) (?=never|always))?(?:don['’]?t|do not|never|always|(?<!and )avoid)\b"
    r"(?! (?:know|think|see|understand|have|mind|get|remember|worry|\w+[^e\W]ed|\w+[^su\W]s)\b)"
    r"|\b(?:i|we) (?:don['’]?t|do not|never) want (?!(?:that|this|it)\W*$)"
    r"|\bmust(?:n['’]?t)?\b(?! have\b| be (?:an? (?:bug|typo)|something|\w+ing))"
    r"|\bleave\b.{1,80}\b(?:alone|as (?:it )?is|untouched|be)\b|\bhands off\b|\boff[- ]limits\b"
    r"|^\W*(?:please )?(?:stop \w+ing|keep(?! going| working)"
    r"|only(?! (?:really|if|when)\b)|use(?! .*--help)|stick|stay)\b(?![,.!])"
    r"|^\W*no (?!.*\b(?:i|we|you|it|its|that|this|those|the|is|are|just|and)\b)"
    r"(?:\S+ ){0,4}\S+$",
    re.IGNORECASE,
)
_PREFERS = re.compile(
    rf"{_CLAUSE}make sure\b|\bi(?:['’]d| would)? prefer (?!(?:that|this|it)\W*$)"
    r"|\b(?:should (?:stay|remain|only|never|always)|no need to"
    r"|remember to|keep in mind|from now on|(?:it|they) ha(?:s|ve) to)\b",
    re.IGNORECASE,
)
# These narrow an order, but just as often a report of what happened.
_NARROWED_ORDER = re.compile(
    r"^\W*(?:(?:ok|yes|no|but|and|please|just|let['’]?s),? )*"
    r"(?:(?:re)?write|change|edit|touch|fix|add|do|make|run|use|commit|implement|update|only)\b"
    r".*\b(?:instead of|rather than|without|only)\b",
    re.IGNORECASE,
)
_UNTIL_NEXT_PROMPT = re.compile(
    r"\byet\b|\b(?:don['’]?t|do not|no) (?:(?:do|change|edit|implement|fix) anything"
    r"|(?:make )?(?:any )?(?:code )?changes|implement|start|(?:edit|modify) (?:any )?files)\b",
    re.IGNORECASE,
)
_CHORE = re.compile(r"^\W*(?:\w+,? ){0,2}(?:commit|push|pull|review|stash|rebase)\b", re.IGNORECASE)
_LASTS = re.compile(
    r"\b(?:never|always|from now on|don['’]?t|not|no|must|leave|ha(?:s|ve) to)\b", re.IGNORECASE
)


def of(typed: Sequence[tuple[str, str]]) -> list[str]:
    """Each prompt comes with the answer before it, which it may quote.

    Outright orders come before preferences, and among either the latest first.
    """
    said = dict.fromkeys(
        sentence
        for age, (text, heard) in enumerate(reversed(typed))
        for sentence in _statements(text)
        if _FORBIDS.search(sentence) or _is_preference(sentence)
        if not (age and _is_for_the_moment(sentence)) and not _is_the_agents(sentence, heard)
    )
    firm = dict.fromkeys(filter(_FORBIDS.search, said))
    return [*firm, *(each for each in said if each not in firm)]


def own_lines(text: str) -> Iterator[str]:
    """Those before anything pasted, and a short last paragraph after it."""
    paragraphs = _PARAGRAPH_BREAK.split(_QUOTED.sub("", _CODE.sub("\n", text)).strip())
    for index, paragraph in enumerate(paragraphs):
        for line in paragraph.splitlines():
            if _OWN_HEADING.fullmatch(line[:_LINE_CHARS_READ]):
                continue
            lead_in = _INTRODUCES.search(line[:_LINE_CHARS_READ])
            pasted = _PASTED.search(line[: lead_in.start() if lead_in else _LINE_CHARS_READ])
            if not pasted:
                yield line[: line.index(":", lead_in.start())] if lead_in else line
            if pasted or lead_in:
                # The paragraph that follows a lead-in is what it announced.
                announced = bool(lead_in and paragraph.rstrip().endswith(":"))
                yield from filter(_is_afterword, paragraphs[index + 1 + announced :][-1:])
                return


def _is_for_the_moment(sentence: str) -> bool:
    """A hold until the user goes on, or a detail of one chore, such as what to commit."""
    if _UNTIL_NEXT_PROMPT.search(sentence):
        return True
    return not _LASTS.search(sentence) and bool(_CHORE.search(sentence) or not topics.of(sentence))


def _is_the_agents(sentence: str, heard: str) -> bool:
    """Quoted back, or the label of an option that the agent offered."""
    plain = heard[-_HEARD_CHARS:].replace("`", "")
    quoted = len(sentence) >= _QUOTATION_CHARS_MIN and sentence.replace("`", "") in plain
    return quoted or sentence.endswith("(Recommended)")


def _is_afterword(paragraph: str) -> bool:
    short = len(paragraph) <= _AFTERWORD_CHARS_MAX and "\n" not in paragraph
    return short and not paragraph[0].isspace() and not _PASTED.search(paragraph)


def _statements(text: str) -> Iterator[str]:
    for line in own_lines(text):
        # A long item of a list specifies a step, unless it opens with an order.
        item = sentences.unlisted(line)
        is_step = len(item) > _ITEM_CHARS_MAX and not item.startswith(tuple(line.split()[:1]))
        if is_step and not _FORBIDS.match(item):
            continue
        for sentence in map(sentences.unlisted, sentences.of(line)):
            told = len(sentence) <= _SENTENCE_CHARS_MAX and not sentence.endswith(("?", ":"))
            # An odd quotation mark ends something that was pasted.
            told &= not sentence.count('"') % 2
            if told and " " in sentence and not _ASKS.match(sentence) and _is_prose(sentence):
                yield sentence


def _is_prose(sentence: str) -> bool:
    return len(sentence.split()) <= 5 or excerpts.is_prose(sentence)


def _is_preference(sentence: str) -> bool:
    narrows = len(sentence) <= _NARROWING_CHARS_MAX and _NARROWED_ORDER.match(sentence)
    return bool(narrows or _PREFERS.search(sentence))
