"""The XML-like tags in which harnesses wrap their own text. It is not XML: nothing is escaped."""

import re


class Tags:
    def __init__(self, *names: str) -> None:
        self._tag = re.compile(rf"<(/?)({'|'.join(names)})(?: [^<>\n]*)?>")

    def removed(self, text: str) -> str:
        """The text without these elements. A tag with no partner is somebody's own word."""
        opened: dict[str, list[int]] = {}
        spans: list[tuple[int, int]] = []
        for tag in self._tag.finditer(text):
            starts = opened.setdefault(tag[2], [])
            if not tag[1]:
                starts.append(tag.start())
            elif starts:
                spans.append((starts.pop(), tag.end()))
        if not spans:
            return text
        kept, position = [], 0
        for start, end in sorted(spans):
            kept.append(text[position:start])
            position = max(position, end)
        return "".join((*kept, text[position:])).strip()


# What workspace managers, which run any harness, add to a prompt.
WRAPPERS = Tags("system[_-]instructions?")


def inside(text: str, name: str) -> str | None:
    """What lies between the first tag of this name and the last that closes one."""
    content, closing, _ = text.partition(f"<{name}>")[2].rpartition(f"</{name}>")
    return content if closing else None
