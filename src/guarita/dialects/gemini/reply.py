"""A generateContent reply as events. Each event of a stream has the shape of a plain reply."""

from msgspec import Raw, Struct
from msgspec.json import Decoder

from guarita.catalog.models import Endpoint
from guarita.dialects.base import Failure
from guarita.dialects.failures import STALE_REASONING
from guarita.dialects.gemini.partial_args import PartialArg, assemble
from guarita.dialects.reading import Count, JsonReader, ReplyFailed, check_error, compact, present
from guarita.dialects.signatures import signature_detail
from guarita.wire.events import ArgumentsDelta, CallStart, Event, FinishReason, ReasoningDelta, TextDelta
from guarita.wire.tokens import Tokens

_FILTERS = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "ESCALATION", "MODEL_ARMOR"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)
# Any other reason is a failure.
_FINISHES: dict[str, FinishReason] = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
    **dict.fromkeys(_FILTERS, "content_filter"),
}
_BAD_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")


class _Call(Struct, gc=False, rename="camel"):
    name: str | None = None
    args: Raw = Raw()
    id: str | None = None
    partial_args: list[PartialArg] | None = None
    will_continue: bool | None = None


class _Part(Struct, gc=False, rename="camel"):
    text: str | None = None
    thought: bool | None = None
    function_call: _Call | None = None
    thought_signature: str | None = None


class _Content(Struct, gc=False):
    parts: list[_Part] | None = None


class _Candidate(Struct, gc=False, rename="camel"):
    content: _Content | None = None
    finish_reason: str | None = None
    finish_message: str | None = None


class _Usage(Struct, gc=False, rename="camel"):
    prompt_token_count: Count = None
    candidates_token_count: Count = None
    thoughts_token_count: Count = None
    cached_content_token_count: Count = None
    tool_use_prompt_token_count: Count = None


class _Feedback(Struct, gc=False, rename="camel"):
    block_reason: str | None = None


class _Response(Struct, gc=False, rename="camel"):
    candidates: list[_Candidate] | None = None
    usage_metadata: _Usage | None = None
    response_id: str | None = None
    prompt_feedback: _Feedback | None = None
    error: Raw = Raw()


_decode = Decoder(_Response).decode


class GeminiReader(JsonReader):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._call_count = self._details = 0
        self._partial: list[PartialArg] | None = None  # Of the last call, while more is to come.

    def _read_body(self, body: bytes, events: list[Event]) -> None:
        self._read_stream([body], events)

    def _read_stream(self, payloads: list[bytes], events: list[Event]) -> None:
        usage = None
        try:
            for payload in payloads:
                if payload == b"[DONE]":  # Added by some proxies.
                    continue
                response = _decode(payload)
                self.id = response.response_id or self.id
                if response.usage_metadata and response.usage_metadata.prompt_token_count:
                    usage = response.usage_metadata
                if response.candidates:
                    self._read_candidate(response.candidates[0], events)
                elif response.prompt_feedback and (reason := response.prompt_feedback.block_reason):
                    self.native_finish = reason
                    message = f"The provider blocked the prompt ({reason})."
                    raise ReplyFailed(Failure(400, message, reason, "content_policy_violation"))
                else:
                    check_error(response.error)
        finally:
            if usage:  # Every event repeats it, so only the last is worked out.
                self.tokens = _tokens(usage)

    def _read_candidate(self, candidate: _Candidate, events: list[Event]) -> None:
        if candidate.content and candidate.content.parts:
            for part in candidate.content.parts:
                if part.text:
                    events.append(ReasoningDelta(part.text) if part.thought else TextDelta(part.text))
                if call := part.function_call:
                    self._read_call(call, events)
                if part.thought_signature:
                    number, call_id = (self._call_count - 1, call.id) if call else (None, None)
                    events.append(signature_detail(part.thought_signature, self._details, number, call_id))
                    self._details += 1
        if candidate.finish_reason and candidate.finish_reason != "FINISH_REASON_UNSPECIFIED":
            self._stop(candidate.finish_reason, candidate.finish_message)

    def _read_call(self, call: _Call, events: list[Event]) -> None:
        if bool(call.name) == (self._partial is not None):
            raise ReplyFailed(Failure(502, "The model left a call unnamed or unfinished.", kind="invalid_tool_call"))
        if call.name:
            events.append(CallStart(self._call_count, call.id or "", call.name))
            self._call_count += 1
        if present(call.args):
            events.append(ArgumentsDelta(self._call_count - 1, compact(call.args)))
        pieces = self._partial or []
        pieces += call.partial_args or ()
        self._partial = pieces if call.will_continue else None
        if pieces and not call.will_continue:
            events.append(ArgumentsDelta(self._call_count - 1, assemble(pieces)))

    def _stop(self, reason: str, explanation: str | None) -> None:
        self.native_finish = reason
        self.finish = _FINISHES.get(reason)
        if self.finish == "stop" and self._partial is not None:
            raise ReplyFailed(Failure(502, "The model left a call unfinished.", kind="invalid_tool_call"))
        if self.finish:
            return
        message = f"The provider broke off its reply ({reason})."
        if reason in _BAD_CALLS:  # The explanation quotes the call, and errors are kept in the ledger.
            raise ReplyFailed(Failure(502, message, reason, "invalid_tool_call"))
        if reason == "PUP_LIMITED_DISABLED":  # The operator's account is suspended.
            raise ReplyFailed(Failure(403, message, reason, "provider_authentication", retry=False))
        if reason == "MISSING_THOUGHT_SIGNATURE":
            raise ReplyFailed(Failure(400, message, STALE_REASONING))
        raise ReplyFailed(Failure(502, f"{message} {explanation[:500]}" if explanation else message, reason))


def _tokens(usage: _Usage) -> Tokens:
    thoughts = usage.thoughts_token_count or 0
    return Tokens(
        (usage.prompt_token_count or 0) + (usage.tool_use_prompt_token_count or 0),
        (usage.candidates_token_count or 0) + thoughts,
        cache_read=usage.cached_content_token_count or 0,
        reasoning=thoughts,
    )
