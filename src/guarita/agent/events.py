"""What a streamed run tells its caller."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass

from guarita.agent.runs import Run
from guarita.tools.records import Call, Confirmation
from guarita.wire.events import TextDelta


@dataclass(frozen=True, slots=True)
class CallProposed:
    """The model asked for a tool. Nothing has been checked yet."""

    id: str
    tool: str


@dataclass(frozen=True, slots=True)
class CallFinished:
    call: Call


@dataclass(frozen=True, slots=True)
class ConfirmationNeeded:
    confirmation: Confirmation


@dataclass(frozen=True, slots=True)
class RunFinished:
    """Always the last event."""

    run: Run


RunEvent = TextDelta | CallProposed | CallFinished | ConfirmationNeeded | RunFinished
Listener = Callable[[list[RunEvent]], Awaitable[None]]


async def events_of(work: Callable[[Listener], Awaitable[Run]]) -> AsyncGenerator[RunEvent, None]:
    """A reader that falls behind holds the run back, and one that leaves cancels it."""
    queue: asyncio.Queue[list[RunEvent]] = asyncio.Queue(64)

    def wake(_: object) -> None:
        if queue.empty():
            queue.put_nowait([])

    running = asyncio.ensure_future(work(queue.put))
    running.add_done_callback(wake)
    try:
        while not (running.done() and queue.empty()):
            for event in await queue.get():
                yield event
        run = running.result()
        for asked in run.pending:
            yield ConfirmationNeeded(asked)
        yield RunFinished(run)
    finally:
        if running.cancel():
            await asyncio.wait([running])
