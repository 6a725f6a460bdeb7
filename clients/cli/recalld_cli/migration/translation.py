"""What another tool's settings become, and reading the files that hold them."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from recalld_protocol.migration import Left

Values = dict[str, Any]
# A setting's name here, or what makes settings of a value. That may raise NoPlace.
Rule = str | Callable[[Any], Values]

FILE_BYTES_MAX = 2**20
_STRING = r'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])", re.DOTALL)


class NoPlace(Exception):
    pass


@dataclass
class Translation:
    """`origins` says where each setting was found. No value is ever quoted in `left`."""

    settings: Values = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    left: list[Left] = field(default_factory=list)

    def set(self, where: str, settings: Values) -> None:
        self.settings |= settings
        self.origins |= dict.fromkeys(settings, where)

    def apply(self, where: str, value: Any, rule: Rule | None) -> None:
        try:
            if rule is None:
                raise NoPlace("recalld has no such setting.")
            if value is not None:
                self.set(where, {rule: value} if isinstance(rule, str) else rule(value))
        except NoPlace as reason:
            self.left.append(Left(where, str(reason)))
        except (AttributeError, KeyError, TypeError, ValueError):
            self.left.append(Left(where, "Its value has a wrong form.", failed=True))

    def read(self, path: Path) -> Values:
        """JSON, with or without comments and last commas. Nothing if it cannot be read."""
        try:
            if path.stat().st_size > FILE_BYTES_MAX:
                raise ValueError(f"it is over the limit of {FILE_BYTES_MAX:,} bytes")
            text = path.read_text(encoding="utf-8-sig")
            for pattern in (_COMMENT, _LAST_COMMA):
                text = pattern.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
            if not isinstance(
                values := json.loads(text if text.strip() else "{}", parse_constant=str), dict
            ):
                raise ValueError("it holds no object")
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, RecursionError) as error:
            cause = "it is not UTF-8 text" if isinstance(error, UnicodeDecodeError) else error
            self.left.append(Left(str(path), f"It cannot be read: {cause}.", failed=True))
            return {}
        return values


def no_place(reason: str) -> Rule:
    def refuse(_: Any) -> Values:
        raise NoPlace(reason)

    return refuse


def flattened(
    values: Values, rules: Mapping[str, Rule], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """Each value under its dotted name, as far down as the rules reach."""
    for key, value in values.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict) and name not in rules:
            yield from flattened(value, rules, f"{name}.")
        else:
            yield name, value
