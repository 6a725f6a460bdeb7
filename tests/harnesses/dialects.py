"""One scripted reply as the server-sent events of each model API."""

import json
import uuid
from dataclasses import dataclass


@dataclass
class Call:
    """A tool call. Text for `arguments` makes it one of the Responses API's free-form calls."""

    name: str
    arguments: dict | str
    namespace: str | None = None


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def _named(events):
    return [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events]


def chat_completions(parts, input_tokens):
    calls = [
        {
            "index": index,
            "id": _id("call"),
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for index, call in enumerate(part for part in parts if isinstance(part, Call))
    ]
    delta = {"role": "assistant", "content": "".join(p for p in parts if isinstance(p, str))}
    usage = {"prompt_tokens": input_tokens, "completion_tokens": 5}
    chunks = [
        {"choices": [{"index": 0, "delta": delta | ({"tool_calls": calls} if calls else {})}]},
        {
            "choices": [
                {"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}
            ],
            "usage": usage | {"total_tokens": sum(usage.values())},
        },
    ]
    head = {"id": _id("chat"), "object": "chat.completion.chunk"}
    return [*(f"data: {json.dumps(head | chunk)}" for chunk in chunks), "data: [DONE]"]


def anthropic_messages(parts, input_tokens):
    message = {
        "id": _id("msg"),
        "type": "message",
        "role": "assistant",
        "model": "claude-scripted",
        "content": [],
        "usage": {"input_tokens": input_tokens, "output_tokens": 1},
    }
    events = [{"type": "message_start", "message": message}]
    for index, part in enumerate(parts):
        if isinstance(part, Call):
            block = {"type": "tool_use", "id": _id("toolu"), "name": part.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(part.arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": part}
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    reason = "tool_use" if any(isinstance(part, Call) for part in parts) else "end_turn"
    events += [
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]
    return _named(events)


def responses(parts, input_tokens):
    response = {"id": _id("resp")}
    usage = {"input_tokens": input_tokens, "output_tokens": 5, "total_tokens": input_tokens + 5}
    return _named(
        [
            {"type": "response.created", "response": response},
            *({"type": "response.output_item.done", "item": _item(part)} for part in parts),
            {"type": "response.completed", "response": response | {"usage": usage}},
        ]
    )


def _item(part):
    if isinstance(part, str):
        content = [{"type": "output_text", "text": part}]
        return {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
    call = {"call_id": _id("call"), "name": part.name}
    if part.namespace:
        call["namespace"] = part.namespace
    if isinstance(part.arguments, str):
        return call | {"type": "custom_tool_call", "input": part.arguments}
    return call | {"type": "function_call", "arguments": json.dumps(part.arguments)}


def generate_content(parts, input_tokens):
    """One document, and no stream."""
    content = [
        {"functionCall": {"name": part.name, "args": part.arguments}}
        if isinstance(part, Call)
        else {"text": part}
        for part in parts
    ]
    candidate = {"content": {"role": "model", "parts": content}, "finishReason": "STOP"}
    usage = {"promptTokenCount": input_tokens, "candidatesTokenCount": 5}
    usage["totalTokenCount"] = sum(usage.values())
    return {"candidates": [candidate], "usageMetadata": usage}


def stream_generate_content(parts, input_tokens):
    return [f"data: {json.dumps(generate_content(parts, input_tokens))}"]


BY_PATH = {
    "/v1beta/models/gemini-2.5-pro:generateContent": generate_content,
    "/v1beta/models/gemini-2.5-pro:streamGenerateContent": stream_generate_content,
    "/v1/chat/completions": chat_completions,
    "/v1/messages": anthropic_messages,
    "/v1/responses": responses,
}
