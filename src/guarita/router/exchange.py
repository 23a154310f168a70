"""One request, from its first attempt to its record."""

import asyncio
import time
from typing import TYPE_CHECKING

from guarita.catalog.models import Endpoint
from guarita.dialects.base import Failure
from guarita.dialects.failures import STALE_REASONING
from guarita.router import billing
from guarita.router.eligibility import lacks, nothing_left
from guarita.router.failures import blames_request, explain, kind_of
from guarita.router.fit import fit
from guarita.router.gate import Breach, Draft
from guarita.router.generation import Generation
from guarita.router.history import tidy
from guarita.router.ids import generation_id, saved_turn
from guarita.router.itinerary import Itinerary
from guarita.router.job import Job, accept
from guarita.router.leg import Leg
from guarita.router.reply import Emit, Reply
from guarita.router.state import TurnState, forget, latest_state, recall, saved_turns
from guarita.router.tab import Tab
from guarita.router.tracing import describe_attempt, span
from guarita.wire.changes import Change
from guarita.wire.errors import GatewayError
from guarita.wire.events import Event
from guarita.wire.messages import Message
from guarita.wire.request import ChatRequest

if TYPE_CHECKING:
    from guarita.router.router import Router

MAX_CHANGES = 200  # They go into every reply and ledger row. `guarita check` lists all of a schema's.


