"""Writes the lists of commands and of settings from the code: `make schema`.

Each page keeps what stands before its marker. A setting is described by the string under its field.
"""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import cyclopts
import msgspec
from msgspec import inspect as types

from recalld.app import SECTIONS
from recalld.core.config import Section
from recalld_cli.app import whole

DOCS = Path(__file__).parent
MARKER = "<!-- `make schema` writes the rest of this page from the code. -->\n"

# The page that explains some commands, and some [sections].
_TOPICS = {
    "adapters": "adapter [continuation] [kv_reuse]",
    "backup": "backup export storage",
    "bank": "bank [bank]",
    "code-index": "code [code]",
    "compaction": "compact [compaction]",
    "context": "context [context]",
    "erasure": "purge",
    "hooks": "who handoff injected hook [agents]",
    "lessons": "lessons",
    "memory": "memory rules project trust [tags]",
    "migrating": "migrate",
    "model-jobs": "jobs [jobs]",
    "notes": "[notes]",
    "observations": "reflect observations [observations]",
    "operations": "status start stop restart log service [log] [tokens]",
    "pi": "[pi]",
    "privacy": "[privacy]",
    "ranking": "feedback ranking [ranking]",
    "recall": "search [auto_recall] [embedding]",
    "recap": "recap",
    "retention": "retain pause resume [retention]",
    "sessions": "import session flush lease [flush]",
    "setup": "setup doctor",
    "sync": "sync [sync]",
    "teams": "share",
    "tools": "mcp [tools]",
    "viewer": "ui",
    "why": "why",
}
_PAGE_OF = {name: f"{page}.md" for page, names in _TOPICS.items() for name in names.split()}


def commands() -> Iterator[str]:
    app = whole()

    def group(name: str) -> tuple[int, str]:
        (found,) = app[name].group
        return found.sort_key, found.name

    for (_, title), names in groupby(sorted(sorted(_children(app)), key=group), group):
        yield f"\n## {title}\n\n| Command | Does | Options |\n|---|---|---|"
        for name in names:
            yield from _command_rows(app[name], [name])


def _children(command: cyclopts.App) -> list[str]:
    return [name for name in command if not name.startswith("-") and command[name].show]


def _command_rows(command: cyclopts.App, path: list[str]) -> Iterator[str]:
    if command.default_command:
        arguments = [each for each in command.assemble_argument_collection() if each.show]
        options = [each.name for each in arguments if each.name[0] == "-" and each.name != "--json"]
        usage = " ".join(path + [_operand(each) for each in arguments if each.name[0] != "-"])
        page = _PAGE_OF.get(path[0])
        summary = " ".join(command.help.partition("\n\n")[0].split())
        yield _row(
            f"[`{usage}`]({page})" if page else f"`{usage}`",
            summary,
            f"`{' '.join(options)}`" if options else "",
        )
    for name in _children(command):
        yield from _command_rows(command[name], [*path, name])


def _operand(argument: cyclopts.Argument) -> str:
    name = argument.name + "..." * (argument.field_info.kind == inspect.Parameter.VAR_POSITIONAL)
    return name if argument.required else f"[{name}]"


def settings() -> Iterator[str]:
    for section in sorted(SECTIONS, key=lambda each: each.table):
        page = _PAGE_OF.get(f"[{section.table}]")
        notes = [
            page and f"See [{page}]({page}).",
            section.per_project and "Also per project or launch.",
            section.fails_closed and "Fails closed.",
        ]
        yield f"\n## `[{section.table}]`\n\n{' '.join(filter(None, notes))}\n"
        yield "| Key | Default | Allowed | Means |\n|---|---|---|---|"
        meanings, defaults = _meanings(section), msgspec.to_builtins(section())
        for field in types.type_info(section).fields:
            if field.name not in meanings:
                raise ValueError(f"{section.table}.{field.name} needs a string under its field.")
            default = defaults[field.name]
            shown = "" if default is None else f"`{json.dumps(default, ensure_ascii=False)}`"
            yield _row(f"`{field.name}`", shown, _allowed(field.type), meanings[field.name])


def _meanings(section: type[Section]) -> dict[str, str]:
    own = (each for each in section.__mro__ if each.__module__.startswith("recalld."))
    return {
        field.target.id: " ".join(ast.literal_eval(below.value).split())
        for each in own
        for field, below in pairwise(ast.parse(inspect.getsource(each)).body[0].body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def _allowed(kind: Any) -> str:
    match kind:
        case types.LiteralType():
            return ", ".join(f"`{value}`" for value in kind.values)
        case types.CollectionType():
            return _allowed(kind.item_type)
        case types.UnionType():
            return ", ".join(filter(None, map(_allowed, kind.types)))
        case types.IntType() | types.FloatType():
            # Some counts are bounded only by what JSON can carry.
            most = kind.le if kind.le and kind.le < 2**52 else None
            bounds = (("over", kind.gt), ("from", kind.ge), ("up to", most))
            return " ".join(f"{word} {bound:,.0f}" for word, bound in bounds if bound is not None)
    return ""


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def pages() -> dict[Path, str]:
    made = {DOCS / "commands.md": commands(), DOCS / "configuration.md": settings()}
    return {
        path: path.read_text().partition(MARKER)[0] + MARKER + "\n".join(lines) + "\n"
        for path, lines in made.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
