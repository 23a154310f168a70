"""Replies in the format of OpenAI's Chat Completions API: tool calls, then an answer."""

import time
from typing import Any

from msgspec.json import encode

from benchmarks import script

_USAGE = {"prompt_tokens": 182, "completion_tokens": 21, "total_tokens": 203}


def reply(ticket: str, step: int, *, final: bool) -> bytes:
    if final:
        message: dict[str, Any] = {"content": "".join(script.run_answer(ticket))}
    else:
        message = {"content": None, "tool_calls": [_call(ticket, step, _arguments(ticket, step))]}
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": _finish(final)}
    return encode({**_envelope("chat.completion", ticket, step), "choices": [choice], "usage": _USAGE})


def events(ticket: str, step: int, *, final: bool) -> list[bytes]:
    deltas: list[dict[str, Any]]
    if final:
        deltas = [{"role": "assistant", "content": ""}, *({"content": word} for word in script.run_answer(ticket))]
    else:
        text = _arguments(ticket, step)
        deltas = [{"role": "assistant", "tool_calls": [{"index": 0, **_call(ticket, step, "")}]}]
        for start in range(0, len(text), 8):
            deltas.append({"tool_calls": [{"index": 0, "function": {"arguments": text[start : start + 8]}}]})
    chunks: list[dict[str, Any]] = [{"choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": _finish(final)}]})
    chunks.append({"choices": [], "usage": _USAGE})
    envelope = _envelope("chat.completion.chunk", ticket, step)
    return [*(b"data: %s\n\n" % encode(envelope | chunk) for chunk in chunks), b"data: [DONE]\n\n"]


def _envelope(kind: str, ticket: str, step: int) -> dict[str, Any]:
    return {"id": f"chatcmpl-{ticket}-{step}", "object": kind, "created": int(time.time()), "model": "gpt-4.1-mini"}


def _call(ticket: str, step: int, arguments: str) -> dict[str, Any]:
    return {
        "id": f"call_{ticket}-{step}",
        "type": "function",
        "function": {"name": script.TOOL, "arguments": arguments},
    }


def _arguments(ticket: str, step: int) -> str:
    return encode(script.arguments(ticket, step)).decode()


def _finish(final: bool) -> str:
    return "stop" if final else "tool_calls"
