"""Puts reasoning state back into a history, for the endpoint that issued it alone."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from guarita.catalog.models import Endpoint
from guarita.router.ids import saved_turn
from guarita.wire.messages import Message, ReasoningDetail

_PLAIN_ECHOES = ("reasoning_content", "thinking_chunks")


class TurnState(Struct, omit_defaults=True):
    """What an endpoint needs to see again of a turn in which it made calls. This is a stored format."""

    origin: str
    details: list[ReasoningDetail]
    text: str | None = None
    # Signed thinking is bound to all that came before it, including what the gateway added unseen by the client.
    asides: list[Message] = []
    fresh: bool = False  # The endpoint refused the state of earlier turns, so this turn was made without it.
    instruction: str | None = None  # What the gateway added to the system prompt.


def saved_turns(messages: list[Message]) -> list[str]:
    return [turn for message in messages if message.tool_calls and (turn := saved_turn(message.tool_calls[0].id))]


def latest_state(turns: list[str], states: Mapping[str, TurnState], endpoint: Endpoint) -> TurnState | None:
    for turn in reversed(turns):
        if (state := states.get(turn)) and state.origin == endpoint.tag and (state.details or state.fresh):
            return state
    return None


def recall(messages: list[Message], states: Mapping[str, TurnState], endpoint: Endpoint) -> list[Message]:
    """What the client sent back comes first; saved state fills in what it dropped.

    Afterwards, `reasoning_details` is an empty list only on a turn that is known to have had no reasoning.
    """
    recalled: list[Message] = []
    unused = {turn: state for turn, state in states.items() if state.origin == endpoint.tag} if states else {}
    refused = 0  # The endpoint refused the state of this many messages.
    for message in messages:
        if message.role == "assistant":
            state = None
            if unused and message.tool_calls:
                state = unused.pop(saved_turn(message.tool_calls[0].id) or "", None)
            if state:
                if not message.content and recalled and _is_text_of(recalled[-1], state):
                    message = replace(message, content=recalled.pop().content)
                if state.fresh:
                    refused = len(recalled)
                recalled += state.asides
                details = _own_details(message, endpoint)
                if not details or _payloads(details) == _payloads(state.details):
                    details = state.details  # A client may have dropped their positions.
                message = replace(message, content=message.content or state.text, reasoning_details=details)
            elif message.reasoning_details is not None or message.reasoning_content or message.reasoning:
                details = []
                if not _issued_elsewhere(message, states, endpoint):
                    details = _own_details(message, endpoint) or _plain_details(message, endpoint)
                message = replace(message, reasoning_details=details or None)
        recalled.append(message)
    return forget(recalled[:refused]) + recalled[refused:] if refused else recalled


def forget(messages: list[Message]) -> list[Message]:
    return [replace(message, reasoning_details=None) if message.reasoning_details else message for message in messages]


def _is_text_of(message: Message, state: TurnState) -> bool:
    """Some clients send a turn's text as a message of its own, ahead of the one with its calls."""
    return message.role == "assistant" and message.text.strip() == (state.text or "").strip()


def _issued_elsewhere(message: Message, states: Mapping[str, TurnState], endpoint: Endpoint) -> bool:
    """The saved state tells, where a client has dropped `origin`."""
    state = states.get(saved_turn(message.tool_calls[0].id) or "") if message.tool_calls else None
    return state is not None and state.origin != endpoint.tag


def _own_details(message: Message, endpoint: Endpoint) -> list[ReasoningDetail]:
    wanted = endpoint.rules.reasoning_format
    return [
        detail
        for detail in message.reasoning_details or ()
        if (detail.origin == endpoint.tag if detail.origin else wanted and wanted in ("*", detail.format))
    ]


def _plain_details(message: Message, endpoint: Endpoint) -> list[ReasoningDetail]:
    """Bare `reasoning_content`, as DeepSeek's own clients send it. It is not signed, so few endpoints can take it."""
    text = message.reasoning_content or message.reasoning
    if not text or message.reasoning_details or endpoint.rules.reasoning_echo not in _PLAIN_ECHOES:
        return []
    return [ReasoningDetail("reasoning.text", endpoint.rules.reasoning_format, text=text)]


def _payloads(details: list[ReasoningDetail]) -> list[tuple[str, ...]]:
    return [(one.text or "", one.signature or "", one.summary or "", one.data or "") for one in details]
