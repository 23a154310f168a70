"""A Chat Completions reply as events. A plain reply is read as one chunk whose delta is the whole message."""

from msgspec import Raw, Struct
from msgspec.json import Decoder

from guarita.catalog.models import Endpoint
from guarita.dialects.base import Failure
from guarita.dialects.failures import read_failure
from guarita.dialects.openai_chat.calls import CallJoiner, Fragment
from guarita.dialects.openai_chat.details import join_details
from guarita.dialects.openai_chat.usage import Usage
from guarita.dialects.reading import JsonReader, ReplyFailed, check_error
from guarita.dialects.signatures import signature_detail
from guarita.wire.events import Event, FinishReason, ReasoningDelta, RefusalDelta, TextDelta
from guarita.wire.messages import ReasoningDetail

_FINISHES: dict[str, FinishReason] = {
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "content_filter": "content_filter",
}
_BREAKDOWNS = {"error": 502, "abort": 502, "aborted": 502, "insufficient_system_resource": 503}


class _Piece(Struct, gc=False):
    """Mistral's content, which is a list when the model thinks."""

    type: str = "text"
    text: str | None = None
    thinking: "str | list[_Piece] | None" = None
    signature: str | None = None


class _Delta(Struct, gc=False):
    content: str | list[_Piece] | None = None
    tool_calls: list[Fragment] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[ReasoningDetail] | None = None
    refusal: str | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    finish_reason: str | None = None
    message: _Delta | None = None
    native_finish_reason: str | None = None
    error: Raw = Raw()


class _Groq(Struct, gc=False):
    usage: Usage | None = None
    error: Raw = Raw()  # Why the stream was stopped early.


class _Chunk(Struct, gc=False):
    id: str | None = None
    choices: list[_Choice] | None = None
    usage: Usage | None = None
    x_groq: _Groq | None = None
    error: Raw = Raw()
    message: Raw = Raw()  # Of an error that has no wrapper.


_decode = Decoder(_Chunk).decode


class ChatReader(JsonReader):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._joiner = CallJoiner()
        self._details: list[ReasoningDetail] = []
        self._thoughts: list[str] = []
        self._signature: str | None = None
        self._plain = False
        self._summed_up = False  # The last chunk was the closing one, with usage and no choice.

    def _read_body(self, body: bytes, events: list[Event]) -> None:
        self._plain = True
        self._read_stream([body], events)

    def _read_stream(self, payloads: list[bytes], events: list[Event]) -> None:
        for payload in payloads:
            if payload.startswith(b"[DONE]"):
                # Some servers give no finish reason. But a proxy writes this line even when its upstream has died, so
                # it takes the closing usage too to show that the reply is whole.
                if self._summed_up and self.finish is None:
                    self.finish = "stop"
                continue
            chunk = _decode(payload)
            self._summed_up = False
            if not self.id:
                self.id = chunk.id or None
            if usage := chunk.usage or (chunk.x_groq and chunk.x_groq.usage):
                self.tokens = usage.tokens() or self.tokens
                if (cost := usage.reported_cost()) is not None:
                    self.reported_cost = cost
            if chunk.error:
                check_error(chunk.error)
            if chunk.x_groq:
                check_error(chunk.x_groq.error)
            if not chunk.choices:
                if chunk.message and chunk.choices is None:
                    raise ReplyFailed(read_failure(payload))
                self._summed_up = bool(usage and usage.completion_tokens)
                continue
            choice = chunk.choices[0]
            if choice.error:
                check_error(choice.error)
            if delta := (choice.message if self._plain else choice.delta):
                self._read_delta(delta, events)
                if self._plain:
                    self.finish = "stop"  # Some servers give no reason, and a whole body cannot have been cut.
            if choice.finish_reason and (delta or not self._plain or choice.finish_reason != "stop"):
                self._stop(choice.finish_reason, choice.native_finish_reason)

    def _read_delta(self, delta: _Delta, events: list[Event]) -> None:
        if thought := delta.reasoning_content or delta.reasoning:
            self._think(thought, events)
        if details := delta.reasoning_details:
            self._details += details
            if not thought:
                self._think("".join(detail.text or detail.summary or "" for detail in details), events)
        if content := delta.content:
            if isinstance(content, str):
                events.append(TextDelta(content))
            else:
                self._read_pieces(content, events)
        if delta.refusal:
            events.append(RefusalDelta(delta.refusal))
        if delta.tool_calls:
            for place, fragment in enumerate(delta.tool_calls):
                self._joiner.add(place if self._plain or fragment.index is None else fragment.index, fragment, events)

    def _read_pieces(self, pieces: list[_Piece], events: list[Event]) -> None:
        for piece in pieces:
            if piece.type == "thinking":
                inner = piece.thinking or ""
                self._think(inner if isinstance(inner, str) else "".join(part.text or "" for part in inner), events)
                self._signature = piece.signature or self._signature
            elif piece.type == "text" and piece.text:
                events.append(TextDelta(piece.text))

    def _think(self, text: str, events: list[Event]) -> None:
        if text:
            self._thoughts.append(text)
            events.append(ReasoningDelta(text))

    def _stop(self, reason: str, native: str | None) -> None:
        self.native_finish = native = native or reason
        if "MALFORMED_FUNCTION_CALL" in native:  # Gemini's word, which the services in front of it pass on.
            raise ReplyFailed(Failure(502, "The model wrote a malformed call.", native, "invalid_tool_call"))
        if status := _BREAKDOWNS.get(reason):
            raise ReplyFailed(Failure(status, f"The provider broke off its reply ({native}).", native))
        if self.finish in (None, "stop"):  # A later "stop" does not make a cut answer whole.
            self.finish = _FINISHES.get(reason, "stop")

    def _release(self, events: list[Event]) -> None:
        calls, rules = self._joiner.calls, self._rules
        if self.finish == "stop" and not all(call.name for call in calls):
            raise ReplyFailed(Failure(502, "The model made a call with no name.", kind="invalid_tool_call"))
        if rules.reasoning_echo == "details":
            if self._details:
                events += self._details if self._plain else join_details(self._details)
        elif rules.reasoning_echo == "extra_content":
            signed = [(call, call.signature) for call in calls if call.signature and call.name]
            events += [signature_detail(text, i, call.number, call.id) for i, (call, text) in enumerate(signed)]
        elif self._thoughts:
            text = "".join(self._thoughts)
            events.append(
                ReasoningDetail("reasoning.text", rules.reasoning_format, index=0, text=text, signature=self._signature)
            )
