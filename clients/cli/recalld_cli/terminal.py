"""The two consoles. Stored text is shown as text: it is no markup, and cannot drive them."""

import re

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


stdout = _Console(soft_wrap=True)
stderr = _Console(stderr=True, soft_wrap=True)


def styled(*parts: str | tuple[str, str]) -> Text:
    pairs = (part if isinstance(part, tuple) else (part, "") for part in parts)
    return Text.assemble(*((_CONTROL.sub("\ufffd", text), style) for text, style in pairs))


def width_of(text: str) -> int:
    return cell_len(text)
