"""One call of an OpenAI-compatible chat-completions endpoint."""

from dataclasses import dataclass

import msgspec
import trio

from recalld.core.host import outbound
from recalld.features.jobs import truncation
from recalld.features.jobs.settings import JobSettings
from recalld.features.jobs.workers import Failure, Usage
from recalld_protocol import limits
from recalld_protocol.jobs import Assignment, Tokens

_PASSING_STATUSES = frozenset({408, 429, 500, 502, 503, 504})


@dataclass(frozen=True)
class Reply:
    text: str
    truncated: bool
    usage: Usage


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: Tokens | None = None
    completion_tokens: Tokens | None = None
    total_tokens: Tokens | None = None

    @property
    def written(self) -> int | None:
        """Some servers count a model's reasoning only in the total."""
        rest = (
            self.total_tokens - self.prompt_tokens
            if self.total_tokens and self.prompt_tokens
            else 0
        )
        return max(self.completion_tokens or 0, rest) or None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


async def ask(settings: JobSettings, assignment: Assignment, *, local: bool) -> Reply | Failure:
    """A failure's cause never quotes the server, which may quote the prompt or the key."""
    try:
        client = await outbound.client(settings.api_key, local=local)
    except Exception as error:
        return Failure(outbound.no_client(error))
    url = f"{settings.url.rstrip('/')}/chat/completions"
    body = {
        "model": settings.model,
        "messages": [
            {"role": "system", "content": assignment.system},
            {"role": "user", "content": assignment.prompt},
        ],
        "max_tokens": assignment.max_output_tokens,
        "stream": False,
    }
    try:
        async with client:
            with trio.fail_after(settings.timeout_seconds):
                response = await client.send("POST", url, body)
                if response.status == 400 and b"max_completion_tokens" in response.content:
                    # OpenAI's reasoning models take only this name, and Ollama only the other.
                    body["max_completion_tokens"] = body.pop("max_tokens")
                    response = await client.send("POST", url, body)
    except trio.TooSlowError:
        return Failure("the endpoint timed out", transport=True, sent=True)
    except outbound.Failed as error:
        if not error.valid:
            return Failure("jobs.url or jobs.api_key cannot be sent as it is")
        return Failure(f"the endpoint failed ({error})", transport=True, sent=error.sent)
    return _reply(response.content, assignment) if response.ok else _refused(response)


def _refused(response: outbound.Response) -> Failure:
    # OpenAI also says 429 when an account has no credit, which waiting does not mend.
    passing = response.status in _PASSING_STATUSES and b"insufficient_quota" not in response.content
    cause = f"the endpoint answered HTTP {response.status}"
    return Failure(
        cause, transport=passing, retry_seconds=response.wait, busy=passing and response.busy
    )


def _reply(content: bytes, assignment: Assignment) -> Reply | Failure:
    if len(content) > outbound.RESPONSE_BYTES_MAX:
        return Failure(
            f"the endpoint's reply is over {outbound.RESPONSE_BYTES_MAX} bytes", sent=True
        )
    try:
        completion = msgspec.json.decode(content, type=_Completion)
        choice = completion.choices[0]
    except (ValueError, IndexError, RecursionError):
        return Failure("the endpoint's reply is no chat completion", sent=True)
    text, usage = choice.message.content or "", completion.usage or _Usage()
    if truncation.prompt_was_cut(
        f"{assignment.system} {assignment.prompt}", usage.prompt_tokens or 0
    ):
        return Failure(
            f"the endpoint cut the prompt to {usage.prompt_tokens} tokens;"
            " raise its context length, or lower jobs.request_tokens",
            sent=True,
        )
    if choice.finish_reason == "content_filter" and not text:
        return Failure("the endpoint's content filter withheld the answer", sent=True)
    cut = choice.finish_reason in ("length", "content_filter")
    return Reply(
        text[: limits.ANSWER_CHARS_MAX],
        cut or len(text) > limits.ANSWER_CHARS_MAX,
        Usage(usage.prompt_tokens, usage.written),
    )
