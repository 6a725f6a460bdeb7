"""What a harness's hooks are translated to and from. Standard library only."""

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Report:
    """One run of a hook. The fields are those of `agent.report`, but for three.

    `lifecycle` is the `session.event` that follows the report. `event` is the harness's own
    name for the hook, which only its `render` reads. A prompt that `opens` its session is given
    the time of a start.
    """

    occasion = "activity"
    lifecycle: str | None = None
    opens = False
    cwd: str | None = None
    transcript: str | None = None
    subagent: str | None = None
    subagent_transcript: str | None = None
    prompt = ""
    tool: str | None = None
    arguments: object = None
    output = ""
    failed: bool | None = None

    def __init__(self, event: str, session: str) -> None:
        self.event = event
        self.session = session


class Hooks:
    # The most that the harness passes on to its model, as a JSON string.
    context_bytes: int

    def parse(self, payload: "dict[str, Any]") -> Report | None:
        """None if there is nothing to report."""
        raise NotImplementedError

    def render(self, report: Report, context: str, warning: str) -> "dict[str, Any]":
        """What the hook prints, if not empty. `context` is for the model, `warning` the user."""
        raise NotImplementedError


def for_escaping(context: str) -> str:
    """For a harness that turns `<` into `&lt;`, which is how the fence quotes its own tag."""
    quoted_tag = r"(?i)&lt;(?=\s*/?\s*recalld-memory)"
    return re.sub(quoted_tag, "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}", context)


def with_warning(context: str, warning: str) -> str:
    """For a harness that shows the user nothing of a hook's. The fence keeps it out of memory."""
    if not warning:
        return context
    inert = warning.replace("<", "&lt;")
    told = f'<recalld-memory standing="true">\nTell the user once: {inert}\n</recalld-memory>'
    return "\n\n".join(filter(None, (context, told)))
