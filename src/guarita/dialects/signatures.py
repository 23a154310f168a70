"""Gemini's thought signatures, which sit on a turn's text or on one of its calls, whichever API carries them."""

from guarita.wire.messages import Message, ReasoningDetail

# Base64 of "skip_thought_signature_validator", Google's stand-in for a signature that is lost or never was.
PLACEHOLDER = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="


def signature_detail(signature: str, index: int, call: int | None, call_id: str | None) -> ReasoningDetail:
    """`position` is 0 for the text, and counts calls from 1."""
    position = 0 if call is None else call + 1
    return ReasoningDetail(
        "reasoning.encrypted", "google-gemini-v1", call_id or None, index, data=signature, position=position
    )


def sign(message: Message) -> list[str | None]:
    """The signature for a turn's text, and then for each of its calls. The first call always gets one."""
    calls = message.tool_calls or []
    signatures: list[str | None] = [None] * (len(calls) + 1)
    details = [detail for detail in message.reasoning_details or () if detail.data]
    if details:
        positions: dict[str | None, int] = {call.id: position for position, call in enumerate(calls, 1)}
        for detail in details:
            position = positions.get(detail.id, detail.position)
            if position is None:  # The client dropped it. Of parallel calls, only the first is signed.
                position = 1 if calls and not signatures[1] else 0
            if 0 <= position <= len(calls):
                signatures[position] = detail.data
    if calls and not signatures[1]:
        signatures[1] = PLACEHOLDER
    return signatures
