"""One attempt at an effect: claim, execute under a lease, record.

It runs as a task of its own, so a caller that times out or is cancelled cannot come between those steps.
"""

import asyncio
import inspect
import threading
from collections.abc import Coroutine
from concurrent import futures
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from guarita.store.database import Database
from guarita.tools import effects, results
from guarita.tools.calls import AuthorizedCall, Halt, log, log_failure
from guarita.tools.context import Context, Refusal
from guarita.tools.definition import Tool
from guarita.tools.records import Call, Confirmation, Effect, EffectState, Timing

T = TypeVar("T")

_RECORD_PAUSES = (0.1, 0.5, 2.0)  # An outcome that cannot be recorded becomes an operator's work, so it is retried.


class Attempt:
    def __init__(
        self, call: AuthorizedCall, effect: Effect, database: Database, timing: Timing, tasks: set[asyncio.Task[Any]]
    ) -> None:
        self._call, self._effect, self._database, self._timing, self._tasks = call, effect, database, timing, tasks
        self._work: asyncio.Task[tuple[EffectState, str | None]] | None = None
        self._job: futures.Future[Any] | None = None  # A sync function's thread.
        self._abandoned = self._started = False
        self._lease = effects.Lease(timing.lease, max(timing.lease, call.tool.timeout) + timing.settle_after)

    async def run(self, seen: effects.History, yes: Confirmation | None) -> Effect | None:
        """The effect as it ended, or None where the action has changed since it was `seen` and nothing ran."""
        threads = self._call.tool.function.threads
        # A claimed write that queued for a thread would time out as unknown without having begun.
        if threads and not threads.places.acquire(blocking=False):
            log.error("%s has no free thread, so a call was turned away", self._call.tool.name)
            raise Halt("unavailable", "Too many of these are running. Nothing was done.")
        claim = partial(effects.claim, effect=self._effect, lease=self._lease, seen=seen, yes=yes)
        claiming = self._spawn(self._database.run(claim, durable=True))
        supervising = self._spawn(self._supervise(claiming))
        if threads:
            supervising.add_done_callback(lambda _: self._free_place(threads.places))
        try:
            if not await asyncio.shield(claiming):
                return None
            await asyncio.wait([supervising], timeout=self._call.tool.timeout)
            if supervising.done() or (self._work is not None and self._work.done()):
                return await asyncio.shield(supervising)
        except asyncio.CancelledError:
            self._abandon()
            raise
        log.error("%s outlived its timeout, so the outcome of %s is unknown", self._call.tool.name, self._effect.id)
        if doubting := self._abandon():
            await asyncio.wait([doubting], timeout=0.2)  # The tool itself may hold the database.
        return self._unknown()

    def _free_place(self, places: threading.Semaphore) -> None:
        if self._job is None:
            places.release()
        else:
            self._job.add_done_callback(lambda _: places.release())

    def _abandon(self) -> "asyncio.Task[None] | None":
        self._abandoned = True
        if self._work is None or not self._work.cancel():
            return None
        return self._spawn(self._database.run(partial(effects.doubt, effect=self._effect)))

    async def _supervise(self, claiming: "asyncio.Task[bool]") -> Effect | None:
        await asyncio.wait([claiming])
        if claiming.cancelled() or claiming.exception() or not claiming.result():
            return None
        if self._abandoned:
            return await self._record("failed", None)
        self._call.record.effect, self._call.record.executed = self._effect.id, True
        self._work = self._spawn(self._execute())
        ended = None
        try:
            ended = await self._watch(self._work)
        finally:
            if self._job is not None and not self._effect.transactional and not (ended and self._job.done()):
                threading.Thread(target=self._see_out, args=[self._job], name="guarita-lease", daemon=False).start()
        return ended

    async def _watch(self, work: "asyncio.Task[tuple[EffectState, str | None]]") -> Effect:
        while not (await asyncio.wait([work], timeout=self._timing.lease / 3))[0]:
            try:
                await self._database.run(partial(effects.renew, effect=self._effect, lease=self._lease))
            except Exception:
                log.exception("The lease of %s could not be renewed", self._effect.id)
        if work.cancelled():
            return await self._record("unknown" if self._started else "failed", None)
        return await self._record(*work.result())

    def _see_out(self, job: futures.Future[Any]) -> None:
        """For a thread that outlives its task, as when a loop or toolbox ends. With no lease, it could run twice."""
        while futures.wait([job], self._timing.lease / 3).not_done:
            try:
                with self._database.transaction() as connection:
                    effects.renew(connection, self._effect, self._lease)
            except Exception:
                log.exception("The lease of %s could not be renewed", self._effect.id)
        ending: tuple[EffectState, str | None] = ("unknown", None)
        if not self._call.tool.wrappers:  # They had the last word, and are gone.
            try:
                if not inspect.isawaitable(value := job.result()):
                    ending = "done", shape(self._call.tool, self._call.record, value)
            except Exception as error:
                ending = self._failure(error)
        try:
            with self._database.transaction() as connection:
                effects.end(connection, self._effect, *ending, linger=self._timing.settle_after)
        except Exception:
            log.exception("%s ended as %s, which could not be recorded", self._effect.id, ending[0])

    async def _execute(self) -> tuple[EffectState, str | None]:
        self._started = True
        call, effect = self._call, self._effect
        ctx = replace(call.scope.context(), idempotency_key=effect.idempotency_key)
        ctx.terms, ctx.confirmed_by = effect.proposal, effect.confirmed_by
        try:
            value = await call.tool.through_wrappers(partial(self._body, ctx), ctx, call.arguments)
        except Exception as error:
            return self._failure(error)
        return "done", shape(call.tool, call.record, value)

    def _failure(self, error: Exception) -> tuple[EffectState, str | None]:
        if isinstance(error, Refusal):
            return "failed", results.failure(error.code, str(error))
        reference = log_failure(self._call.record, error)
        if self._effect.transactional:
            return "failed", results.failure("error", reference=reference)
        return "unknown", None

    async def _body(self, ctx: Context[Any]) -> Any:
        function, arguments = self._call.tool.function, self._call.arguments
        if function.threads is None:
            return await function(ctx, arguments)
        self._job = function.threads.start(
            lambda: self._in_transaction(ctx) if self._effect.transactional else function.call_here(ctx, arguments)
        )
        job = asyncio.wrap_future(self._job)
        # A thread cannot be stopped, so the first cancellation is passed over, to learn how it ends.
        with suppress(asyncio.CancelledError):
            await asyncio.wait([job])
        result = await job
        return await result if inspect.isawaitable(result) else result

    def _in_transaction(self, ctx: Context[Any]) -> Any:
        call = self._call
        with self._database.transaction(durable=True) as connection:
            value = call.tool.function.call_here(replace(ctx, _connection=connection), call.arguments)
            if inspect.isawaitable(value):  # An async function behind a plain decorator: its work is yet to be done.
                raise TypeError("A transactional tool must not be async")
            effects.commit_with(connection, self._effect, shape(call.tool, call.record, value))
        return value

    async def _record(self, state: EffectState, content: str | None) -> Effect:
        end = partial(effects.end, effect=self._effect, state=state, content=content, linger=self._timing.settle_after)
        for pause in (0, *_RECORD_PAUSES):
            await asyncio.sleep(pause)
            try:
                return await self._database.run(end)
            except Exception:
                log.exception("%s ended as %s, which could not be recorded", self._effect.id, state)
        return self._unknown()

    def _unknown(self) -> Effect:
        self._effect.state = "unknown"
        return self._effect

    def _spawn(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def shape(tool: Tool, record: Call, value: Any) -> str:
    """A write that returned has happened, even if what it returned is not of its declared type."""
    try:
        return results.success(tool, value)
    except Exception as error:
        return results.success_without_data(
            f"It was done, but its result is unreadable ({log_failure(record, error)})."
        )
