"""Where a thinking block stood. Claude wants it back in that place, but a chat message has one text and a list of
calls, so `position` records how many characters and how many calls came before the block."""

from collections.abc import Iterator

from guarita.wire.messages import Message, ReasoningDetail, TextPart, ToolCall

_CHARACTER = 1000  # More calls than a turn has.


def position_after(characters: int, calls: int) -> int:
    return characters * _CHARACTER + min(calls, _CHARACTER - 1)


def in_order(message: Message, details: list[ReasoningDetail]) -> Iterator[TextPart | ToolCall | ReasoningDetail]:
    """A turn's pieces as the model wrote them. A block with no position goes as early as its order allows."""
    text, calls = message.text, message.tool_calls or []
    end = len(text.rstrip())
    written = called = 0
    for detail in details:
        characters, count = divmod(max(detail.position or 0, 0), _CHARACTER)
        # A blank text block is refused, so white space stays with its neighbour.
        cut = characters if characters < end else len(text)
        if text[written:cut].strip():
            yield TextPart(text[written:cut])
            written = cut
        yield from calls[called:count]
        called = max(called, count)
        if written < end or called < len(calls):  # A turn may not end in thinking.
            yield detail
    if written < end:
        yield TextPart(text[written:])
    yield from calls[called:]
