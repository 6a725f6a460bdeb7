"""A YAML settings file, edited by whole lines so that comments and layout stay."""

import copy
import sys
from contextlib import suppress
from functools import reduce
from typing import Any

import yaml

from recalld_harnesses.shared.wiring.json_text import Key
from recalld_harnesses.shared.wiring.settings import TreeSettings, Untouchable, label


class YamlSettings(TreeSettings):
    language = "YAML"
    empty = b""

    def put(self, key: Key, value: Any) -> None:
        if key[:-1] and not self.get(key[:-1], dict):
            self.put(key[:-1], {key[-1]: value})
            return
        if self.exists and not self._text:
            self.blanks[label(())] = ""
        text = self._lines
        if found := _find(text, key):
            start, end = _lines_of(text, *found)
            column = found[0].start_mark.column
            if not self._value(key):
                self.blanks[label(key)] = text[start:end]
        elif key[:-1] and (parent := _find(text, key[:-1])):
            start = end = _lines_of(text, *parent)[1]
            column = parent[1].value[0][0].start_mark.column
        else:
            start, end, column = len(text), len(text), 0
        lines = yaml.safe_dump({key[-1]: value}, sort_keys=False, width=sys.maxsize).splitlines()
        added = "".join(f"{' ' * column}{line}{self._newline}" for line in lines)
        self._edit(key, value, text[:start] + added + text[end:])

    def delete(self, key: Key) -> None:
        """What this leaves empty goes too, unless it was there before."""
        if key[:-1] and len(self.get(key[:-1], dict)) == 1:
            self.delete(key[:-1])
        elif found := _find(text := self._lines, key):
            start, end = _lines_of(text, *found)
            self._edit(key, None, text[:start] + self.blanks.get(label(key), "") + text[end:])

    def _value(self, key: Key) -> Any:
        return self.get(key[:-1], dict).get(key[-1])

    def _edit(self, key: Key, value: Any, text: str) -> None:
        """It is taken only if it changes that one value."""
        expected = copy.deepcopy(self._data)
        parent = reduce(lambda each, name: each[name], key[:-1], expected)
        parent[key[-1]] = value
        if value is None:
            del parent[key[-1]]
        with suppress(ValueError):
            if self._parse(text) == expected:
                self._take(text.removesuffix(self._missing_newline))
                return
        raise Untouchable(
            self.path,
            f"has {key[0]} in a form that cannot be edited safely",
            "Write it with one setting to a line, without braces or anchors.",
        )

    def _parse(self, text: str) -> Any:
        if "\r" in text.replace("\r\n", ""):
            raise Untouchable(self.path, "has lines that end in CR alone", "Save it with LF.")
        try:
            return _without_empty(yaml.safe_load(text) or {})
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise ValueError(f"{error.problem}, in line {line}") from error
        except yaml.YAMLError as error:
            raise ValueError("it has a control character") from error


def _without_empty(data: Any) -> Any:
    """At the top, a name without a value counts as absent."""
    if not isinstance(data, dict):
        return data
    return {name: value for name, value in data.items() if value not in (None, {})}


def _find(text: str, key: Key) -> tuple[Any, Any] | None:
    """The nodes of a name and of its value. Of repeated names the last counts."""
    found = (None, yaml.compose(text, yaml.SafeLoader))
    for name in key:
        pairs = found[1].value if isinstance(found[1], yaml.MappingNode) else ()
        if not (matching := [pair for pair in pairs if pair[0].value == name]):
            return None
        found = matching[-1]
    return found


def _lines_of(text: str, name: Any, value: Any) -> tuple[int, int]:
    """A block's own end lies after the comments that follow it, so its last value is sought."""
    while isinstance(value, yaml.CollectionNode) and not value.flow_style:
        value = value.value[-1][1] if isinstance(value, yaml.MappingNode) else value.value[-1]
    last = max(name.end_mark.index, value.end_mark.index - 1)
    return text.rfind("\n", 0, name.start_mark.index) + 1, text.index("\n", last) + 1
