"""Server-sent events: bytes in, the `data` of each finished event out."""

import re

_EVENT = re.compile(rb"\ndata: *+(.*+(?:\n.++)*+)")  # From the first `data` line to the blank one.
_NEWLINE = ord("\n")


class EventSplitter:
    """Takes a stream in pieces of any size, in time linear in its length.

    Event names are dropped: every provider repeats them inside the data.
    """

    __slots__ = ("_held",)

    def __init__(self) -> None:
        self._held = bytearray(b"\n")  # The unfinished event, after the line break that precedes it.

    def feed(self, piece: bytes) -> list[bytes]:
        held = self._held
        seen = len(held)
        held += piece.replace(b"\r", b"")
        end = held.rfind(b"\n\n", seen - 1)
        if end < 0:
            return []
        if held.startswith(b"\n\xef\xbb\xbf"):
            held[:4] = b"\n" * 4
        events = _EVENT.findall(held, 0, end)
        del held[: end + 1]
        return [data for event in events if (data := _join_lines(event) if _NEWLINE in event else event)]

    def close(self) -> list[bytes]:
        """The last event, from a server that omits the closing blank line. A cut one is not valid JSON."""
        return self.feed(b"\n\n")


def _join_lines(event: bytes) -> bytes:
    first, *others = event.split(b"\n")
    return b"\n".join([first, *(line[5:].removeprefix(b" ") for line in others if line.startswith(b"data:"))]).strip()
