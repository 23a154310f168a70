"""The order, ids and phases of a turn's items, which a chat message has no place for.

A reasoning item is accepted only ahead of the very item that it led to, and an item with an id only after its
reasoning. So the outline travels as one more of the turn's `reasoning_details`, in a field that clients keep.
"""

from typing import Literal

import msgspec
from msgspec import Struct

from guarita.wire.messages import ReasoningDetail

_PREFIX = "outline.1:"


class Entry(Struct, array_like=True, gc=False):
    type: Literal["reasoning", "message", "function_call"]
    id: str | None
    phase: str | None = None
    characters: int = 0  # A message's share of the turn's text.


_decode = msgspec.json.Decoder(list[Entry]).decode


def outline_detail(entries: list[Entry]) -> ReasoningDetail:
    return ReasoningDetail("reasoning.encrypted", data=_PREFIX + msgspec.json.encode(entries).decode())


def find_outline(details: list[ReasoningDetail]) -> list[Entry] | None:
    for detail in details:
        if detail.data and detail.data.startswith(_PREFIX):
            try:
                return _decode(detail.data.removeprefix(_PREFIX))
            except (msgspec.DecodeError, ValueError, RecursionError):
                break  # A client changed it.
    return None


def is_outline(detail: ReasoningDetail) -> bool:
    return (detail.data or "").startswith(_PREFIX)
