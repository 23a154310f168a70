"""Puts a client's history into the one shape that the rest of the router relies on."""

from collections import deque

from msgspec.structs import replace

from guarita.wire.changes import Change
from guarita.wire.errors import GatewayError, invalid
from guarita.wire.messages import ImagePart, Message, Part, RefusalPart, TextPart


def tidy(messages: list[Message], changes: list[Change]) -> list[Message]:
    """Each call is followed by its result, in call order, and nothing is blank. The input is left as it was."""
    tidied: list[Message] = []
    # For each id, the calls that still lack a result: the index of their message, and where the result goes.
    waiting: dict[str, deque[tuple[int, int]]] = {}
    for index, message in enumerate(messages):
        content = message.content
        if content is not None and (type(content) is not str or not content or content.isspace()):
            message = replace(message, content=_without_blanks(content, message.role, index))
        if message.role == "tool":
            tidied[_place_of_result(message, index, waiting)] = message
        elif message.tool_calls:
            if message.role != "assistant":
                raise invalid(f"Only an assistant message can hold tool calls; messages[{index}] is not one.")
            tidied.append(message)
            for call in message.tool_calls:
                places = waiting.setdefault(call.id, deque())
                if places and places[0][0] != index:
                    raise _unanswered(call.id, places[0][0])
                places.append((index, len(tidied)))
                tidied.append(message)  # Holds the result's place.
        elif message.content is not None:
            tidied.append(message)
        elif message.refusal and not message.refusal.isspace():
            tidied.append(replace(message, content=message.refusal))
        elif message.role == "user":
            # Dropping it could leave the assistant's own words last, which it would take as a reply to continue.
            tidied.append(replace(message, content="(empty message)"))
            changes.append(Change("rewritten_history", f"messages[{index}]", "an empty message was marked as such"))
    for call_id, places in waiting.items():
        raise _unanswered(call_id, places[0][0])
    if not tidied:
        raise invalid("`messages` needs at least one message with content.", "messages")
    return tidied


def _without_blanks(content: str | list[Part], role: str, index: int) -> list[Part] | None:
    if isinstance(content, str):
        return None
    parts: list[Part] = []
    for part in content:
        if isinstance(part, RefusalPart):
            part = TextPart(part.refusal)
        if isinstance(part, ImagePart):
            _check_image(part, role, index)
        elif not part.text or part.text.isspace():
            continue
        parts.append(part)
    return parts or None


def _check_image(image: ImagePart, role: str, index: int) -> None:
    place = f"messages[{index}].content"
    if role not in ("user", "tool"):
        raise invalid(f"`{place}`: only a user message or a tool result can hold an image.", place)
    if not image.image_url.url[:8].lower().startswith(("https://", "http://", "data:")):
        raise invalid(f"`{place}`: an image's URL must start with https://, http:// or data:.", place)


def _place_of_result(result: Message, index: int, waiting: dict[str, deque[tuple[int, int]]]) -> int:
    call_id = result.tool_call_id
    if call_id is None or call_id not in waiting:
        place = f"messages[{index}].tool_call_id"
        if call_id is None:
            raise invalid(f"`{place}` is required on a tool result.", place)
        raise invalid(
            f"messages[{index}] is a result for {call_id[:200]!r}, but no earlier call with that id awaits one. "
            "Append the assistant message with its `tool_calls` first, then one result for each call.",
            place,
        )
    places = waiting[call_id]
    if len(places) == 1:
        del waiting[call_id]
    return places.popleft()[1]


def _unanswered(call_id: str, index: int) -> GatewayError:
    return invalid(
        f"The call {call_id[:200]!r} in messages[{index}] has no result. "
        'Follow it with a `role: "tool"` message whose `tool_call_id` is that id.',
        f"messages[{index}].tool_calls",
    )
