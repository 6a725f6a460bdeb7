"""A search and what it prints. It does not need the parser, which is slow to load."""

from recalld_cli import connection, output
from recalld_protocol import recall

_IMPORT = "`recall import` adds past sessions."


def search(params: recall.Recall, *, json: bool = False, block: bool = False) -> None:
    def render(found: recall.Recalled) -> None:
        if not found.hits and params.auto:
            output.warn("Nothing would be injected.")
        elif not found.hits:
            step = "Allow more tokens." if params.max_tokens else _IMPORT
            output.warn(f"Nothing found. {step}")
        elif block:
            output.say(found.text)
        else:
            output.hits(found.hits, params.query[:200])
            if all("weak" in hit.labels for hit in found.hits):
                output.warn("All of these are weak matches. The answer may not be in memory.")
            if handle := next((hit.handle for hit in found.hits if hit.handle), None):
                output.note(f"`recall session show {handle}` shows a hit in its exchange.")
        if found.bank not in (None, "answered"):
            output.warn(f"The bank was left out ({found.bank}). `recall doctor` checks it.")

    connection.show(params, json, render)
