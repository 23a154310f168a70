"""Puts a client's history into the one shape that the rest of the router relies on."""

from collections import deque

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from guarita.wire.changes import Change
from guarita.wire.errors import GatewayError, invalid
from guarita.wire.messages import FunctionCall, ImagePart, Message, Part, RefusalPart, TextPart, ToolCall

_read_object = msgspec.json.Decoder(dict[str, Raw]).decode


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
            tidied.append(_with_readable_arguments(message, message.tool_calls, index, changes))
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


def _with_readable_arguments(message: Message, calls: list[ToolCall], index: int, changes: list[Change]) -> Message:
    """Most providers refuse a past call whose arguments are not an object, which would lock the conversation."""
    mended = None
    for number, call in enumerate(calls):
        arguments = call.function.arguments
        try:
            _read_object(arguments)
        except (msgspec.DecodeError, RecursionError):
            if arguments.strip():
                arguments = msgspec.json.encode({"unreadable_arguments": arguments}).decode()
                place = f"messages[{index}].tool_calls[{number}]"
                changes.append(Change("rewritten_history", place, "arguments that are not an object were quoted"))
            else:
                arguments = "{}"
            mended = mended or list(calls)
            mended[number] = ToolCall(call.id, FunctionCall(call.function.name, arguments))
    return replace(message, tool_calls=mended) if mended else message
