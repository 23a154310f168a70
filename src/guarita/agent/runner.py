"""Everything around the loop: taking the conversation, finding the run, and saving and reporting it."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakValueDictionary

from guarita.agent import mending
from guarita.agent.conversations import REUSED_REQUEST_ID, Conversation, Journal, MemoryJournal, check_conversation_id
from guarita.agent.events import CallFinished, Listener
from guarita.agent.loop import Loop, Model, Plan
from guarita.agent.runs import RESUMABLE, Run, StoredRun, new_run
from guarita.router.tracing import span
from guarita.tools import texts
from guarita.tools.batches import Batch, approvers_part
from guarita.tools.calls import Scope
from guarita.tools.context import Conflict, InvalidInput, NotFound, Principal
from guarita.tools.digests import exact_digest
from guarita.tools.ids import flow_id
from guarita.tools.records import Effect
from guarita.tools.toolbox import Toolbox
from guarita.wire.events import TextDelta
from guarita.wire.messages import Message

MAX_MESSAGE_CHARACTERS = 4_000_000  # About a million tokens.


class Runner:
    def __init__(self, name: str, plan: Plan, model: Model, toolbox: Toolbox, journal: Journal) -> None:
        self.name, self.plan, self.model, self.toolbox, self.journal = name, plan, model, toolbox, journal
        self._queues: WeakValueDictionary[tuple[object, ...], asyncio.Lock] = WeakValueDictionary()

    async def send(
        self,
        listener: Listener | None,
        message: str,
        *,
        principal: Principal,
        deps: Any = None,
        conversation: str | None = None,
        request_id: str | None = None,
        untrusted: bool = False,
    ) -> Run:
        message = _checked(message)
        scope = self.toolbox.scope(principal, deps, flow_id(principal, request_id))
        if conversation is not None:
            check_conversation_id(conversation)
        # A retried first message must find the conversation that it began.
        scope.conversation = f"conv_{scope.flow[4:]}" if conversation is None else conversation
        request = "" if request_id is None else exact_digest(message)
        storage = await self.toolbox.open()
        private = conversation is None and request_id is None
        async with self._turn(scope, private=private, must_exist=conversation is not None) as (held, changed):
            run = next((run for run in held.runs if run.record.id == scope.flow), None)
            if run is not None and run.transcript.request != request:
                raise Conflict(REUSED_REQUEST_ID)
            # The retry of a request whose process died makes that request's open calls itself.
            if storage is not None and not (run and run.record.status == "running" and held.ends_with(run)):
                changed.update(await mending.mend(held, storage.decisions, scope))
            scope.untrusted = untrusted or self._has_untrusted_text(held)
            if run is None:
                run = new_run(scope.flow, held.id, principal, self.plan.request.model or "", request)
                run.transcript.untrusted = scope.untrusted
                held.runs.append(run)
                held.add(run, Message("user", message))
                if not private:
                    await held.save(run, *changed)
            return await self._advance(held, changed, run, scope, listener)

    async def decide(
        self, listener: Listener | None, confirmation_id: str, by: Principal, deps: Any, *, approve: bool
    ) -> Run:
        storage, asked = await self.toolbox.find(confirmation_id, by, approve=approve)
        if asked.conversation is None:
            raise NotFound("This confirmation belongs to a Toolbox's flow. Decide it with that toolbox.")
        own = by.is_same(asked.requester)
        scope = self.toolbox.scope(by if own else asked.requester, deps, asked.flow)
        scope.conversation = asked.conversation
        async with self._turn(scope, private=False, must_exist=True) as (held, changed):
            run = next((run for run in held.runs if run.record.id == asked.flow), None)
            if run is None:
                raise NotFound("The run that asked for this confirmation is no longer kept.")
            changed.update(await mending.mend(held, storage.decisions, scope))
            scope.untrusted = self._has_untrusted_text(held)
            started = time.perf_counter()
            call = await mending.decide(held, run, storage.decisions, asked, by, scope, approve=approve)
            if run.record.status == "running":
                run.record.duration_ms += round((time.perf_counter() - started) * 1000)
                changed.add(run)
            if listener:
                await listener([CallFinished(call)])
            result = await self._advance(held, changed, run, scope, listener if own else None)
        if own:
            return result
        part = approvers_part(Batch([], result.pending, result.effects, result.unsettled), call, by)
        undecided = any(waiting.id == asked.id for waiting in part.pending)
        text = texts.say(self.toolbox.scope(by, None, "").language, "stopped" if undecided else "decided")
        seen = Run(result.id, result.conversation, result.status, text, result.reason, calls=part.calls)
        seen.pending, seen.effects, seen.unsettled = part.pending, part.effects, part.unsettled
        return seen

    @asynccontextmanager
    async def _turn(
        self, scope: Scope, *, private: bool, must_exist: bool
    ) -> AsyncIterator[tuple[Conversation, set[StoredRun]]]:
        """The conversation, and a set for the runs to save when it is given back."""
        conversation, person = scope.conversation or "", scope.principal
        changed: set[StoredRun] = set()
        journal = self.journal
        # Within a loop, messages wait here, in order, and not by polling the database. A lock cannot wake another loop.
        loop = None if isinstance(journal, MemoryJournal) else asyncio.get_running_loop()
        async with self._queues.setdefault((loop, person.tenant, person.id, conversation), asyncio.Lock()):
            held = (
                journal.start(conversation)
                if private
                else await journal.take(conversation, person, must_exist=must_exist)
            )
            try:
                yield held, changed
            finally:
                await held.release(*changed)

    def _has_untrusted_text(self, held: Conversation) -> bool:
        # The calls count too, because a write's result can reach the conversation by mending, outside any loop.
        tools = self.plan.pipeline.tools
        return any(
            run.transcript.untrusted
            or any(call.effect and call.tool in tools and tools[call.tool].untrusted for call in run.record.calls)
            for run in held.runs
        )

    async def _advance(
        self, held: Conversation, changed: set[StoredRun], run: StoredRun, scope: Scope, listener: Listener | None
    ) -> Run:
        record, loop = run.record, Loop(self.plan, self.model, held, run, scope, listener)
        if (record.status == "running" or record.reason in RESUMABLE) and held.ends_with(run):
            changed.add(run)
            started = time.perf_counter()
            attributes = {
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": self.name,
                "gen_ai.request.model": record.model,
                "gen_ai.conversation.id": held.id,
            }
            with span(f"invoke_agent {self.name}", attributes) as current:
                try:
                    await loop.drive()
                finally:
                    record.duration_ms += round((time.perf_counter() - started) * 1000)
                if current is not None:
                    current.set_attribute("gen_ai.usage.input_tokens", record.tokens.prompt)
                    current.set_attribute("gen_ai.usage.output_tokens", record.tokens.completion)
                    if record.reason is not None:
                        current.set_attribute("error.type", record.reason)
        result = await self.report(run, scope.language)
        result.error = loop.error
        if listener and not loop.streamed:
            await listener([TextDelta("\n\n" * loop.mid_text + result.text)])
        return result

    async def report(self, run: StoredRun, language: str) -> Run:
        record, output = run.record, self.plan.output
        batch = await self.toolbox.batch(record.id, record.calls)
        status, reason = record.status, record.reason
        if status == "running" or (status == "needs_confirmation" and not batch.pending):
            status, reason = "stopped", "interrupted"
        text = run.transcript.text
        if status == "needs_confirmation":
            text = "\n".join(
                texts.say(language, "approval" if asked.approver else "confirm", asked.text, role=asked.approver)
                for asked in batch.pending
            )
        elif status == "stopped" and not (text and reason in ("check_failed", "invalid_output")):
            apology = reason if reason in ("model_unavailable", "context_full", "check_failed") else "stopped"
            receipt = [*_lines(language, "done", batch.effects), *_lines(language, "unsettled", batch.unsettled)]
            text = "\n".join([texts.say(language, apology), *receipt])
        return Run(
            id=record.id,
            conversation=record.conversation,
            status=status,
            text=text,
            reason=reason,
            output=output.parse(text)[0] if output and status == "answered" else None,
            pending=batch.pending,
            effects=batch.effects,
            unsettled=batch.unsettled,
            calls=list(record.calls),
            steps=list(record.steps),
            messages=list(run.transcript.messages),
            tokens=record.tokens,
            cost=record.cost,
            duration_ms=record.duration_ms,
        )


def _lines(language: str, key: str, effects: Sequence[Effect]) -> list[str]:
    """A run that could not finish must not read as if nothing had happened."""
    return [texts.say(language, key, texts.describe(language, e.proposal) if e.proposal else e.tool) for e in effects]


def _checked(message: str) -> str:
    if not isinstance(message, str):
        raise TypeError("A message is the user's text. Earlier turns come from `conversation=`, never from the client.")
    if not message.strip() or len(message) > MAX_MESSAGE_CHARACTERS:
        raise InvalidInput(f"A message must have 1 to {MAX_MESSAGE_CHARACTERS:,} characters, not all blank.")
    # Browsers cut emoji in half, and half of one cannot be written as UTF-8.
    return message if message.isascii() else message.encode(errors="replace").decode()
