"""The one path from a model's call to its result."""

import asyncio
import inspect
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from guarita.router.tracing import span
from guarita.tools import results
from guarita.tools.arguments import InvalidArguments
from guarita.tools.calls import (
    AuthorizedCall,
    Halt,
    ProposedCall,
    Scope,
    ValidCall,
    harmless,
    log,
    log_failure,
    misbehaved,
)
from guarita.tools.context import DefinitionError, Principal, Refusal, anyone
from guarita.tools.definition import Tool
from guarita.tools.digests import digest
from guarita.tools.records import Call, Confirmation

if TYPE_CHECKING:
    from guarita.tools.writes import Writes

Observer = Callable[[Call], Awaitable[None]]

REDACTED = "[redacted]"
_CACHED_RESULTS = 2_048
_CUT = "The reply was cut off in this call, so it did not run. Send it again, shorter."


class Pipeline:
    writes: "Writes"  # Set once the database is open. A read needs none.

    def __init__(self, tools: Iterable[Tool]) -> None:
        self.tools: dict[str, Tool] = {}
        for tool in tools:
            if not isinstance(tool, Tool):
                raise DefinitionError(
                    f"{tool!r} is not a tool. Declare it with `@tool.read(...)` or `@tool.write(...)`."
                )
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise DefinitionError(f"Two tools are named `{tool.name}`. Give one of them `name=`.")
        self._all_shown = None if any(tool.visible for tool in self.tools.values()) else _join(self.tools.values())
        self._untrusted_definitions = any(tool.untrusted_definition for tool in self.tools.values())
        self._cache: OrderedDict[tuple[Principal, str, str], tuple[float, str]] = OrderedDict()

    async def process(self, proposed: ProposedCall, scope: Scope, yes: Confirmation | None = None) -> None:
        """parse -> validate -> authorize -> propose and confirm -> claim -> execute -> record -> shape."""
        record, started = proposed.record, time.perf_counter()
        record.at = record.at or time.time()
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.type": "function"}
        name = record.tool if record.tool in self.tools else "unknown"  # An invented name is content.
        attributes |= {"gen_ai.tool.name": name, "gen_ai.tool.call.id": record.id}
        with span(f"execute_tool {name}", attributes) as current:
            try:
                tool = await self._find(record, scope)
                valid = await self._validate(proposed, tool, scope)
                authorized = await self._authorize(valid)
                await (self._write(authorized, yes) if tool.writes else self._read(authorized))
            except Halt as halt:
                record.close(halt.outcome, halt.content)
            finally:
                record.duration_ms = round((time.perf_counter() - started) * 1000)
            if current is not None and record.outcome not in ("ok", "needs_confirmation"):
                current.set_attribute("error.type", record.outcome)

    async def process_turn(self, calls: Sequence[ProposedCall], scope: Scope, closed: Observer | None = None) -> None:
        """In the model's order, except that neighbouring reads run together."""

        async def one(call: ProposedCall) -> None:
            await self.process(call, scope)
            if closed is not None:
                await closed(call.record)

        scope.asked.clear()
        for writes, neighbours in groupby(calls, lambda call: call.record.writes):
            group = list(neighbours)
            if writes or len(group) == 1:
                for call in group:
                    await one(call)
                continue
            tasks = [asyncio.create_task(one(call)) for call in group]
            try:
                await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()

    def new_record(self, call_id: str, name: str, step: int = 0) -> Call:
        tool = self.tools.get(name)
        return Call(call_id, name[:200], writes=tool is not None and tool.writes, step=step)

    async def shown(self, scope: Scope) -> bytes:
        """The request's `tools`, or nothing where there are none."""
        return _join(await self._visible(scope)) if self._all_shown is None else self._all_shown

    def forget_reads(self, principal: Principal) -> None:
        for key in [key for key in self._cache if key[0].is_same(principal)]:
            del self._cache[key]

    async def _visible(self, scope: Scope) -> list[Tool]:
        return [tool for tool in self.tools.values() if await _is_visible(tool, scope)]

    async def _find(self, record: Call, scope: Scope) -> Tool:
        tool = self.tools.get(record.tool)
        if tool is not None and await _is_visible(tool, scope):
            return tool
        record.decision = "invalid" if tool is None else "hidden"
        names = ", ".join(other.name for other in await self._visible(scope)) or "none"
        raise Halt("unknown_tool", f"There is no such tool. The tools are: {names}.")

    async def _validate(self, proposed: ProposedCall, tool: Tool, scope: Scope) -> ValidCall:
        record, parameters = proposed.record, tool.parameters
        record.decision = "invalid"
        if proposed.cut:
            raise Halt("invalid_arguments", _CUT)
        try:
            values = parameters.parse(proposed.given)
            # Any part of a wrong call may be the secret, under a wrong name.
            record.arguments = None if tool.takes_secrets else values
            arguments = parameters.validate(values)
            record.arguments = parameters.as_json(arguments)
        except InvalidArguments as problem:
            raise Halt("invalid_arguments", str(problem)) from None
        except Refusal as refusal:
            raise Halt(refusal.code, str(refusal)) from None
        except Exception as error:  # From one of the application's validators.
            raise Halt("error", reference=log_failure(record, error)) from None
        record.arguments.update((name, REDACTED) for name in tool.sensitive if name in record.arguments)
        call = ValidCall(record, proposed.given, tool, arguments, scope)
        if tool.check is not None and (objection := await call.ask(tool.check)) is not None:
            if not isinstance(objection, str):
                raise misbehaved(record, "`check` must return None, or a sentence that says what to correct")
            raise Halt("invalid_arguments", objection or "These arguments do not fit together.")
        return call

    async def _authorize(self, call: ValidCall) -> AuthorizedCall:
        call.record.decision = "denied"
        allowed = call.tool.authorize.target is anyone or await call.ask(call.tool.authorize)
        if allowed is False or allowed is None:
            raise Halt("forbidden")
        if allowed is not True:  # An error message or a response object is truthy too.
            raise misbehaved(call.record, f"`authorize` must return True or False, not {type(allowed).__name__}")
        call.record.decision = "allowed"
        return AuthorizedCall(call)

    async def _read(self, call: AuthorizedCall) -> None:
        tool, record = call.tool, call.record
        call.scope.untrusted |= tool.untrusted
        if tool.cache is None:
            record.close("ok", await harmless(tool, record, _execute_read(call)))
            return
        key = (call.scope.principal, tool.name, digest(call.arguments))
        fresh_until, content = self._cache.get(key, (0.0, ""))
        record.repeat = time.monotonic() < fresh_until
        if not record.repeat:
            content = await harmless(tool, record, _execute_read(call))
            self._cache[key] = (time.monotonic() + tool.cache, content)
            if len(self._cache) > _CACHED_RESULTS:
                self._cache.popitem(last=False)
        record.close("ok", content)

    async def _write(self, call: AuthorizedCall, yes: Confirmation | None) -> None:
        call.scope.untrusted |= self._untrusted_definitions  # Even if hidden now, the model may have read them.
        try:
            await self.writes.perform(call, yes)
        finally:
            if call.record.effect is not None:
                call.scope.untrusted |= call.tool.untrusted
                self.forget_reads(call.scope.principal)


