"""Server-sent events: bytes in, the `data` of each finished event out."""

import re

_EVENT = re.compile(rb"\ndata: *+(.*+(?:\n.++)*+)")  # From the first `data` line to the blank one.
_NEWLINE, _RETURN = b"\n\r"


class EventSplitter:
    """Takes a stream in pieces of any size, in time linear in its length.

    Event names are dropped: every provider repeats them inside the data.
    """

    __slots__ = ("_after_return", "_held")

    def __init__(self) -> None:
        self._held = bytearray(b"\n")  # The unfinished event, after the line break that precedes it.
        self._after_return = False

    def feed(self, piece: bytes) -> list[bytes]:
        held = self._held
        seen = len(held)
        held += self._with_newlines(piece) if self._after_return or _RETURN in piece else piece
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
        self._after_return = False
        return self.feed(b"\n\n")

    def rest(self) -> bytes:
        """What follows the last blank line."""
        return bytes(self._held).strip()

    def _with_newlines(self, piece: bytes) -> bytes:
        """A line may also end in CR or CRLF, and a piece may end between those two."""
        text = piece.removeprefix(b"\n") if self._after_return else piece
        if piece:
            self._after_return = piece[-1] == _RETURN
        return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _join_lines(event: bytes) -> bytes:
    first, *others = event.split(b"\n")
    return b"\n".join([first, *(line[5:].removeprefix(b" ") for line in others if line.startswith(b"data:"))]).strip()
