"""The declarations of a source file, as tree-sitter sees them."""

import importlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_NESTING_MAX = 4
# Python's grammar overruns a buffer, and ends the process, from 384 levels of indentation on.
_INDENTATIONS_MAX = 300
_INDENTATION = re.compile(r"^[ \t]+", re.MULTILINE)
# The parser holds the GIL between two reads, so it is fed little at a time.
_READ_BYTES = 2048
# On some broken text a grammar scans to the end again and again, for minutes.
_PASSES_MAX = 50

_TYPESCRIPT = ("tree_sitter_typescript", "language_typescript")
_JAVASCRIPT = ("tree_sitter_javascript", "language")
_GRAMMARS = {
    **dict.fromkeys(("py", "pyi"), ("tree_sitter_python", "language")),
    **dict.fromkeys(("ts", "mts", "cts"), _TYPESCRIPT),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), _JAVASCRIPT),
    "tsx": ("tree_sitter_typescript", "language_tsx"),
    "go": ("tree_sitter_go", "language"),
    "rs": ("tree_sitter_rust", "language"),
}
# The kinds of node below are those of all the grammars, whose names do not clash.
_CONTAINERS = frozenset(
    """
    class_definition class_declaration abstract_class_declaration internal_module
    impl_item trait_item mod_item
    """.split()
)
_FUNCTIONS = frozenset(
    """
    function_definition function_declaration generator_function_declaration method_definition
    method_declaration function_item
    """.split()
)
# In a class these are mostly fields, which read best together with its heading.
_VALUES = frozenset({"assignment", "public_field_definition", "field_definition"})
_OTHERS = frozenset(
    """
    interface_declaration type_alias_declaration enum_declaration variable_declarator
    type_spec type_alias const_spec var_spec
    struct_item enum_item union_item type_item const_item static_item macro_definition
    """.split()
)
_DECLARATIONS = _CONTAINERS | _FUNCTIONS | _VALUES | _OTHERS
_WRAPPERS = frozenset(
    """
    decorated_definition expression_statement export_statement ambient_declaration
    lexical_declaration variable_declaration type_declaration const_declaration var_declaration
    var_spec_list
    """.split()
)
_PREAMBLES = frozenset({"comment", "line_comment", "block_comment", "attribute_item", "decorator"})
_NAME_FIELDS = ("name", "left", "property", "type")


@dataclass(frozen=True)
class Declaration:
    """Rows count from 0 and `stop` is excluded. They include the comments just above it."""

    symbol: str
    start: int
    stop: int
    members: tuple["Declaration", ...] = ()


def find(path: str, text: str) -> list[Declaration]:
    """In order, and on rows of their own. Empty for a language without a grammar."""
    grammar = _GRAMMARS.get(path.rpartition(".")[2])
    if not grammar or len(set(_INDENTATION.findall(text))) > _INDENTATIONS_MAX:
        return []
    from tree_sitter import Parser

    data = text.encode()
    reads_left = _PASSES_MAX * (len(data) // _READ_BYTES + _PASSES_MAX)

    def read(at: int, _: object) -> bytes:
        nonlocal reads_left
        reads_left -= 1
        return data[at : at + _READ_BYTES] if reads_left > 0 else b""

    tree = Parser(_language(*grammar)).parse(read)
    return list(_within(tree.root_node, data, (), 0)) if reads_left > 0 else []


@cache
def _language(module: str, function: str) -> "Language":
    from tree_sitter import Language

    return Language(getattr(importlib.import_module(module), function)())


def _within(body: "Node", data: bytes, outer: tuple[str, ...], free: int) -> Iterator[Declaration]:
    """`free` is the first row that nothing before has taken."""
    above: tuple[int, int] | None = None
    for node in body.named_children:
        start, stop = _rows(node)
        if start >= free:
            first = above[0] if above and above[1] >= start else start
            above = (first, stop) if node.type in _PREAMBLES else None
            if above:
                continue
            yield from _declared(node, data, outer, first)
        free = max(free, stop)


def _declared(
    node: "Node", data: bytes, outer: tuple[str, ...], first: int
) -> Iterator[Declaration]:
    inner = node
    while inner.type in _WRAPPERS:
        held = [each for each in inner.named_children if each.type in _DECLARATIONS | _WRAPPERS]
        if len(held) != 1:
            # A group, such as Go's `type (…)`.
            yield from _within(inner, data, outer, _rows(inner)[0]) if held else ()
            return
        (inner,) = held
    start, stop = _rows(node)
    if inner.type not in _DECLARATIONS or (outer and inner.type in _VALUES and stop == start + 1):
        return
    if not (name := _name(inner, data)):
        return
    receiver = inner.child_by_field_name("receiver")
    owners = [_name(each, data, "type") for each in receiver.named_children] if receiver else []
    names = (*outer, *filter(None, owners), name)
    is_open = inner.type in _CONTAINERS and len(names) < _NESTING_MAX
    body = inner.child_by_field_name("body") if is_open else None
    members = _within(body, data, names, _rows(inner)[0] + 1) if body else ()
    yield Declaration(".".join(names), first, stop, tuple(members))


def _name(node: "Node", data: bytes, *fields: str) -> str | None:
    """Without what surrounds a type's name: `*`, `&`, a module's path and type arguments."""
    named = next(filter(None, map(node.child_by_field_name, fields or _NAME_FIELDS)), None)
    if not named:
        return None
    spelled = data[named.start_byte : named.end_byte].decode(errors="replace")
    name = spelled.partition("<")[0].partition("[")[0].rpartition("::")[2].lstrip("*&#")
    return name if name.replace("$", "_").isidentifier() else None


def _rows(node: "Node") -> tuple[int, int]:
    """Some nodes take their last line's newline along."""
    row, column = node.end_point
    return node.start_point[0], row + (column > 0)
