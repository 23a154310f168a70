"""The loop. Plain, streamed, sync, resumed and evaluated runs all go through it."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import msgspec

from guarita.agent.checks import Answer, Check, Output, apply
from guarita.agent.conversations import Conversation
from guarita.agent.events import CallFinished, CallProposed, Listener
from guarita.agent.limits import Limits, Progress
from guarita.agent.runs import Status, Step, StopReason, StoredRun
from guarita.router.generation import Generation
from guarita.router.reply import Emit, Reply
from guarita.router.tab import Tab
from guarita.tools.calls import ProposedCall, Scope
from guarita.tools.context import Context
from guarita.tools.ids import new_call_id
from guarita.tools.pipeline import Pipeline, close_interrupted, may_be_cut
from guarita.tools.records import Call
from guarita.tools.results import INSTRUCTIONS
from guarita.tools.toolbox import too_many_calls
from guarita.wire.errors import GatewayError, Kind, SetupError
from guarita.wire.events import Event, TextDelta
from guarita.wire.messages import Message
from guarita.wire.request import ChatRequest

log = logging.getLogger("guarita.agent")

_STOPPED_BY: dict[Kind, StopReason] = {
    "context_length_exceeded": "context_full",
    "request_too_large": "context_full",
    "content_policy_violation": "refused",
    "invalid_tool_call": "invalid_calls",
    "rate_limit_exceeded": "model_unavailable",
    "provider_overloaded": "model_unavailable",
    "provider_unavailable": "model_unavailable",
    "timeout": "model_unavailable",
    "unavailable": "model_unavailable",
    "server": "model_unavailable",
}
_CORRECTION = "[Automatic check, not the person] That answer was not shown. {} Write it again."


class Model(Protocol):
    async def generate(self, request: ChatRequest, emit: Emit | None = None) -> Reply: ...


def name_of(model: str | Model) -> str:
    return model if isinstance(model, str) else str(getattr(model, "name", type(model).__name__))


@dataclass(frozen=True)
class Plan:
    """What is the same for all of an agent's runs."""

    request: ChatRequest  # With no messages.
    pipeline: Pipeline
    limits: Limits
    instructions: str | Callable[[Context[Any]], Any]
    output: Output | None
    checks: Sequence[Check]
    fallback: str | Callable[[Answer], Any] | None
    takes_tab: bool  # The model is a router, which can say what a failed request cost.


class _Bill(Tab):
    """A request that fails or is cancelled may still have cost money."""

    generation: Generation | None = None

    async def close(self, generation: Generation) -> None:
        self.generation = generation


class Stop(Exception):
    def __init__(self, reason: StopReason) -> None:
        self.reason = reason


