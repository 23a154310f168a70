"""Replies in the format of Anthropic's Messages API, with a placeholder for the ticket."""

from typing import Any

from msgspec.json import encode

from benchmarks import script
from benchmarks.script import TICKET


def _message(content: list[Any], stop_reason: str | None, output_tokens: int) -> dict[str, Any]:
    return {
        "id": f"msg_{TICKET}",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-5-20250929",
        "content": content,
        "stop_reason": stop_reason,
        "stop_sequence": None,
        "usage": {
            "input_tokens": 182,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
            "output_tokens": output_tokens,
        },
    }


def _event(kind: str, **fields: Any) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), encode({"type": kind, **fields}))


_CALL = {"type": "tool_use", "id": f"toolu_{TICKET}", "name": script.TOOL, "input": script.arguments(TICKET)}
TOOL_CALL = encode(_message([_CALL], "tool_use", 21))

OPENING = [
    _event("message_start", message=_message([], None, 1)),
    _event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
]
TEXT = [
    _event("content_block_delta", index=0, delta={"type": "text_delta", "text": word})
    for word in script.words(script.EVENTS, TICKET)
]
CLOSING = [
    _event("content_block_stop", index=0),
    _event("message_delta", delta={"stop_reason": "end_turn", "stop_sequence": None}, usage={"output_tokens": 100}),
    _event("message_stop"),
]
