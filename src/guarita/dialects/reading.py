"""What every dialect's reader shares: framing, and turning whatever goes wrong into a `Failure`."""

from abc import abstractmethod
from typing import Annotated

import msgspec
from msgspec import Meta, Raw

from guarita.catalog.models import Endpoint
from guarita.dialects.base import Failure, Reader
from guarita.dialects.failures import read_failure
from guarita.wire.events import Event
from guarita.wire.sse import EventSplitter

Count = Annotated[int, Meta(ge=0, le=2**31 - 1)] | None

_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)
_ABSENT = (Raw(), Raw(b"null"))


class ReplyFailed(Exception):
    """Ends the reading of a reply. It never leaves the reader."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def present(value: Raw) -> bool:
    return value not in _ABSENT


def check_error(error: Raw) -> None:
    if present(error):
        raise ReplyFailed(read_failure(error))


def compact(value: Raw) -> str:
    """JSON without its indentation. Numbers and strings stay as they were written."""
    return msgspec.json.format(bytes(value), indent=-1).decode()


class JsonReader(Reader):
    """A subclass translates JSON values, adding to `events` and raising `ReplyFailed` for a failure.

    Memory grows with the reply, whose size is for the caller to limit.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__()
        self._rules = endpoint.rules
        self._splitter = EventSplitter()
        self._opening: list[bytes] | None = []  # All that came before the first event.

    @abstractmethod
    def _read_body(self, body: bytes, events: list[Event]) -> None: ...

    @abstractmethod
    def _read_stream(self, payloads: list[bytes], events: list[Event]) -> None: ...

    def _release(self, events: list[Event]) -> None:
        """The reply is whole: add whatever was held until its end."""

    def read(self, body: bytes) -> list[Event]:
        events: list[Event] = []
        try:
            self._read_body(body, events)
            if self.finish is None:
                raise ReplyFailed(Failure(502, "The provider's reply holds no finished answer.", "empty_reply"))
            self._release(events)
        except (ReplyFailed, *_UNREADABLE) as error:
            self._fail(error)
        return events

    def feed(self, piece: bytes) -> list[Event]:
        events: list[Event] = []
        if self.failure:
            return events
        try:
            if payloads := self._splitter.feed(piece):
                self._opening = None
                self._read_stream(payloads, events)
            elif self._opening is not None:
                self._opening.append(piece)
        except (ReplyFailed, *_UNREADABLE) as error:
            self._fail(error)
        return events

    def close(self) -> list[Event]:
        events: list[Event] = []
        if self.failure:
            return events
        # Some servers answer a request for a stream with a plain reply or a plain error.
        if self._opening and (body := b"".join(self._opening).lstrip()).startswith(b"{"):
            return self.read(body)
        try:
            self._read_last(events)
            if self.finish is None:
                raise ReplyFailed(Failure(502, "The provider's stream ended before its reply did.", "cut_stream"))
            self._release(events)
        except (ReplyFailed, *_UNREADABLE) as error:
            self._fail(error)
        return events

    def _read_last(self, events: list[Event]) -> None:
        # Google breaks off a stream with a bare error object, outside any event.
        if self.finish is None and (rest := self._splitter.rest()).startswith(b"{"):
            raise ReplyFailed(read_failure(rest))
        try:
            self._read_stream(self._splitter.close(), events)
        except _UNREADABLE:
            return  # It was cut. That matters only if the finish reason had not come yet.

    def _fail(self, error: Exception) -> None:
        self.finish = None
        if isinstance(error, ReplyFailed):
            self.failure = error.failure
        else:
            self.failure = Failure(502, f"The provider's reply could not be read: {error}", "unreadable_reply")
