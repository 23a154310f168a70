"""Server-sent events: bytes in, the `data` of each finished event out."""


class EventSplitter:
    """Takes a stream in pieces of any size, in time linear in its length.

    Event names are dropped: every provider repeats them inside the data.
    """

    __slots__ = ("_data", "_partial")

    def __init__(self) -> None:
        self._partial: list[bytes] = []
        self._data: list[bytes] = []

    def feed(self, piece: bytes) -> list[bytes]:
        self._partial.append(piece)
        if b"\n" not in piece:
            return []
        lines = b"".join(self._partial).split(b"\n")
        rest = lines.pop()
        self._partial = [rest] if rest else []
        events, data = [], self._data
        for line in lines:
            if not line or line == b"\r":
                if data:
                    events.append(b"\n".join(data).strip())
                    data.clear()
            elif line.startswith(b"data:"):
                data.append(line[5:])
        return events

    def close(self) -> list[bytes]:
        """The last event, from a server that omits the closing blank line. A cut one is not valid JSON."""
        return self.feed(b"\n\n")
