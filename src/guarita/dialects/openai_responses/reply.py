"""A Responses reply as events. A finished item gives whatever its deltas have not, and a plain reply has no deltas."""

import msgspec
from msgspec import Raw, Struct
from msgspec.json import Decoder

from guarita.catalog.models import Endpoint
from guarita.dialects.base import Failure
from guarita.dialects.failures import read_failure
from guarita.dialects.openai_chat.usage import ticks_to_picos
from guarita.dialects.openai_responses.outline import Entry, outline_detail
from guarita.dialects.reading import Count, JsonReader, ReplyFailed, check_error, compact
from guarita.wire.events import ArgumentsDelta, CallStart, Event, ReasoningDelta, RefusalDelta, TextDelta
from guarita.wire.messages import ReasoningDetail
from guarita.wire.tokens import Tokens

_WRAPPERS = ("parallel", "multi_tool_use.parallel")  # A call that may only wrap the real ones.
_ENDINGS = {"response.completed": "completed", "response.incomplete": "incomplete", "response.failed": "failed"}


class _Details(Struct, gc=False):
    cached_tokens: Count = None
    cache_write_tokens: Count = None
    reasoning_tokens: Count = None


class _Usage(Struct, gc=False):
    input_tokens: Count = None
    output_tokens: Count = None
    input_tokens_details: _Details | None = None
    output_tokens_details: _Details | None = None
    cost_in_usd_ticks: int | None = None


class _Part(Struct, gc=False):
    text: str | None = None
    refusal: str | None = None


class _Item(Struct, gc=False):
    type: str
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | dict[str, Raw] | None = None  # An object on some of the provider's own tools.
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    encrypted_content: str | None = None
    phase: str | None = None


class _Incomplete(Struct, gc=False):
    reason: str | None = None


class _Response(Struct, gc=False):
    id: str | None = None
    status: str | None = None
    output: list[_Item] | None = None
    usage: _Usage | None = None
    incomplete_details: _Incomplete | None = None
    error: Raw = Raw()


class _Event(Struct, gc=False):
    type: str = "error"
    output_index: int = 0
    delta: str | dict[str, Raw] | None = None
    summary_index: int = 0
    item: _Item | None = None
    response: _Response | None = None


class _Use(Struct, gc=False):
    recipient_name: str
    parameters: Raw


class _Wrapper(Struct, gc=False, forbid_unknown_fields=True):
    tool_uses: list[_Use]


_decode_response = Decoder(_Response).decode
_decode_event = Decoder(_Event).decode
_decode_wrapper = Decoder(_Wrapper).decode


