"""Timeouts that cost one assignment to renew.

A stream renews its timeout on every read, and an event-loop timer for each would cost more than the read does.
"""

import asyncio
from types import TracebackType

TICK = 0.2


class Watchdog:
    """Counts down every open deadline of one event loop, with one timer."""

    def __init__(self) -> None:
        self.open: set[Deadline] = set()
        self._timer: asyncio.TimerHandle | None = None

    def watch(self, deadline: "Deadline") -> None:
        self.open.add(deadline)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(TICK, self._tick)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _tick(self) -> None:
        for deadline in self.open:
            deadline.seconds -= TICK
            # The first tick may come at once, so one more is allowed: a deadline is never early.
            if deadline.seconds <= -TICK and not deadline.passed:
                deadline.passed = True
                deadline.task.cancel()
        self._timer = asyncio.get_running_loop().call_later(TICK, self._tick) if self.open else None


class Deadline:
    """Like `asyncio.timeout`. Assign to `seconds` to renew it."""

    __slots__ = ("_watchdog", "allowed", "passed", "seconds", "task")

    def __init__(self, watchdog: Watchdog, seconds: float) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._watchdog = watchdog
        self.task = task
        self.seconds = seconds
        self.allowed = seconds  # What a renewal gives, for an owner that needs to remember it.
        self.passed = False

    def __enter__(self) -> "Deadline":
        self._watchdog.watch(self)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._watchdog.open.discard(self)
        if self.passed and self.task.uncancel() == 0 and kind is asyncio.CancelledError:
            raise TimeoutError from None
