"""What a Claude Code message says, once the harness's own words are taken out. Pure."""

import html
import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from recalld_harnesses.claude_code import replies
from recalld_harnesses.shared import lines, markup
from recalld_harnesses.shared.anthropic import Content, Part, decode, image, parts, text_of
from recalld_harnesses.shared.shell import USER_SHELL, command_result
from recalld_protocol.entries import Block, Summary, Text, ToolCall, ToolResult

_INJECTED = markup.Tags(
    "system-reminder",
    "(?:task|agent|bash)-notification",
    "teammate-message",
    "local-command-(?:caveat|stdout|stderr)",
    "ide_(?:opened_file|selection|diagnostics)",
    "(?:user-prompt-submit|session-start)-hook",
)
# A message that begins so is the harness's from end to end.
_NOTICE = re.compile(
    r"\s*(?:Operation stopped by hook:|Unknown skill: "
    r"|\w+ hook feedback:\s|Caveat: The messages below were generated|Tool loaded\.\Z"
    r'|\{"task_id":)'
)
_NOTICE_ENDING = re.compile(
    r"(?<=-notification>)\s*"
    r"(?:Read the output file to retrieve the result|Full transcript available at): .*"
)
_PLAN_OPENING = "Implement the following plan:"
_PLAN_ENDING = re.compile(r"\n+If you need specific details from before exiting plan mode")
_PLAN_FEEDBACK = "\n\nUser feedback on this plan: "
_INTERRUPTED = re.compile(r"\[Request interrupted by user[ a-z]*\]")
_SUMMARY_OPENING = re.compile(r"\AThis session is being continued .*\s*(?:Summary:\n)?")
_SUMMARY_CLOSING = re.compile(
    r"\n(?:If you need specific details from before compaction"
    r"|The messages after this summary are"
    r"|(?:Please c|C)ontinue the conversation from where)"
)
_EXIT_CODE = re.compile(r"exit code (-?\d{1,9})\)?$")


class _Outcome(Struct):
    """The harness's own record of a tool's result."""

    stdout: str = ""
    stderr: str = ""
    content: Content = None


_outcomes: "msgspec.json.Decoder[_Outcome | str | list[Any] | None]" = msgspec.json.Decoder(
    _Outcome | str | list[Any] | None
)


def sent(part: Part, outcome: Raw, *, is_answer: bool = False) -> list[Block]:
    """The harness sends much in the user's name: tool results, notices and command output.

    Each Text among the blocks is the user's own, also one that follows a result.
    """
    if part.type == "tool_result":
        return _result(part, outcome, is_answer)
    if part.type == "image":
        return [image(part)]
    if part.text.startswith(("<bash-input>", "<bash-stdout>", "<bash-stderr>")):
        return _user_shell(part.text)
    if is_plan(part):
        return _plan(part.text)
    return [*_said(typed(part.text)), *_background_outcome(part.text)]


def typed(sent: str) -> str:
    """What the user wrote of a text that was sent in their name."""
    text = markup.WRAPPERS.removed(_INJECTED.removed(_NOTICE_ENDING.sub("", sent)))
    if text.startswith(("<command-name>", "<command-message>")):
        return _slash_command(text)
    if text.startswith("<user-memory-input>"):
        return markup.inside(text, "user-memory-input") or text
    return "" if _NOTICE.match(text) or _INTERRUPTED.fullmatch(text) else text


def is_plan(part: Part) -> bool:
    """Whether it is the plan that Claude Code sends when the user accepts it in a clear context."""
    return part.text.startswith(f"{_PLAN_OPENING}\n\n#") or (
        part.text.startswith(_PLAN_OPENING) and bool(_PLAN_ENDING.search(part.text))
    )


def summary(content: list[Part]) -> Summary:
    text = _SUMMARY_OPENING.sub("", _INJECTED.removed(text_of(content)))
    return Summary(_SUMMARY_CLOSING.split(text, maxsplit=1)[0].strip(), compaction=True)


def _said(text: str) -> list[Block]:
    return [Text(text)] if text.strip() else []


def _plan(sent: str) -> list[Block]:
    """The user asked for the plan by accepting it. Its text is the agent's."""
    text, _, feedback = sent.removeprefix(_PLAN_OPENING).partition(_PLAN_FEEDBACK)
    plan = _PLAN_ENDING.split(text, maxsplit=1)[0].strip()
    title = plan.partition("\n")[0].lstrip("# ").removeprefix("Plan: ")
    return [Text(f"{_PLAN_OPENING} {title}"), *_said(feedback.strip()), Summary(plan)]


def _result(part: Part, outcome: Raw, is_answer: bool) -> list[Block]:
    content = parts(decode(part.content))
    text = text_of(content)
    # The model got a preview of a long output, and a subagent's report inside instructions.
    if text.startswith(("<persisted-output>", "[Subagent hand-back]")):
        own = lines.decode(_outcomes, bytes(outcome))
        if isinstance(own, _Outcome):
            whole = (own.stdout, own.stderr, text_of(parts(own.content)))
            text = "\n".join(filter(None, whole)) or text
    text, words = _without_reminders(text), ""
    if part.is_error:
        text, words = replies.split_refusal(text)
    elif is_answer:
        words = replies.answers(text, outcome)
    images = (image(each) for each in content if each.type == "image")
    return [ToolResult(part.tool_use_id, text, bool(part.is_error)), *images, *_said(words)]


def _without_reminders(output: str) -> str:
    """Reminders follow a tool's output. Those within it are part of what the tool found."""
    end = len(output.rstrip())
    if not output.endswith("</system-reminder>", 0, end):
        return output
    while output.endswith("</system-reminder>", 0, end):
        start = output.rfind("<system-reminder>", 0, end)
        if start < 0:
            break
        end = start
        while end and output[end - 1].isspace():
            end -= 1
    return output[:end]


def _slash_command(text: str) -> str:
    """As it was typed, unless it only sets something, as `/model NAME` does.

    A command for the model starts with its message, and one for the harness with its name.
    """
    name = markup.inside(text, "command-name") or ""
    arguments = markup.inside(text, "command-args") or ""
    is_request = text.startswith("<command-message>") or len(arguments.split()) > 1
    return f"{name} {arguments}".strip() if is_request else ""


def _user_shell(text: str) -> list[Block]:
    command, stdout, stderr, code = (
        markup.inside(text, f"bash-{name}") for name in ("input", "stdout", "stderr", "exit-code")
    )
    blocks: list[Block] = [ToolCall(USER_SHELL, "Bash", {"command": command})] if command else []
    if stdout is not None or stderr is not None:
        output = html.unescape("\n".join(filter(None, (stdout, stderr))))
        blocks.append(ToolResult(USER_SHELL, output, code not in (None, "0")))
    return blocks


def _background_outcome(text: str) -> list[Block]:
    """Only a notification tells how a command in the background ended."""
    notification = markup.inside(text, "task-notification") or ""
    call = markup.inside(notification, "tool-use-id")
    code = _EXIT_CODE.search(markup.inside(notification, "summary") or "")
    return [command_result(call, int(code[1]), "")] if call and code else []
