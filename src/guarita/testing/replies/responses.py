"""OpenAI Responses."""

import itertools
import re
import secrets
import time
from collections.abc import Iterator
from typing import Any

from guarita.testing.refusals.base import Refusal
from guarita.testing.refusals.responses import REASONED, chosen, items
from guarita.testing.replies import chat
from guarita.testing.replies.base import Answer, Frames, content, frame, image, random_id
from guarita.testing.request import Json, Received
from guarita.testing.script import Conversation, fragments
from guarita.wire.messages import FunctionCall, Message, Part, TextPart, ToolCall

error = chat.error


def read(request: Received) -> Conversation:
    body = request.body
    messages = [Message("system", body["instructions"])] if body.get("instructions") else []
    for item in items(body):
        if item["type"] == "message":
            messages.append(Message(item["role"], _content(item["content"])))
        elif item["type"] == "function_call_output":
            messages.append(Message("tool", _content(item["output"]), tool_call_id=item["call_id"]))
        elif item["type"] == "function_call":
            if not messages or messages[-1].role != "assistant":
                messages.append(Message("assistant"))
            call = ToolCall(item["call_id"], FunctionCall(item["name"], item["arguments"]))
            messages[-1].tool_calls = [*(messages[-1].tool_calls or ()), call]
    tools, choice = [tool["name"] for tool in body.get("tools", ())], body.get("tool_choice", "auto")
    if isinstance(choice, dict):
        tools, choice = (chosen(body), choice["mode"]) if "mode" in choice else (tools, choice["name"])
    return Conversation(messages, tools, request.model, choice, body.get("parallel_tool_calls", True))


def _content(given: str | list[Json]) -> str | list[Part] | None:
    if isinstance(given, str):
        return given
    return content(
        [image(part["image_url"]) if "image_url" in part else TextPart(part.get("text", "")) for part in given]
    )


def plain(request: Received, answer: Answer) -> Json:
    turn, tokens = answer.turn, answer.tokens
    reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(turn.finish_reason)
    return {
        "id": f"resp_{secrets.token_hex(24)}",
        "object": "response",
        "created_at": int(time.time()),
        "model": request.model,
        "status": "failed" if answer.failed else "incomplete" if reason else "completed",
        "error": {"code": "server_error", "message": "The model failed."} if answer.failed else None,
        "incomplete_details": reason and {"reason": reason},
        "output": _output(request, answer),
        "parallel_tool_calls": request.body.get("parallel_tool_calls", True),
        "tool_choice": request.body.get("tool_choice", "auto"),
        "tools": request.body.get("tools", []),
        "usage": {
            "input_tokens": tokens.prompt,
            "input_tokens_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write},
            "output_tokens": tokens.completion,
            "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
            "total_tokens": tokens.prompt + tokens.completion,
        },
    }


def _output(request: Received, answer: Answer) -> list[Json]:
    turn = answer.turn
    key = (REASONED if turn.reasoning else "0000") + secrets.token_hex(20)
    output: list[Json] = []
    if turn.reasoning:
        shown = bool(request.body.get("reasoning", {}).get("summary"))
        summary = [{"type": "summary_text", "text": turn.reasoning}] * shown
        id = f"rs_{key}"
        output.append({"id": id, "type": "reasoning", "summary": summary, "encrypted_content": request.sign(id)})
    if turn.text:
        text = {"type": "output_text", "text": turn.text, "annotations": [], "logprobs": []}
        output.append({"id": f"msg_{key}", "type": "message", "role": "assistant", "content": [text]})
        output[-1]["status"] = "completed"
        if re.match(r"gpt-(5\.[4-9]|6)", request.model):
            output[-1]["phase"] = "commentary" if turn.calls else "final_answer"
    for index, call in enumerate(turn.calls):
        id = f"call_{random_id(24)}" if call.id is None else call.id
        output.append({"id": f"fc_{key}_{index}", "type": "function_call", "status": "completed", "call_id": id})
        output[-1] |= {"name": call.name, "arguments": call.text}
    if turn.finish and (turn.text or turn.calls):
        output[-1]["status"] = "incomplete"
    return output


def stream(request: Received, answer: Answer) -> Frames:
    response, numbers = plain(request, answer), itertools.count()

    def event(kind: str, **fields: Any) -> bytes:
        return frame({"type": f"response.{kind}", "sequence_number": next(numbers), **fields}, named=True)

    begun: Json = response | dict.fromkeys(("usage", "error", "incomplete_details"))
    begun |= {"status": "in_progress", "output": []}
    opening = [event("created", response=begun), event("in_progress", response=begun)]
    body = []
    for index, item in enumerate(response["output"]):
        body.append(event("output_item.added", output_index=index, item=_begun(item)))
        body += (event(kind, item_id=item["id"], output_index=index, **fields) for kind, fields in _progress(item))
        body.append(event("output_item.done", output_index=index, item=item))
    return Frames(opening, body, [event(response["status"], response=response)])


def _begun(item: Json) -> Json:
    if item["type"] == "reasoning":
        return item | {"summary": [], "encrypted_content": "gAAAAABnotYetWhole=="}
    empty: Json = {"content": []} if item["type"] == "message" else {"arguments": ""}
    return item | empty | {"status": "in_progress"}


def _progress(item: Json) -> Iterator[tuple[str, Json]]:
    if item["type"] == "function_call":
        yield from (("function_call_arguments.delta", {"delta": piece}) for piece in fragments(item["arguments"]))
        yield "function_call_arguments.done", {"arguments": item["arguments"]}
        return
    place: Json
    if item["type"] == "message":
        parts, whole, text, place = item["content"], "content_part", "output_text", {"content_index": 0, "logprobs": []}
    else:
        parts, whole, text = item["summary"], "reasoning_summary_part", "reasoning_summary_text"
        place = {"summary_index": 0}
    for part in parts:
        yield f"{whole}.added", place | {"part": part | {"text": ""}}
        yield from ((f"{text}.delta", place | {"delta": piece}) for piece in fragments(part["text"]))
        yield f"{text}.done", place | {"text": part["text"]}
        yield f"{whole}.done", place | {"part": part}


def error_frame(request: Received, refusal: Refusal) -> bytes:
    return frame({"type": "error", "sequence_number": 0, **error(request, refusal)}, named=True)