class Loop:
    """Takes a run from where it stands to an answer, a question or a stop."""

    def __init__(
        self,
        plan: Plan,
        model: Model,
        conversation: Conversation,
        run: StoredRun,
        scope: Scope,
        listener: Listener | None,
    ) -> None:
        self._plan, self._model, self._conversation, self._run = plan, model, conversation, run
        self._scope, self._listener = scope, listener
        self._record = run.record
        self._history: list[Message] = []
        self._holds_text = bool(plan.checks or plan.output)
        self.streamed = False  # The listener already has the run's final text.
        self.mid_text = False  # The last thing that the listener got was text.
        self.error: GatewayError | None = None

    async def drive(self) -> None:
        """However it ends, every call is closed, so the history is valid."""
        self._end("running", None)
        try:
            async with asyncio.timeout(self._plan.limits.seconds) as clock:
                self._end(await self._steps(), None)
        except Stop as stop:
            self._end("stopped", stop.reason)
        except BaseException as error:
            if isinstance(error, TimeoutError) and clock.expired():
                self._end("stopped", "time_limit")
                return
            self._end("stopped", "cancelled" if isinstance(error, asyncio.CancelledError) else "interrupted")
            raise
        finally:
            for call in self._record.calls:
                if not call.content:
                    close_interrupted(call)
            self._run.sync_results()
            self._run.transcript.untrusted = self._scope.untrusted

    async def _steps(self) -> Status:
        self._run.transcript.text = ""
        self._history = [await self._system_message(), *self._conversation.history()]
        progress = Progress(self._plan.limits)
        correction: list[Message] = []  # Shown to the model once, and not kept.
        objections = 0
        await self._process(open_calls(self._run))
        while not any(call.outcome == "needs_confirmation" for call in self._record.calls):
            if reason := self._plan.limits.reached(self._record):
                raise Stop(reason)
            reply = await self._ask(correction)
            correction = []
            if reply.message.tool_calls:
                calls = await self._take_turn(reply.message)
                if (reason := progress.stalled(calls)) and all(c.outcome != "needs_confirmation" for c in calls):
                    raise Stop(reason)
            elif objection := await self._judge(reply, last_try=objections > 0):
                objections += 1
                correction = [reply.message, Message("user", _CORRECTION.format(objection))]
            else:
                self._add(reply.message)
                self._run.transcript.text, self.streamed = reply.message.text, not self._holds_text
                return "answered"
        return "needs_confirmation"

    async def _ask(self, correction: list[Message]) -> Reply:
        tools = await self._plan.pipeline.shown(self._scope)
        request = msgspec.structs.replace(
            self._plan.request,
            messages=self._history + correction,
            tools=msgspec.Raw(tools),
            session_id=self._plan.request.session_id or self._conversation.id,
        )
        if not tools:
            request.tool_choice = request.parallel_tool_calls = None
        step = Step(time.time(), 0, self._record.model, error="cancelled")
        self._record.steps.append(step)
        bill = _Bill()
        try:
            tab = {"tab": bill} if self._plan.takes_tab else {}
            reply = await self._model.generate(request, self._listener and self._pass_on, **tab)
            bill.generation, step.error = reply.generation, None
        except GatewayError as error:
            step.error = error.kind
            # A mistyped model or a missing key is for the programmer to see, unless there is a receipt to give.
            if not self._record.calls and (error.param == "model" or "excluded" in error.metadata):
                raise SetupError(error.message) from None
            log.warning("Run %s stopped, because the request to the model failed: %s", self._record.id, error)
            self.error = error
            raise Stop(_STOPPED_BY.get(error.kind, "model_error")) from None
        finally:
            step.duration_ms = round((time.time() - step.at) * 1000)
            if (made := bill.generation) is not None:
                step.model, step.provider, step.generation = made.model, made.provider, made.id
                step.tokens, step.cost_picos = made.tokens, made.cost
        step.finish_reason, step.calls = reply.finish_reason, len(reply.message.tool_calls or ())
        return reply

    async def _take_turn(self, message: Message) -> list[Call]:
        run, limit, first = self._run, self._plan.limits.calls_per_turn, len(self._record.calls)
        flooded = len(message.tool_calls or ()) > limit
        message.tool_calls = (message.tool_calls or [])[:limit]
        self._add(message)
        ids = set()
        for written in message.tool_calls:
            if not written.id or written.id in ids:
                written.id = new_call_id()
            ids.add(written.id)
            run.record.calls.append(
                self._plan.pipeline.new_record(written.id, written.function.name, len(run.record.steps))
            )
            run.transcript.slots.append(len(run.transcript.messages))
            self._add(Message("tool", "", tool_call_id=written.id))
        calls = run.record.calls[first:]
        if flooded:
            for call in calls:
                call.close("not_started", too_many_calls(limit))
            raise Stop("too_many_calls")
        await self._process(open_calls(run, first), first)
        return calls

    async def _process(self, calls: list[ProposedCall], first: int = 0) -> None:
        if not calls:
            return
        if any(call.record.writes for call in calls):
            self._run.transcript.untrusted = self._scope.untrusted
            await self._conversation.save(self._run)  # So that whatever the write leaves behind has its run.
        if self._listener:
            self.mid_text = False
            await self._listener([CallProposed(call.record.id, call.record.tool) for call in calls])
        await self._plan.pipeline.process_turn(calls, self._scope, self._listener and self._announce)
        self._run.sync_results(first)

    async def _judge(self, reply: Reply, *, last_try: bool) -> str | None:
        """What the model must correct in its answer, if anything."""
        plan, text = self._plan, reply.message.text
        if reply.message.refusal or reply.finish_reason == "content_filter":
            raise Stop("refused")
        if reply.finish_reason in ("length", "error"):
            raise Stop("cut_answer")
        if not text.strip():
            raise Stop("empty_answer")
        if not self._holds_text:
            return None
        calls = sorted((call for run in self._conversation.runs for call in run.record.calls), key=lambda call: call.at)
        answer = Answer(text, calls, self._scope.principal, self._scope.deps)
        output, objection = plan.output.parse(text) if plan.output else (None, None)
        reason: StopReason = "invalid_output" if objection else "check_failed"
        try:
            objection = objection or await _first_objection(plan.checks, replace(answer, output=output))
        except Exception:
            log.exception("An answer check failed in run %s, so the answer is withheld", self._record.id)
            objection, last_try = "It could not be checked.", True
        self._record.steps[-1].objected = objection is not None
        if objection is None or not (last_try or plan.limits.reached(self._record)):
            return objection
        if fallback := await apply(plan.fallback, answer) if callable(plan.fallback) else plan.fallback:
            self._run.transcript.text = fallback
            self._add(Message("assistant", fallback))
        raise Stop(reason)

    async def _system_message(self) -> Message:
        plan, own = self._plan, self._plan.instructions
        parts = [own if isinstance(own, str) else await apply(own, self._scope.context()), INSTRUCTIONS]
        return Message("system", "\n\n".join(filter(None, [*parts, plan.output.instructions if plan.output else ""])))

    async def _pass_on(self, events: list[Event]) -> None:
        if self._listener and not self._holds_text and (text := [e for e in events if type(e) is TextDelta]):
            self.mid_text = True
            await self._listener([*text])

    async def _announce(self, call: Call) -> None:
        if self._listener:
            await self._listener([CallFinished(call)])

    def _add(self, message: Message) -> None:
        self._conversation.add(self._run, message)
        self._history.append(message)

    def _end(self, status: Any, reason: StopReason | None) -> None:
        self._record.status, self._record.reason = status, reason


def open_calls(run: StoredRun, first: int = 0) -> list[ProposedCall]:
    """The calls that have no result yet: a new turn's, or those that a dead process left."""
    proposed = []
    for index, call in enumerate(run.record.calls[first:], first):
        if not call.content:
            written, last = run.tool_call(index)
            given = written.function.arguments
            cut = may_be_cut(run.record.steps[call.step - 1].finish_reason, given, last=last)
            proposed.append(ProposedCall(call, given, cut))
    return proposed


async def _first_objection(checks: Sequence[Check], answer: Answer) -> str | None:
    for check in checks:
        objection = await apply(check, answer)
        if objection is not None:
            if not isinstance(objection, str) or not objection:
                raise TypeError("An answer check must return None, or a sentence that says what is wrong")
            return objection
    return None
