"""One of a harness's settings files: edited in memory, then saved in one step."""

import codecs
import json
import os
import tomllib
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from recalld_harnesses.shared.wiring import json_text, toml_text
from recalld_harnesses.shared.wiring.files import write_through
from recalld_harnesses.shared.wiring.json_text import Key
from recalld_protocol.errors import RecallError

T = TypeVar("T")

# Claude Code keeps state beside its settings, and old versions let that grow large.
FILE_BYTES_MAX = 64 * 2**20
_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


class Untouchable(RecallError):
    def __init__(self, path: Path, cause: str, hint: str = "Correct the file.") -> None:
        super().__init__("settings", f"{path} {cause}.", f"{hint} Then try again.")


class SettingsFile(ABC):
    """`changes` describes the edits, for the user.

    `blanks` holds the text of what was there but empty when something was first added to it.
    Nothing else tells it from what recalld made, which goes again when it is emptied.
    """

    language: ClassVar[str]
    empty: ClassVar[bytes]

    def __init__(self, path: Path, blanks: dict[str, str]) -> None:
        self.path = path
        self.blanks = blanks
        self.changes: list[str] = []
        content = _read(path)
        self.exists = content is not None
        self.has_bom = (content or b"").startswith(codecs.BOM_UTF8)
        try:
            self._take((content or b"").decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise Untouchable(path, "is not UTF-8 text", "Save it as UTF-8.") from error
        except (ValueError, RecursionError) as error:
            raise Untouchable(path, f"is not valid {self.language}: {error}") from error
        self._newline = "\r\n" if "\r\n" in self._text else "\n"
        self.get((), dict)

    def get(self, key: Key, kind: type[T]) -> T:
        """The value at `key`, which must be of that kind. If there is none, an empty one."""
        if not key:
            value = self._data
        elif isinstance(key[-1], int):
            value = self.get(key[:-1], list)[key[-1]]
        else:
            value = self.get(key[:-1], dict).get(key[-1], kind())
        if not isinstance(value, kind):
            where = ".".join(map(str, key)) or "its content"
            raise Untouchable(self.path, f"has a wrong value: {where} must be {_NAMES[kind]}")
        return value

    def check_writable(self) -> None:
        if self.exists and not (self.path.stat().st_mode & 0o222 and os.access(self.path, os.W_OK)):
            raise Untouchable(self.path, "is read-only", "Make it writable.")

    def save(self) -> None:
        content = (codecs.BOM_UTF8 if self.has_bom else b"") + self._text.encode()
        try:
            if not self.exists or self._text or label(()) in self.blanks:
                write_through(self.path, content)
            elif self.path.stat().st_nlink > 1:
                # Deleting one name would leave the wiring under the others.
                write_through(self.path, self.empty)
            else:
                self.path.resolve().unlink()
        except OSError as error:
            raise Untouchable(self.path, f"cannot be written: {error.strerror}") from error

    @property
    def _lines(self) -> str:
        return self._text + self._missing_newline

    @property
    def _missing_newline(self) -> str:
        return self._newline if self._text and not self._text.endswith("\n") else ""

    def _take(self, text: str) -> None:
        self._data = self._parse(text)
        self._text = text

    @abstractmethod
    def _parse(self, text: str) -> Any: ...


class TreeSettings(SettingsFile):
    """One that has values under keys."""

    @abstractmethod
    def put(self, key: Key, value: Any) -> None: ...

    @abstractmethod
    def delete(self, key: Key) -> None: ...


class JsonSettings(TreeSettings):
    language = "JSON"
    empty = b"{}\n"

    def put(self, key: Key, value: Any) -> None:
        parent, name = key[:-1], key[-1]
        if isinstance(name, int) or name in self.get(parent, dict):
            self._take(json_text.replace(self._text, key, json.dumps(value)))
        else:
            self._add(parent, name, value)

    def append(self, key: Key, value: Any) -> None:
        self.get(key, list)
        self._add(key, None, value)

    def was_blank(self, key: Key) -> bool:
        return label(key) in self.blanks

    def delete(self, key: Key) -> None:
        """What this leaves empty goes too, unless it was there before."""
        self._take(json_text.remove(self._text, key))
        parent = key[:-1]
        if json_text.source(self._text, parent) not in ("{}", "[]"):
            return
        blank = self.blanks.get(label(parent))
        if not parent:
            if json_text.comments(self._text) == json_text.comments(blank or ""):
                self._take(blank or "")
        elif blank:
            self._take(json_text.replace(self._text, parent, blank))
        else:
            self.delete(parent)

    def _add(self, parent: Key, name: str | None, value: Any) -> None:
        if parent and parent[-1] not in self.get(parent[:-1], dict):
            self._add(parent[:-1], str(parent[-1]), [value] if name is None else {name: value})
            return
        if not self._data and self.exists:
            self.blanks[label(())] = self._text
        elif parent and not self._parse(source := json_text.source(self._text, parent)):
            self.blanks[label(parent)] = source
        text = self._text
        if not json_text.plain(text).strip():
            text = (text + self._newline if text.strip() else "") + "{}" + self._newline
        self._take(json_text.add(text, parent, name, value, self._newline))

    def _parse(self, text: str) -> Any:
        return json.loads(text) if text.strip() else {}


class JsoncSettings(JsonSettings):
    """For a harness that allows comments. Trailing commas are taken too."""

    def _parse(self, text: str) -> Any:
        return super()._parse(json_text.plain(text))


class TomlSettings(TreeSettings):
    language = "TOML"
    empty = b""

    def add_table(self, key: Key, values: dict[str, Any]) -> None:
        if self.exists and not self._text:
            self.blanks[label(())] = ""
        whole = self.get(key, dict) | values
        self._edit(key, whole, toml_text.add_table(self._lines, key, values, self._newline))

    def has_header(self, key: Key) -> bool:
        return toml_text.has_header(self._lines, key)

    def put(self, key: Key, value: Any) -> None:
        self._edit(key, value, toml_text.put(self._lines, key, value, self._newline))

    def delete(self, key: Key) -> None:
        """Headers that this leaves without content go too."""
        self._edit(key, None, toml_text.remove(self._lines, key))
        if key[:-1] and not self.get(key[:-1], dict):
            self.delete(key[:-1])

    def _edit(self, key: Key, value: Any, text: str) -> None:
        with suppress(ValueError):
            self._take(text.removesuffix(self._missing_newline))
            if self.get(key[:-1], dict).get(key[-1]) == value:
                return
        raise Untouchable(
            self.path,
            f"has {key[0]} in an inline form, which cannot be edited safely",
            f"Give each of its tables a header, as in [{key[0]}.NAME].",
        )

    def _parse(self, text: str) -> Any:
        return tomllib.loads(text)


def _read(path: Path) -> bytes | None:
    try:
        if path.stat().st_size > FILE_BYTES_MAX:
            raise Untouchable(path, f"is over the limit of {FILE_BYTES_MAX:,} bytes")
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Untouchable(path, f"cannot be read: {error.strerror}") from error


def label(key: Key) -> str:
    return "/" + "/".join(map(str, key))