class Exchange:
    """`generation` is filled in as the request goes, so a stream can name its model before it ends."""

    def __init__(self, router: "Router", request: ChatRequest, tab: Tab) -> None:
        self._router, self._tab = router, tab
        self._job: Job = accept(request)
        self._endpoints = router.selector.select(self._job, tab)
        self._states: dict[str, TurnState] = {}
        self._draft = Draft()
        self._asides: list[Message] = []  # What this endpoint was told besides the caller's messages.
        self._fresh = False  # This endpoint refused the history's reasoning state.
        self._corrections = 0
        self._emitted = False
        self.generation = Generation(generation_id(), time.time(), self._endpoints[0].model_id, bool(request.stream))

    async def run(self, emit: Emit | None) -> Reply:
        generation, began = self.generation, time.monotonic()
        try:
            return await self._find_answer(emit)
        except GatewayError as error:
            generation.status, generation.error, generation.finish_reason = error.status, error.kind, "error"
            if generation.attempts:
                error.metadata["generation_id"] = generation.id
            raise
        except asyncio.CancelledError:
            generation.status = 499
            raise
        except Exception:
            generation.status, generation.error, generation.finish_reason = 500, "server", "error"
            raise
        finally:
            generation.duration_ms = int((time.monotonic() - began) * 1000)
            if generation.attempts or generation.status in (499, 500):  # A mere refusal is no generation.
                await self._tab.close(generation)

    async def _find_answer(self, emit: Emit | None) -> Reply:
        router, secret = self._router, self._tab.secret
        if router.vault and secret and (turns := saved_turns(self._job.messages)):
            self._states = await router.vault.load(secret, turns)
        several = len(self._endpoints) > 1
        itinerary = Itinerary(self._endpoints, router.config.routing)
        error = None
        while not self._emitted and (endpoint := await itinerary.next()):
            try:
                outcome = await self._ask(endpoint, emit)
            except GatewayError as refusal:  # It does not fit this endpoint, or the budget does not cover it.
                error = refusal if self._emitted else error or refusal
                continue
            if isinstance(outcome, Reply):
                if several:
                    router.selector.remember(self._job, self._tab, endpoint)
                return outcome
            error = explain(outcome, endpoint, router.config.catalog.providers.values())
            itinerary.failed(endpoint, outcome)
        assert error
        raise error

    async def _ask(self, endpoint: Endpoint, emit: Emit | None) -> Reply | Failure:
        """Asks one endpoint, again where a changed request may succeed."""
        self._draft, self._asides, self._fresh = Draft(), [], False
        while True:
            leg = await self._prepare(endpoint, emit)
            outcome = await self._send(leg)
            if isinstance(outcome, list):
                return await self._deliver(leg, outcome, emit)
            if isinstance(outcome, Breach):
                if self._corrections >= self._router.config.routing.corrections:
                    problem = f"after {len(self.generation.attempts)} tries, {outcome.problem}"
                    return Failure(502, problem, kind="invalid_tool_call", retry=False)
                self._corrections += 1
                self._asides = _told(self._asides, leg) + tidy(outcome.feedback, [])
            elif outcome.code == STALE_REASONING and not self._fresh and not leg.emitted and _has_state(leg):
                self._fresh = True
            else:
                return outcome

    async def _prepare(self, endpoint: Endpoint, emit: Emit | None) -> Leg:
        job, correcting = self._job, bool(self._asides)
        messages = recall(job.messages, self._states, endpoint) + self._asides
        signed = None
        if self._fresh:
            messages = forget(messages)
        elif self._states and endpoint.rules.binds_thinking:
            signed = latest_state(saved_turns(job.messages), self._states, endpoint)
        fitted = fit(job, messages, endpoint, None, signed)
        wishes = job.request.provider
        if wishes and wishes.require_parameters:
            dropped = [change.where for change in fitted.changes if change.kind == "dropped_parameter"]
            if lacking := lacks(dropped):
                raise nothing_left([(endpoint, lacking)])
        leg = Leg(job, endpoint, fitted, self._draft, emit, correcting=correcting)
        cap = await self._tab.reserve(self.generation, leg.quote())
        if cap and cap != fitted.max_tokens and cap < (fitted.prompt.max_tokens or cap + 1):
            fitted = fit(job, messages, endpoint, cap, signed)
            fitted.changes.append(Change("capped_output", "max_tokens", f"set to {cap}, which the budget can afford"))
            leg = Leg(job, endpoint, fitted, self._draft, emit, correcting=correcting)
        return leg

    async def _send(self, leg: Leg) -> list[Event] | Breach | Failure:
        router, generation, endpoint, attempt = self._router, self.generation, leg.endpoint, leg.attempt
        generation.model, generation.provider = attempt.model, attempt.provider
        health = router.selector.health[endpoint.tag]
        health.began()
        offset = int((time.time() - generation.created) * 1000)
        with span("chat", {}, "CLIENT") as current:
            try:
                outcome = await leg.travel(router.transport, router.config.routing)
            except asyncio.CancelledError:
                health.abandoned(attempt, router.config.routing.connect_timeout)
                raise
            finally:
                self._emitted |= leg.emitted
                billing.add(generation, attempt)
                self._tab.settle(attempt)
                if generation.latency_ms is None and attempt.latency_ms is not None:
                    generation.latency_ms = offset + attempt.latency_ms
                generation.changes = _at_most(leg.gate.changes + self._job.changes + leg.fitted.changes)
                if current:
                    describe_attempt(current, endpoint, attempt)
        if not isinstance(outcome, Failure):
            health.answered(attempt)
        elif kind_of(outcome) == "invalid_tool_call":
            health.called(valid=False)
        elif not blames_request(kind_of(outcome)):
            health.failed(attempt, outcome.retry_after)
        return outcome

    async def _deliver(self, leg: Leg, held: list[Event], emit: Emit | None) -> Reply:
        generation, draft, details = self.generation, self._draft, leg.gate.details
        vault, secret = self._router.vault, self._tab.secret
        asides = _told(self._asides, leg)
        # A turn without calls is not saved, so thinking that is bound to its asides would be refused if sent back.
        useless = asides and not draft.calls and leg.endpoint.rules.binds_thinking
        message = draft.message([] if useless or (self._job.hides_reasoning and vault) else details)
        if self._fresh:
            generation.changes.append(Change("lost_reasoning", "messages", "the endpoint refused its earlier state"))
        if draft.calls and vault and secret and (turn := saved_turn(draft.calls[0].id)):
            origin, text, instruction = leg.endpoint.tag, message.text or None, leg.fitted.instruction
            if details or self._fresh:
                state = TurnState(origin, details, text, asides, self._fresh, instruction)
                if not await vault.save(secret, turn, state):
                    generation.changes.append(Change("lost_reasoning", "reply", "its state could not be saved"))
            elif leg.fitted.thinking or leg.endpoint.rules.thinking != "optional":
                await vault.save(secret, turn, TurnState(origin, []))  # Another worker would take no row for a loss.
            else:
                vault.note_none(secret, turn, origin)
        if emit and (last := [*held, *(message.reasoning_details or ())]):
            await emit(last)

        finish = leg.reader.finish or "stop"
        if finish in ("stop", "tool_calls"):
            finish = "tool_calls" if draft.calls else "stop"
        generation.finish_reason, generation.native_finish_reason = finish, leg.reader.native_finish
        return Reply(message, finish, generation, draft.checks)


def _at_most(changes: list[Change]) -> list[Change]:
    if len(changes) > MAX_CHANGES:
        changes[MAX_CHANGES:] = [Change("omitted", "changes", f"{len(changes) - MAX_CHANGES} more are not listed")]
    return changes


def _told(asides: list[Message], leg: Leg) -> list[Message]:
    return [*asides, leg.fitted.nudge] if leg.fitted.nudge else asides


def _has_state(leg: Leg) -> bool:
    return any(message.reasoning_details for message in leg.fitted.prompt.messages)
