"""Whether an authorized write runs, is put to a person, or is answered from its record."""

import asyncio
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec

from guarita.store.database import Database
from guarita.tools import confirmations, effects, results, texts
from guarita.tools.attempts import Attempt, shape
from guarita.tools.calls import AuthorizedCall, Halt, Scope, ValidCall, log_failure, misbehaved
from guarita.tools.context import DidNotHappen, Happened, Proposal
from guarita.tools.definition import Tool
from guarita.tools.digests import digest, exact_digest
from guarita.tools.records import Call, Confirmation, Effect, Timing, Why


@dataclass(frozen=True, slots=True)
class Terms:
    proposal: Proposal | None
    approver: str | None

    @property
    def digest(self) -> str:
        return digest(self.proposal, self.approver)


class Writes:
    def __init__(self, database: Database, timing: Timing) -> None:
        self.database = database
        self.timing = timing
        self.at_work: set[asyncio.Task[Any]] = set()  # Attempts outlive the runs that gave up on them.

    async def perform(self, call: AuthorizedCall, yes: Confirmation | None) -> None:
        """Raises `confirmations.Raced` where `yes` was meanwhile used by someone else."""
        action, arguments_digest = action_of(call), digest(call.arguments)
        awaited = None
        while True:
            history = await self.database.read(partial(effects.history, action=action, flow=call.scope.flow))
            last = history.last
            if last is not None and last.is_open:
                last = await self.resolve(last, call.tool, call.scope, call.record, call.arguments)
                if last.is_open:
                    return report(call.record, last)
                awaited = last.id
                continue

            # Someone who was told that it was already done, and still said yes, wants it again.
            again = yes is not None and last is not None and yes.after == last.id
            shared = [] if again else [*history.in_flow, *([last] if last and last.id == awaited else [])]
            for earlier in shared:
                if earlier.arguments_digest == arguments_digest:
                    return report(call.record, earlier)
            try:
                terms = await self._terms(call)
            except Halt:
                if not shared:
                    raise
                return report(call.record, shared[0])  # "Already cancelled" is this flow's own doing.
            for earlier in shared:
                if earlier.terms_digest == terms.digest:
                    return report(call.record, earlier)

            if history.declined and yes is None:
                call.record.decision = "declined"
                raise Halt("declined")
            done_before = last if last and (history.in_flow or not call.tool.repeatable) else None
            if why := _why_ask(call, action, terms, yes, None if again else done_before):
                return await self._ask(call, action, terms, why, done_before, yes)
            effect = self._new_effect(call, action, terms, yes, len(history.in_flow))
            if ended := await Attempt(call, effect, self.database, self.timing, self.at_work).run(history, yes):
                return report(call.record, ended, own=True)

    async def resolve(
        self, effect: Effect, tool: Tool | None, scope: Scope, record: Call, fallback: dict[str, Any] | None = None
    ) -> Effect:
        """Tries to learn how an open effect ended: by waiting where it runs, and by asking where it is unknown."""
        deadline, pause = time.monotonic() + self.timing.wait, 0.005
        while effect.state == "running" and time.monotonic() < deadline:
            await asyncio.sleep(pause)
            pause = min(pause * 2, 0.25)
            now = await self.database.read(partial(effects.get_effect, effect_id=effect.id))
            effect = now or effect
        if effect.state != "unknown":
            return effect
        if effect.transactional:
            return await self.database.run(partial(effects.fence, effect=effect))
        if tool is None or tool.reconcile is None:
            return effect
        try:
            arguments = tool.parameters.validate(tool.parameters.parse(effect.given or ""))
        except Exception as error:  # The tool has changed since.
            if fallback is None:
                log_failure(record, error)
                return effect
            arguments = fallback
        ctx = replace(scope.context(), flow=effect.flow, idempotency_key=effect.idempotency_key)
        ctx.terms, ctx.confirmed_by = effect.proposal, effect.confirmed_by
        asked_at, finding = time.time(), None
        with suppress(Halt):  # Even `NotFound` says only that the callback failed.
            finding = await ValidCall(record, "", tool, arguments, scope).ask(tool.reconcile, ctx)
        if isinstance(finding, Happened):
            content = shape(tool, record, finding.result)
            return await self.database.run(partial(effects.found, effect=effect, content=content, by="reconcile"))
        if isinstance(finding, DidNotHappen) or finding is DidNotHappen:
            return await self.database.run(partial(effects.not_found, effect=effect, looked=asked_at, by="reconcile"))
        if finding is not None:
            misbehaved(record, "`reconcile` must return Happened(result), DidNotHappen() or None")
        return effect

    async def _terms(self, call: AuthorizedCall) -> Terms:
        tool, proposal = call.tool, None
        if tool.propose is not None:
            proposal = await call.ask(tool.propose)
            if not isinstance(proposal, Proposal):
                raise misbehaved(call.record, "`propose` must return a Proposal")
        approver = await call.ask(tool.approver) if callable(tool.approver) else tool.approver
        if approver is not None and not (isinstance(approver, str) and approver):
            raise misbehaved(call.record, "`approver` must return the name of a role, or None")
        return Terms(proposal, approver)

    async def _ask(
        self, call: AuthorizedCall, action: str, terms: Terms, why: Why, done: Effect | None, yes: Confirmation | None
    ) -> None:
        scope, record, now = call.scope, call.record, time.time()
        if yes is None and action + terms.digest in scope.asked:
            raise Halt("duplicate")
        arguments = record.arguments or {}
        proposal = terms.proposal or Proposal(
            texts.say(
                scope.language, "run_tool", tool=call.tool.name, arguments=msgspec.json.encode(arguments).decode()
            )
        )
        done_at = done and (done.settled if done.settled_by is None else done.created)
        sentences = [
            texts.say(scope.language, "terms_changed") if why == "terms_changed" else "",
            texts.describe(scope.language, proposal),
            texts.already_done(scope.language, done_at) if done_at else "",
        ]
        expires = now + (call.tool.confirm_within or self.timing.confirm_within)
        asked = Confirmation(
            id=f"cnf_{secrets.token_hex(16)}",
            tool=call.tool.name,
            arguments=arguments,
            proposal=proposal,
            text=" ".join(filter(None, sentences)),
            why=why,
            already_done=done_at or None,
            approver=terms.approver,
            tenant=scope.principal.tenant,
            principal=scope.principal.id,
            flow=scope.flow,
            conversation=scope.conversation,
            call_id=record.id,
            created=now,
            expires=expires,
            roles=sorted(scope.principal.roles),
            language=scope.language,
            action=action,
            arguments_digest=digest(call.arguments),
            terms_digest=terms.digest,
            after=done.id if done else None,
            given=call.given,
            keep_until=expires + self.timing.keep_runs,
        )
        asked = await self.database.run(partial(confirmations.ask, asked=asked, instead_of=yes))
        scope.asked[action + terms.digest] = asked
        report_waiting(record, asked)

    def _new_effect(
        self, call: AuthorizedCall, action: str, terms: Terms, yes: Confirmation | None, done_in_flow: int
    ) -> Effect:
        scope, now = call.scope, time.time()
        return Effect(
            id=f"eff_{secrets.token_hex(12)}",
            tool=call.tool.name,
            state="running",
            tenant=scope.principal.tenant,
            principal=scope.principal.id,
            arguments=call.record.arguments,
            proposal=terms.proposal,
            flow=scope.flow,
            # A second effect that was confirmed as such needs a new key, or the downstream service would drop it.
            idempotency_key=exact_digest(action, scope.flow, done_in_flow),
            created=now,  # The claim sets these three.
            lease_until=now,
            at_work_until=now,
            confirmation=yes.id if yes else None,
            confirmed_by=yes.decided_by if yes else None,
            action=action,
            arguments_digest=digest(call.arguments),
            terms_digest=terms.digest,
            given=call.given,
            transactional=call.tool.transactional,
            keep_for=self.timing.keep_effects,
        )


