"""A Messages reply as events. A plain reply is read as a stream whose blocks open whole and close at once."""

from msgspec import Raw, Struct
from msgspec.json import Decoder

from guarita.catalog.models import Endpoint
from guarita.dialects.anthropic.positions import position_after
from guarita.dialects.base import Failure
from guarita.dialects.reading import Count, JsonReader, ReplyFailed, check_error, compact, present
from guarita.wire.events import ArgumentsDelta, CallStart, Event, FinishReason, ReasoningDelta, RefusalDelta, TextDelta
from guarita.wire.messages import ReasoningDetail
from guarita.wire.tokens import Tokens

_FINISHES: dict[str, FinishReason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",  # The answer is unfinished.
    "refusal": "content_filter",
}


class _CacheCreation(Struct, gc=False):
    ephemeral_1h_input_tokens: Count = None


class _OutputDetails(Struct, gc=False):
    thinking_tokens: Count = None


class _Usage(Struct, gc=False):
    input_tokens: Count = None
    output_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_creation: _CacheCreation | None = None
    output_tokens_details: _OutputDetails | None = None


class _Block(Struct, gc=False):
    type: str
    text: str | None = None
    id: str | None = None
    name: str | None = None
    input: Raw = Raw()
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None


class _StopDetails(Struct, gc=False):
    explanation: str | None = None


class _Message(Struct, gc=False):
    id: str | None = None
    content: list[_Block] | None = None
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None
    usage: _Usage | None = None
    error: Raw = Raw()


class _Delta(Struct, gc=False):
    text: str | None = None
    partial_json: str | None = None
    thinking: str | None = None
    signature: str | None = None
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None


class _Event(Struct, gc=False):
    type: str = ""
    index: int = 0
    delta: _Delta | None = None
    content_block: _Block | None = None
    message: _Message | None = None
    usage: _Usage | None = None
    error: Raw = Raw()


_decode_message = Decoder(_Message).decode
_decode_event = Decoder(_Event).decode
_NO_TOKENS = Tokens()


class MessagesReader(JsonReader):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._characters = self._details = 0
        # By block index. Blocks of a tool that the provider runs are in none of these, so their deltas are ignored.
        self._calls: dict[int, int] = {}
        self._inputs: dict[int, Raw] = {}  # What a call opened with, which stands unless fragments follow.
        self._thoughts: dict[int, list[str]] = {}
        self._signatures: dict[int, str] = {}
        self._call_count = 0

    def _read_body(self, body: bytes, events: list[Event]) -> None:
        message = _decode_message(body)
        check_error(message.error)
        self._read_message(message, events)

    def _read_stream(self, payloads: list[bytes], events: list[Event]) -> None:
        for payload in payloads:
            if payload == b"[DONE]":  # Added by some proxies.
                continue
            event = _decode_event(payload)
            if delta := event.delta:
                if text := delta.text:
                    self._characters += len(text)
                    events.append(TextDelta(text))
                elif text := delta.partial_json:
                    if (call := self._calls.get(event.index)) is not None:
                        if self._inputs:
                            self._inputs.pop(event.index, None)
                        events.append(ArgumentsDelta(call, text))
                elif event.type == "message_delta":
                    self._count(event.usage)
                    self._stop(delta, events)
                else:
                    self._think(event.index, delta, events)
            elif event.content_block:
                self._open(event.index, event.content_block, events)
            elif event.type == "content_block_stop":
                self._shut(event.index, events)
            elif event.message:
                self._read_message(event.message, events)
            else:
                check_error(event.error)

    def _read_message(self, message: _Message, events: list[Event]) -> None:
        self.id = message.id
        self._count(message.usage)
        for index, block in enumerate(message.content or ()):
            self._open(index, block, events)
            self._shut(index, events)
        self._stop(message, events)

    def _open(self, index: int, block: _Block, events: list[Event]) -> None:
        if block.type == "text":
            if block.text:
                self._characters += len(block.text)
                events.append(TextDelta(block.text))
        elif block.type == "tool_use":
            if not block.name:
                raise ReplyFailed(Failure(502, "The model made a call with no name.", kind="invalid_tool_call"))
            events.append(CallStart(self._call_count, block.id or "", block.name))
            self._calls[index] = self._call_count
            self._inputs[index] = block.input
            self._call_count += 1
        elif block.type == "thinking":
            self._thoughts[index] = []
            self._think(index, block, events)
        elif block.type == "redacted_thinking" and block.data:
            self._keep(ReasoningDetail("reasoning.encrypted", data=block.data), events)

    def _think(self, index: int, piece: _Block | _Delta, events: list[Event]) -> None:
        if (thought := self._thoughts.get(index)) is not None:
            if piece.thinking:
                thought.append(piece.thinking)
                events.append(ReasoningDelta(piece.thinking))
            if piece.signature:  # It comes whole, so a later one replaces it.
                self._signatures[index] = piece.signature

    def _shut(self, index: int, events: list[Event]) -> None:
        call = self._calls.pop(index, None)
        if call is not None:
            arguments = self._inputs.pop(index, None)
            # An empty input is also what a call cut by the token limit has, so it is not passed off as whole.
            if arguments is not None and present(arguments) and (text := compact(arguments)) != "{}":
                events.append(ArgumentsDelta(call, text))
        elif signature := self._signatures.pop(index, None):  # Unsigned, a thought could not be sent back.
            text = "".join(self._thoughts.pop(index))
            self._keep(ReasoningDetail("reasoning.text", text=text, signature=signature), events)

    def _keep(self, detail: ReasoningDetail, events: list[Event]) -> None:
        detail.format = self._rules.reasoning_format
        detail.index = self._details
        detail.position = position_after(self._characters, self._call_count)
        self._details += 1
        events.append(detail)

    def _stop(self, end: _Message | _Delta, events: list[Event]) -> None:
        if not (reason := end.stop_reason):
            return
        self.native_finish = reason
        if reason == "schema_enforcement_failed":
            message = "The provider could not make the model's output fit its schema."
            raise ReplyFailed(Failure(502, message, reason, "invalid_tool_call"))
        if reason == "refusal" and end.stop_details and end.stop_details.explanation:
            events.append(RefusalDelta(end.stop_details.explanation))
        self.finish = _FINISHES.get(reason, "stop")

    def _count(self, usage: _Usage | None) -> None:
        """Counts are running totals, and a later event may leave some out."""
        if usage is None:
            return
        old = self.tokens or _NO_TOKENS
        fresh = usage.input_tokens or old.prompt - old.cache_read - old.cache_write
        read = usage.cache_read_input_tokens or old.cache_read
        written = usage.cache_creation_input_tokens or old.cache_write
        for_an_hour = usage.cache_creation.ephemeral_1h_input_tokens if usage.cache_creation else None
        thinking = usage.output_tokens_details.thinking_tokens if usage.output_tokens_details else None
        self.tokens = Tokens(
            fresh + read + written,
            usage.output_tokens or old.completion,
            read,
            written,
            for_an_hour or old.cache_write_1h,
            thinking or old.reasoning,
        )
