"""Anthropic Messages."""

import json
from collections.abc import Iterator
from typing import Any

from msgspec import Raw

from guarita.testing.refusals.anthropic import Claude, blocks, signature, turns
from guarita.testing.refusals.base import Refusal
from guarita.testing.replies.base import Answer, Frames, content, frame, image, random_id
from guarita.testing.request import Json, Received, is_json_object
from guarita.testing.script import Call, Conversation, fragments
from guarita.wire.messages import FunctionCall, Message, Part, TextPart, ToolCall

_STOPS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def read(request: Received) -> Conversation:
    body = request.body
    messages = [Message("system", _content(body["system"]))] if body.get("system") else []
    for role, given in turns(body):
        calls, reasoning = [], None
        for block in given:
            if block["type"] == "tool_result":
                messages.append(Message("tool", _content(block.get("content", "")), tool_call_id=block["tool_use_id"]))
            elif block["type"] == "tool_use":
                calls.append(ToolCall(block["id"], FunctionCall(block["name"], json.dumps(block["input"]))))
            elif block["type"] == "thinking":
                reasoning = block["thinking"]
        if (said := _content(given)) or calls:
            speaker: Any = role
            messages.append(Message(speaker, said, calls or None, reasoning=reasoning))
    choice = body.get("tool_choice", {"type": "auto"})
    word = choice.get("name") or choice["type"].replace("any", "required")
    tools = [tool["name"] for tool in body.get("tools", ())]
    return Conversation(messages, tools, request.model, word, not choice.get("disable_parallel_tool_use"))


def _content(given: str | list[Json]) -> str | list[Part] | None:
    parts: list[Part] = []
    for block in blocks(given):
        if block["type"] == "text":
            parts.append(TextPart(block["text"]))
        elif block["type"] == "image":
            source = block["source"]
            parts.append(image(source.get("url") or f"data:{source['media_type']};base64,{source['data']}"))
    return content(parts)


def plain(request: Received, answer: Answer) -> Json:
    turn, tokens = answer.turn, answer.tokens
    output: list[Json] = []
    if turn.reasoning:
        usual = "omitted" if Claude.named(request.model).version >= 4.7 else "summarized"
        shown = turn.reasoning if request.body.get("thinking", {}).get("display", usual) == "summarized" else ""
        output.append({"type": "thinking", "thinking": shown, "signature": signature(request, shown)})
    if turn.text:
        output.append({"type": "text", "text": turn.text})
    for call in turn.calls:
        id = f"toolu_01{random_id(22)}" if call.id is None else call.id
        output.append({"type": "tool_use", "id": id, "name": call.name, "input": _input(call, bool(turn.finish))})
    return {
        "id": f"msg_01{random_id(22)}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": output,
        "stop_reason": "schema_enforcement_failed" if answer.failed else _STOPS[turn.finish_reason],
        "stop_sequence": None,
        "usage": {
            "input_tokens": tokens.prompt - tokens.cache_read - tokens.cache_write,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_write,
            "cache_creation": {
                "ephemeral_5m_input_tokens": tokens.cache_write - tokens.cache_write_1h,
                "ephemeral_1h_input_tokens": tokens.cache_write_1h,
            },
            "output_tokens": tokens.completion,
            "output_tokens_details": {"thinking_tokens": tokens.reasoning},
        },
    }


def _input(call: Call, cut: bool) -> Raw | Json | str:
    """A plain reply has no room for broken JSON: a cut call comes empty, and any other as a string."""
    if is_json_object(call.text):
        return Raw(call.text.encode())
    return {} if cut or not call.text else call.text


def stream(request: Received, answer: Answer) -> Frames:
    def event(kind: str, **fields: Any) -> bytes:
        return frame({"type": kind, **fields}, named=True)

    message = plain(request, answer)
    usage = message["usage"]
    so_far = usage | {"output_tokens": 1, "output_tokens_details": None}
    opening = [event("message_start", message=message | {"content": [], "stop_reason": None, "usage": so_far})]
    body, calls = [], iter(answer.turn.calls)
    for index, block in enumerate(message["content"]):
        empty: Json = {"thinking": "", "signature": "", "text": "", "input": {}}
        begun = {key: empty.get(key, value) for key, value in block.items()}
        body.append(event("content_block_start", index=index, content_block=begun))
        body += (event("content_block_delta", index=index, delta=delta) for delta in _deltas(block, calls))
        body.append(event("content_block_stop", index=index))
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    totals = {key: value for key, value in usage.items() if key != "cache_creation"}
    closing = [event("message_delta", delta=ending, usage=totals), event("message_stop")]
    return Frames([*opening, event("ping")], body, closing)


def _deltas(block: Json, calls: Iterator[Call]) -> list[Json]:
    if block["type"] == "text":
        return [{"type": "text_delta", "text": piece} for piece in fragments(block["text"])]
    if block["type"] == "thinking":
        thoughts = [{"type": "thinking_delta", "thinking": piece} for piece in fragments(block["thinking"])]
        return [*thoughts, {"type": "signature_delta", "signature": block["signature"]}]
    text = next(calls).text
    return [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *fragments(text * (text != "{}"))]]


def error(request: Received, refusal: Refusal, retry_after: float | None = None) -> Json:
    kind = _ERRORS.get(refusal.status, "api_error" if refusal.status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": refusal.message}, "request_id": f"req_{random_id(24)}"}


def error_frame(request: Received, refusal: Refusal) -> bytes:
    return frame(error(request, refusal), named=True)