def may_be_cut(finish_reason: str | None, arguments: str, *, last: bool) -> bool:
    """A reply that ends early ends in its last call. An earlier call that it broke is blank or is not JSON."""
    return finish_reason in ("length", "content_filter", "error") and (last or not arguments.strip())


def close_interrupted(record: Call) -> None:
    """Closes a call that its run did not wait for, telling one that never started from one that may have happened."""
    if record.writes and record.effect is not None:
        record.close("unknown", results.failure("unknown"))
    elif record.executed:
        record.close("unavailable", results.failure("unavailable", "It was interrupted. Nothing was changed."))
    else:
        record.close("not_started", results.failure("not_started"))


async def _execute_read(call: AuthorizedCall) -> str:
    tool, ctx = call.tool, call.scope.context()
    call.record.executed = True
    value = await tool.through_wrappers(lambda: tool.function(ctx, call.arguments), ctx, call.arguments)
    return results.success(tool, value)


async def _is_visible(tool: Tool, scope: Scope) -> bool:
    if tool.visible is None:
        return True
    try:
        answer: Any = tool.visible.call_here(scope.context(), {})
        return bool(await asyncio.wait_for(answer, tool.timeout) if inspect.isawaitable(answer) else answer)
    except Exception:
        log.exception("`visible` of %s failed, so the tool is hidden", tool.name)
        return False


def _join(tools: Iterable[Tool]) -> bytes:
    joined = b",".join(tool.definition for tool in tools)
    return b"[" + joined + b"]" if joined else b""
