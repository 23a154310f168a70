"""One trip to the database on behalf of any number of requests."""

import asyncio
import time
from collections.abc import Awaitable, Callable


class SharedCall:
    """Each caller waits for a run of `work` that starts after it asked. Runs start at least `pause` seconds apart."""

    def __init__(self, work: Callable[[], Awaitable[None]], pause: float) -> None:
        self._work = work
        self._pause = pause
        self._turn = asyncio.Lock()
        self._next: asyncio.Task[None] | None = None
        self._earliest = 0.0

    async def __call__(self) -> None:
        if self._next is None:
            self._next = asyncio.create_task(self._run())
        await asyncio.shield(self._next)

    async def _run(self) -> None:
        async with self._turn:
            await asyncio.sleep(self._earliest - time.monotonic())
            self._next = None
            self._earliest = time.monotonic() + self._pause
            await self._work()