def action_of(call: ValidCall) -> str:
    principal, values = call.scope.principal, {name: call.arguments.get(name) for name in call.tool.same_action}
    return exact_digest(principal.tenant, principal.id, call.tool.name, digest(values))


def _why_ask(
    call: AuthorizedCall, action: str, terms: Terms, yes: Confirmation | None, done: Effect | None
) -> Why | None:
    if done is not None:
        return "already_done"
    if yes is not None:
        # With no proposal, the arguments are what was shown. Only once, or a random default would ask for ever.
        if terms.proposal is None and yes.why != "terms_changed" and yes.arguments_digest != digest(call.arguments):
            return "terms_changed"
        return None if (yes.action, yes.terms_digest) == (action, terms.digest) else "terms_changed"
    tool, amount = call.tool, terms.proposal.amount if terms.proposal else None
    if tool.confirm and (tool.confirm_above is None or amount is None or abs(amount) > tool.confirm_above):
        return "policy"
    return "untrusted_text" if call.scope.untrusted else None


def report(record: Call, effect: Effect, *, own: bool = False) -> None:
    """Closes a call with an effect's outcome. Unless the effect is the call's `own`, that is marked as a repeat."""
    record.effect, record.repeat = effect.id, not own
    if effect.state == "running":
        record.close("in_progress", results.failure("in_progress"))
    elif effect.state == "unknown":
        record.close("unknown", results.failure("unknown", reference=effect.id))
    elif effect.state == "failed":
        content = effect.content or results.failure("error", "It was checked: it did not happen.")
        record.close(results.outcome_of(content), content)
    else:
        content = effect.content or results.success_without_data("It was done. Its result is not on record.")
        record.close("ok", content if own else results.repeat(content, effect.arguments))


def report_waiting(record: Call, asked: Confirmation) -> None:
    record.decision, record.confirmation = "asked", asked.id
    record.close("needs_confirmation", results.failure("needs_confirmation"))
