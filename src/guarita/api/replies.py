"""The router's replies and events, in the shapes of a chat completion and its chunks."""

import msgspec
from msgspec import Raw, Struct

from guarita.router.generation import Generation
from guarita.router.reply import CallCheck, Reply
from guarita.wire.changes import Change
from guarita.wire.errors import GatewayError
from guarita.wire.events import ArgumentsDelta, CallStart, Event, ReasoningDelta, RefusalDelta, TextDelta
from guarita.wire.money import format_usd

_encode = msgspec.json.Encoder(decimal_format="number").encode
_DONE = b"data: [DONE]\n\n"


class Report(Struct, gc=False):
    """The `guarita` field of a reply."""

    calls: list[CallCheck]
    changes: list[Change]
    attempts: int


def write_completion(reply: Reply, provider: str) -> bytes:
    generation, message = reply.generation, reply.message
    # `Message` leaves out a null `content`, which clients expect to find.
    written: dict[str, object] = {"role": "assistant", "content": message.content, "refusal": message.refusal}
    if message.tool_calls:
        written["tool_calls"] = message.tool_calls
    if message.reasoning:
        written["reasoning"] = message.reasoning
    if message.reasoning_details:
        written["reasoning_details"] = message.reasoning_details
    body = _heading(generation, "chat.completion", provider)
    body["choices"] = [_ending(reply, "message", written)]
    body["usage"] = usage_of(generation)
    body["guarita"] = _report(reply)
    return _encode(body)


def usage_of(generation: Generation) -> dict[str, object]:
    tokens = generation.tokens
    usage = {
        "prompt_tokens": tokens.prompt,
        "completion_tokens": tokens.completion,
        "total_tokens": tokens.prompt + tokens.completion,
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write},
        "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
        "cost": None if generation.cost is None else Raw(format_usd(generation.cost)),
    }
    if generation.estimated:
        usage["estimated"] = True
    return usage


class ChunkWriter:
    """One chunk for each event. All but the delta is the same in each, so it is encoded once."""

    def __init__(self, generation: Generation, provider: str) -> None:
        self._generation = generation
        self._head = b"data: " + _encode(_heading(generation, "chat.completion.chunk", provider))[:-1] + b","
        self._before = self._head + b'"choices":[{"index":0,"delta":'
        self._after = b',"finish_reason":null}]}\n\n'
        self._between = self._after + self._before

    def opening(self) -> bytes:
        return self._before + b'{"role":"assistant"}' + self._after

    def events(self, events: list[Event]) -> bytes:
        deltas = [b'{"content":%b}' % _encode(e.text) if type(e) is TextDelta else _delta(e) for e in events]
        return self._before + self._between.join(deltas) + self._after

    def closing(self, reply: Reply) -> bytes:
        finish = self._chunk({"choices": [_ending(reply, "delta", {})]})
        usage = self._chunk({"choices": [], "usage": usage_of(self._generation), "guarita": _report(reply)})
        return finish + usage + _DONE

    def error(self, error: GatewayError) -> bytes:
        """No `[DONE]` follows, so that a client which looks for nothing else still sees a broken stream."""
        choice = {"index": 0, "delta": {"content": ""}, "finish_reason": "error"}
        return self._chunk({"error": error.body(), "choices": [choice], "usage": usage_of(self._generation)})

    def _chunk(self, fields: dict[str, object]) -> bytes:
        return b"%b%b\n\n" % (self._head, _encode(fields)[1:])


def _delta(event: Event) -> bytes:
    if type(event) is ArgumentsDelta:
        return b'{"tool_calls":[{"index":%d,"function":{"arguments":%b}}]}' % (event.index, _encode(event.text))
    if type(event) is ReasoningDelta:
        return b'{"reasoning":%b}' % _encode(event.text)
    if type(event) is CallStart:
        function = {"name": event.name, "arguments": ""}
        return _encode(
            {"tool_calls": [{"index": event.index, "id": event.id, "type": "function", "function": function}]}
        )
    if type(event) is RefusalDelta:
        return _encode({"refusal": event.text})
    return _encode({"reasoning_details": [event]})


def _heading(generation: Generation, kind: str, provider: str) -> dict[str, object]:
    return {
        "id": generation.id,
        "object": kind,
        "created": int(generation.created),
        "model": generation.model,
        "provider": provider,
    }


def _ending(reply: Reply, field: str, value: dict[str, object]) -> dict[str, object]:
    return {
        "index": 0,
        field: value,
        "logprobs": None,
        "finish_reason": reply.finish_reason,
        "native_finish_reason": reply.generation.native_finish_reason,
    }


def _report(reply: Reply) -> Report:
    return Report(reply.checks, reply.generation.changes, len(reply.generation.attempts))
