"""Chat Completions, as OpenAI, Mistral, DeepSeek, Qwen and a plain compatible server each write it."""

import time
import uuid

from guarita.testing.refusals.base import Refusal
from guarita.testing.refusals.chat import chosen, functions
from guarita.testing.replies.base import Answer, Frames, content, frame, image, random_id
from guarita.testing.request import Json, Received
from guarita.testing.script import Conversation, fragments
from guarita.wire.messages import FunctionCall, Message, Part, TextPart, ToolCall
from guarita.wire.tokens import Tokens

_FAILED = {"mistral": "error", "deepseek": "insufficient_system_resource"}
_DONE = b"data: [DONE]\n\n"


def read(request: Received) -> Conversation:
    body = request.body
    tools, choice = [function["name"] for function in functions(body)], body.get("tool_choice") or "auto"
    if isinstance(choice, dict) and "allowed_tools" in choice:
        tools, choice = chosen(body), choice["allowed_tools"]["mode"]
    elif isinstance(choice, dict):
        [choice] = chosen(body)
    parallel = body.get("parallel_tool_calls", request.provider != "qwen")
    messages = [_message(message) for message in body["messages"]]
    return Conversation(messages, tools, request.model, "required" if choice == "any" else choice, parallel)


def _message(message: Json) -> Message:
    given = message.get("content") or []
    parts: list[Part] = []
    reasoning = message.get("reasoning_content")
    listed: list[Json] = [{"type": "text", "text": given}] if isinstance(given, str) else given
    for part in listed:
        if part["type"] == "text":
            parts.append(TextPart(part["text"]))
        elif part["type"] == "image_url":
            parts.append(image(part["image_url"] if isinstance(part["image_url"], str) else part["image_url"]["url"]))
        elif part["type"] == "thinking":
            reasoning = "".join(piece["text"] for piece in part["thinking"])
    calls = [
        ToolCall(call["id"], FunctionCall(call["function"]["name"], call["function"]["arguments"]))
        for call in message.get("tool_calls") or ()
    ]
    return Message(message["role"], content(parts), calls or None, message.get("tool_call_id"), reasoning=reasoning)


def plain(request: Received, answer: Answer) -> Json:
    host, turn = request.provider, answer.turn
    message: Json = {"role": "assistant", "content": turn.text}
    if host == "openai":
        message |= {"content": turn.text or (None if turn.calls else ""), "refusal": None, "annotations": []}
    elif turn.reasoning and host == "mistral":
        message["content"] = [_thinking(turn.reasoning), *[{"type": "text", "text": turn.text}] * bool(turn.text)]
    elif turn.reasoning:
        message["reasoning_content"] = turn.reasoning
    if turn.calls or host == "mistral":
        message["tool_calls"] = _calls(host, answer) or None
    choice = {"index": 0, "message": message, "finish_reason": _finish(host, answer)}
    return _head(request, "chat.completion") | {"choices": [choice], "usage": _usage(host, answer.tokens)}


def stream(request: Received, answer: Answer) -> Frames:
    host, turn = request.provider, answer.turn
    head = _head(request, "chat.completion.chunk")

    def chunk(delta: Json, finish: str | None = None, **more: Json) -> bytes:
        return frame(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]} | more)

    deltas: list[Json] = [
        {"content": [_thinking(piece)]} if host == "mistral" else {"content": None, "reasoning_content": piece}
        for piece in fragments("" if host == "openai" else turn.reasoning)
    ]
    deltas += ({"content": piece} for piece in fragments(turn.text))
    calls, finish, usage = _calls(host, answer), _finish(host, answer), _usage(host, answer.tokens)
    if host == "mistral":
        whole = [{"id": call["id"], "function": call["function"]} for call in calls]
        closing = [chunk({"content": None, "tool_calls": whole} if whole else {"content": ""}, finish, usage=usage)]
    else:
        blank = {"id": "", "type": "function"} if host == "qwen" else {}
        for index, call in enumerate(calls):
            pieces = fragments(call["function"]["arguments"]) + [""] * (host == "qwen")
            deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
            deltas += ({"tool_calls": [{"index": index, **blank, "function": {"arguments": p}}]} for p in pieces)
        closing = [chunk({"content": ""}, finish, usage=usage) if host == "deepseek" else chunk({}, finish)]
        if host != "deepseek" and request.body.get("stream_options", {}).get("include_usage"):
            closing.append(frame(head | {"choices": [], "usage": usage}))
    opening = [b": keep-alive\n\n"] * (host == "deepseek") + [chunk({"role": "assistant", "content": ""})]
    return Frames(opening, [chunk(delta) for delta in deltas], [*closing, _DONE])


def error(request: Received, refusal: Refusal, retry_after: float | None = None) -> Json:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    fields: Json = {"message": refusal.message, "type": kind, "param": refusal.param, "code": refusal.code}
    if request.provider == "mistral":
        if refusal.status == 422:
            place = ["body", *(refusal.param or "").split(".")]
            detail = {"type": refusal.code, "loc": place, "msg": refusal.message}
            fields |= {"message": {"detail": [detail]}, "param": None, "code": None}
        return {"object": "error", **fields}
    if request.provider == "qwen":
        code = refusal.code or ("invalid_parameter_error" if refusal.status == 400 else None)
        return {"error": fields | {"code": code}, "request_id": str(uuid.uuid4())}
    usual = {401: "invalid_api_key", 429: "rate_limit_exceeded"}
    return {"error": fields | {"code": refusal.code or usual.get(refusal.status)}}


def error_frame(request: Received, refusal: Refusal) -> bytes:
    return frame(error(request, refusal))


def _head(request: Received, kind: str) -> Json:
    return {"id": f"chatcmpl-{random_id(29)}", "object": kind, "created": int(time.time()), "model": request.model}


def _thinking(text: str) -> Json:
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


def _calls(host: str, answer: Answer) -> list[Json]:
    calls = []
    for index, call in enumerate(answer.turn.calls):
        fresh = {"mistral": random_id(9), "deepseek": f"call_{index:02}_{random_id(24)}"}.get(host)
        id = (fresh or f"call_{random_id(24)}") if call.id is None else call.id
        extras: dict[str, Json] = {"openai": {"type": "function"}, "mistral": {"index": index}}
        shape = extras.get(host, {"type": "function", "index": index})
        calls.append({"id": id, "function": {"name": call.name, "arguments": call.text}, **shape})
    return calls


def _finish(host: str, answer: Answer) -> str:
    return _FAILED.get(host, "error") if answer.failed else answer.turn.finish_reason


def _usage(host: str, tokens: Tokens) -> Json:
    details = {"cached_tokens": tokens.cache_read}
    if tokens.cache_write and host not in ("mistral", "deepseek"):
        details["cache_creation_input_tokens" if host == "qwen" else "cache_write_tokens"] = tokens.cache_write
    usage: Json = {
        "prompt_tokens": tokens.prompt,
        "completion_tokens": tokens.completion,
        "total_tokens": tokens.prompt + tokens.completion,
        "prompt_tokens_details": details,
    }
    if host != "mistral":
        usage["completion_tokens_details"] = {"reasoning_tokens": tokens.reasoning}
    if host == "deepseek":
        usage["prompt_cache_hit_tokens"] = tokens.cache_read
        usage["prompt_cache_miss_tokens"] = tokens.prompt - tokens.cache_read
    return usage
