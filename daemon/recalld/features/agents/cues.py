"""What in an agent's report may call for a briefing. Pure."""

from dataclasses import dataclass

from recalld.features.agents.wording import STANDING_OCCASIONS
from recalld.features.sessions import activity
from recalld_protocol import agents


@dataclass(frozen=True)
class Start:
    """The model has a new context: its session starts, is resumed or has been compacted."""

    occasion: str


@dataclass(frozen=True)
class Prompt:
    """A host that plans its context wants no `recall` here."""

    text: str
    recall: bool


@dataclass(frozen=True)
class Edit:
    paths: list[str]


@dataclass(frozen=True)
class Subagent:
    """A subagent starts, with none of what its parent was given."""


@dataclass(frozen=True)
class Failure:
    """A command has ended. `failed` is its exit status, which may be unknown or hide a failure."""

    command: str
    failed: bool | None
    output: str


@dataclass(frozen=True)
class Read:
    """Files have been shown to the model."""

    paths: list[str]


Cue = Start | Prompt | Edit | Subagent | Failure | Read


def of(report: agents.Report) -> list[Cue]:
    """In the order in which they get room."""
    if report.occasion in STANDING_OCCASIONS:
        return [Start(report.occasion)]
    if report.occasion == "prompt":
        return [Prompt(report.prompt, report.recall)]
    if report.occasion == "tool":
        return [Edit(list(activity.files_to_edit(report.tool or "", report.arguments)))]
    if report.occasion == "subagent":
        return [Subagent()]
    if report.occasion == "result":
        command = activity.command_of(report.tool or "", report.arguments)
        paths = [] if report.failed else activity.files_to_read(report.tool or "", report.arguments)
        ran: list[Cue] = [Failure(command, report.failed, report.output)] if command else []
        return [*ran, Read(paths)] if paths else ran
    return []
