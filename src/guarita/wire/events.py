"""What a model says, piece by piece. A plain reply is the same events, all at once."""

from typing import Literal

from msgspec import Struct

from guarita.wire.messages import ReasoningDetail

FinishReason = Literal["stop", "length", "tool_calls", "content_filter", "error"]


class TextDelta(Struct, gc=False):
    text: str


class ReasoningDelta(Struct, gc=False):
    """Reasoning for a person to read. What the provider wants back comes as a whole `ReasoningDetail`."""

    text: str


class RefusalDelta(Struct, gc=False):
    text: str


class CallStart(Struct, gc=False):
    """Sent once for each call, before its arguments. Calls are numbered from 0 in the order that they start."""

    index: int
    id: str  # Empty where the provider gave none.
    name: str


class ArgumentsDelta(Struct, gc=False):
    index: int
    text: str


Event = TextDelta | ReasoningDelta | RefusalDelta | ReasoningDetail | CallStart | ArgumentsDelta