class ResponsesReader(JsonReader):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        # By output index.
        self._calls: dict[int, int] = {}
        self._streamed: set[int] = set()
        self._finished: set[int] = set()
        self._outline: list[Entry] = []
        self._call_count = self._details = 0
        self._last_thought: tuple[int, int] | None = None

    def _read_body(self, body: bytes, events: list[Event]) -> None:
        response = _decode_response(body)
        self._end(response, response.status or ("completed" if response.output else None), events)

    def _read_stream(self, payloads: list[bytes], events: list[Event]) -> None:
        for payload in payloads:
            if payload == b"[DONE]":  # Added by some proxies.
                continue
            event = _decode_event(payload)
            kind, index, text = event.type, event.output_index, event.delta
            if text and isinstance(text, str):
                if kind == "response.output_text.delta":
                    events.append(TextDelta(text))
                elif kind == "response.function_call_arguments.delta" and index in self._calls:
                    events.append(ArgumentsDelta(self._calls[index], text))
                elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
                    self._think((index, event.summary_index), text, events)
                elif kind == "response.refusal.delta":
                    events.append(RefusalDelta(text))
                else:
                    continue
                self._streamed.add(index)
            elif item := event.item:
                if kind == "response.output_item.done":
                    self._finish_item(index, item, events)
                elif item.type == "function_call" and item.name and item.name not in _WRAPPERS:
                    self._calls[index] = self._start(item.call_id, item.name, events)
            elif event.response:
                self._end(event.response, _ENDINGS.get(kind), events)
            elif kind == "error":
                raise ReplyFailed(read_failure(payload))

    def _think(self, part: tuple[int, int], text: str, events: list[Event]) -> None:
        new_paragraph = self._last_thought not in (None, part)
        self._last_thought = part
        events.append(ReasoningDelta("\n\n" + text if new_paragraph else text))

    def _start(self, call_id: str | None, name: str, events: list[Event]) -> int:
        events.append(CallStart(self._call_count, call_id or "", name))
        self._call_count += 1
        return self._call_count - 1

    def _finish_item(self, index: int, item: _Item, events: list[Event]) -> None:
        if index in self._finished:
            return
        self._finished.add(index)
        streamed = index in self._streamed
        if item.type == "message":
            parts = item.content or []
            self._outline.append(Entry("message", item.id, item.phase, sum(len(part.text or "") for part in parts)))
            for part in () if streamed else parts:
                if part.text:
                    events.append(TextDelta(part.text))
                elif part.refusal:
                    events.append(RefusalDelta(part.refusal))
        elif item.type == "function_call":
            self._outline.append(Entry("function_call", item.id))
            if not streamed:
                self._finish_call(index, item, events)
        elif item.type == "reasoning":
            self._outline.append(Entry("reasoning", item.id))
            for number, part in enumerate(() if streamed else item.summary or item.content or ()):
                if part.text:
                    self._think((index, number if item.summary else 0), part.text, events)
            self._keep_reasoning(item, events)

    def _finish_call(self, index: int, item: _Item, events: list[Event]) -> None:
        if not item.name:
            raise ReplyFailed(Failure(502, "The model made a call with no name.", kind="invalid_tool_call"))
        text = msgspec.json.encode(item.arguments).decode() if isinstance(item.arguments, dict) else item.arguments
        number = self._calls.get(index)
        if number is None and item.name in _WRAPPERS and (uses := _unwrap(text or "")):
            for use in uses:
                number = self._start(None, use.recipient_name.removeprefix("functions."), events)
                events.append(ArgumentsDelta(number, compact(use.parameters)))
            return
        if number is None:
            number = self._start(item.call_id, item.name, events)
        if text:
            events.append(ArgumentsDelta(number, text))

    def _keep_reasoning(self, item: _Item, events: list[Event]) -> None:
        for part in item.summary or ():
            self._keep(ReasoningDetail("reasoning.summary", id=item.id, summary=part.text or ""), events)
        for part in item.content or ():
            if part.text:
                self._keep(ReasoningDetail("reasoning.text", id=item.id, text=part.text), events)
        if item.encrypted_content:
            self._keep(ReasoningDetail("reasoning.encrypted", id=item.id, data=item.encrypted_content), events)

    def _keep(self, detail: ReasoningDetail, events: list[Event]) -> None:
        detail.format, detail.index = self._rules.reasoning_format, self._details
        self._details += 1
        events.append(detail)

    def _end(self, response: _Response, status: str | None, events: list[Event]) -> None:
        self.id = response.id or self.id
        if response.usage:
            self._count(response.usage)
        reason = response.incomplete_details.reason if response.incomplete_details else None
        self.native_finish = reason or status or self.native_finish
        check_error(response.error)
        if status is None:
            return
        if status not in ("completed", "incomplete"):
            raise ReplyFailed(Failure(502, f"The provider broke off its reply ({status}).", status))
        finished_ids = {entry.id for entry in self._outline if entry.id}
        for index, item in enumerate(response.output or ()):
            if item.id not in finished_ids:
                self._finish_item(index, item, events)
        self.finish = "stop" if status == "completed" else "content_filter" if reason == "content_filter" else "length"

    def _count(self, usage: _Usage) -> None:
        cache, output = usage.input_tokens_details or _Details(), usage.output_tokens_details or _Details()
        self.tokens = Tokens(
            usage.input_tokens or 0,
            usage.output_tokens or 0,
            cache_read=cache.cached_tokens or 0,
            cache_write=cache.cache_write_tokens or 0,
            reasoning=output.reasoning_tokens or 0,
        )
        if usage.cost_in_usd_ticks is not None:
            self.reported_cost = ticks_to_picos(usage.cost_in_usd_ticks)

    def _release(self, events: list[Event]) -> None:
        if self._details or any(entry.phase for entry in self._outline):
            self._keep(outline_detail(self._outline), events)


def _unwrap(arguments: str) -> list[_Use] | None:
    """None for a tool that is really named `parallel`."""
    try:
        uses = _decode_wrapper(arguments).tool_uses
    except msgspec.DecodeError:
        return None
    return uses if all(use.recipient_name.startswith("functions.") for use in uses) else None
