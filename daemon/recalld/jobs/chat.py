"""One call of an OpenAI-compatible chat-completions endpoint."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec
import trio

from recalld.jobs.settings import JobSettings
from recalld.jobs.workers import Failure, Usage
from recalld_protocol import limits
from recalld_protocol.jobs import Assignment, Tokens

if TYPE_CHECKING:
    import httpx

_RESPONSE_BYTES_MAX = 4 * 2**20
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


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


async def ask(settings: JobSettings, assignment: Assignment, *, local: bool) -> Reply | Failure:
    """A failure's cause never quotes the server, which may quote the prompt or the key."""
    import httpx

    body = {
        "model": settings.model,
        "messages": [
            {"role": "system", "content": assignment.system},
            {"role": "user", "content": assignment.prompt},
        ],
        "max_tokens": assignment.max_output_tokens,
        "stream": False,
    }
    headers = {"Authorization": f"Bearer {settings.api_key}"} if settings.api_key else {}
    try:
        # What is for a local model must not take a proxy that the environment names.
        async with httpx.AsyncClient(
            base_url=settings.url, headers=headers, timeout=None, trust_env=not local
        ) as client:
            with trio.fail_after(settings.timeout_seconds):
                response, content = await _post(client, body)
                if response.status_code == 400 and b"max_completion_tokens" in content:
                    # OpenAI's reasoning models take only this name, and Ollama only the other.
                    body["max_completion_tokens"] = body.pop("max_tokens")
                    response, content = await _post(client, body)
    except trio.TooSlowError:
        return Failure("the endpoint timed out", transport=True, sent=True)
    except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeError):
        return Failure("jobs.url or jobs.api_key cannot be sent as it is")
    except (httpx.HTTPError, OSError) as error:
        sent = not isinstance(error, httpx.ConnectError)
        return Failure(f"the endpoint failed ({type(error).__name__})", transport=True, sent=sent)
    return _reply(content) if response.is_success else _refused(response, content)


async def _post(client: "httpx.AsyncClient", body: object) -> tuple["httpx.Response", bytes]:
    content = bytearray()
    async with client.stream("POST", "chat/completions", json=body) as response:
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > _RESPONSE_BYTES_MAX:
                break
    return response, bytes(content)


def _refused(response: "httpx.Response", content: bytes) -> Failure:
    # OpenAI also says 429 when an account has no credit, which waiting does not mend.
    passing = response.status_code in _PASSING_STATUSES and b"insufficient_quota" not in content
    after = response.headers.get("Retry-After", "")
    return Failure(
        f"the endpoint answered HTTP {response.status_code}",
        transport=passing,
        retry_seconds=float(after) if after.isdecimal() else 0,
    )


def _reply(content: bytes) -> Reply | Failure:
    try:
        completion = msgspec.json.decode(content, type=_Completion)
        choice = completion.choices[0]
    except (ValueError, IndexError, RecursionError):
        return Failure("the endpoint's reply is no chat completion", sent=True)
    text, usage = choice.message.content or "", completion.usage or _Usage()
    cut = choice.finish_reason in ("length", "content_filter")
    return Reply(
        text[: limits.ANSWER_CHARS_MAX],
        cut or len(text) > limits.ANSWER_CHARS_MAX,
        Usage(usage.prompt_tokens, usage.completion_tokens),
    )
