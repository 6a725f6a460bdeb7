"""A scripted chat-completions endpoint, and daemons that have model jobs on."""

import json
from contextlib import contextmanager

from tests.support import loopback
from tests.support.samples import entry

SUMMARY = "## Objective\n- Ship the importer\n## Next Actions\n- Run the tests"


def completion(text, finish_reason="stop", usage=(100, 20)):
    message = {"role": "assistant", "content": text}
    body = {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
    }
    if usage:
        counts = dict(zip(("prompt_tokens", "completion_tokens"), usage, strict=True))
        body["usage"] = {**counts, "total_tokens": sum(usage)}
    return 200, json.dumps(body).encode()


def error(status, message, *headers, code=None):
    body = {"error": {"message": message, "type": "error", "param": None, "code": code}}
    return status, json.dumps(body).encode(), *headers


@contextmanager
def endpoint():
    """It gives the replies in `script`, and then what `otherwise(prompt)` returns."""

    def answer(request):
        if request.path != "/v1/chat/completions":
            return error(404, "no such route")
        server.bodies.append(json.loads(request.body))
        server.prompts.append(server.bodies[-1]["messages"][-1]["content"])
        reply = server.script.pop(0) if server.script else server.otherwise
        reply = reply(server.prompts[-1]) if callable(reply) else reply
        return completion(reply) if isinstance(reply, str) else reply

    with loopback.serving(answer) as server:
        server.script, server.bodies, server.prompts, server.otherwise = [], [], [], SUMMARY
        yield server


def switch_on(daemon, server=None, more="[observations]\ndistil = false", **settings):
    """Without a `server`, jobs wait for agents. Those of earlier tests are cancelled."""
    if server:
        settings = {"url": f"{server.url}/v1", "model": "scripted", "retry_seconds": 0, **settings}
    lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
    daemon("job.cancel")
    daemon.configure("\n".join(("[jobs]", "enabled = true", *lines, more)))


def append(project, name, *said):
    """Entries of a session that stays open."""
    session = project.open(name)
    entries = [entry(each) if isinstance(each, str) else each for each in said]
    project.daemon("session.append", session=session, entries=entries)
    return session
