"""Markdown as a tree, from which the page builds elements. No HTML is made, or read. Pure."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from msgspec import Struct
from pygments import lexers, token
from pygments.lexer import Lexer

# A longer text is shown as it is, and longer code without colours.
_TEXT_CHARS_MAX = 60_000
_CODE_CHARS_MAX = 8000
# The parser drops what lies deeper.
_LEVELS_MAX = 20
_SECTION = re.compile(r"^## \S", re.MULTILINE)
_LINE_END = re.compile(r"\r\n?|\n")
_COLOURS = {
    token.Comment: "comment",
    token.Keyword: "keyword",
    token.String: "string",
    token.Number: "number",
    token.Name.Function: "name",
    token.Name.Class: "name",
    token.Name.Tag: "name",
    token.Generic.Inserted: "added",
    token.Generic.Deleted: "removed",
}
# Entities and link definitions would change or hide what was written.
_PARSER = (
    MarkdownIt("commonmark", {"html": False, "maxNesting": _LEVELS_MAX})
    .enable(["table", "strikethrough"])
    .disable(["entity", "reference"])
)


class Element(Struct, array_like=True):
    """`detail` is a link's target, a list's first number or the colour of a piece of code."""

    tag: str
    children: "list[Element | str]"
    detail: str = ""


def answer(text: str) -> list[Element | str]:
    tokens = _PARSER.parse(text) if len(text) <= _TEXT_CHARS_MAX else []
    levels = (each.level for block in tokens for each in (block, *(block.children or ())))
    if not tokens or max(levels) >= _LEVELS_MAX - 1:
        return [text]
    return list(_children(SyntaxTreeNode(tokens)))


def request(text: str) -> list[Element | str]:
    """People paste logs, which Markdown would garble. Only a plan and fenced code are taken so."""
    if _SECTION.search(text):
        return answer(text)
    lines, done = _LINE_END.split(text), 0
    parts: list[Element | str] = []
    for each in _PARSER.parse(text) if len(text) <= _TEXT_CHARS_MAX else []:
        if each.type == "fence" and each.level == 0 and each.map:
            parts += [
                "\n".join(lines[done : each.map[0]]).strip("\n"),
                _code(each.content, each.info),
            ]
            done = each.map[1]
    return [part for part in (*parts, "\n".join(lines[done:]).strip("\n")) if part]


def _children(parent: SyntaxTreeNode) -> Iterator[Element | str]:
    for node in parent.children:
        inside = list(_children(node))
        match node.type:
            case "text" | "text_special":
                yield node.content
            case "softbreak" | "hardbreak":
                yield "\n"
            case "code_inline":
                yield Element("code", [node.content])
            case "fence" | "code_block":
                yield _code(node.content, node.info)
            case "link" | "image":
                target = str(node.attrs.get("href", node.attrs.get("src")))
                # The parser escapes a file's name as if it were an address.
                target = target if "://" in target else unquote(target)
                yield Element("a", inside or [target], target)
            case "inline":
                yield from inside
            case _:
                yield Element(node.tag, inside, str(node.attrs.get("start", "")))


def _code(code: str, info: str) -> Element:
    code, language = code.removesuffix("\n"), "".join(info.lower().split()[:1])
    if language not in _languages() or len(code) > _CODE_CHARS_MAX:
        return Element("pre", [code])
    pieces: list[Element | str] = []
    tokens = list(_lexer(language).get_tokens(code))
    # Some lexers drop an unfinished last line.
    if "".join(text for _, text in tokens) != code:
        return Element("pre", [code])
    for colour, run in groupby(tokens, lambda each: _colour(each[0])):
        text = "".join(text for _, text in run)
        pieces.append(Element("span", [text], colour) if colour else text)
    return Element("pre", pieces)


def _colour(kind: object) -> str | None:
    return next((name for family, name in _COLOURS.items() if kind in family), None)


@cache
def _languages() -> set[str]:
    return {name for _, names, *_ in lexers.get_all_lexers(plugins=False) for name in names}


@cache
def _lexer(language: str) -> Lexer:
    return lexers.get_lexer_by_name(language, stripnl=False, ensurenl=False)
