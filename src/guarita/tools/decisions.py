"""A person's answer to a confirmation, and what is already known of one."""

import time
from functools import partial

from msgspec.structs import replace

from guarita.tools import confirmations, effects, results
from guarita.tools.calls import ProposedCall, Scope, ValidCall
from guarita.tools.context import Conflict, Forbidden, NotFound, Principal
from guarita.tools.pipeline import Pipeline
from guarita.tools.records import Call, Confirmation
from guarita.tools.writes import action_of, report, report_waiting


class Decisions:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._database = pipeline.writes.database

    async def find(self, confirmation_id: str, by: Principal, *, approve: bool) -> Confirmation:
        """Raises unless this person may give this answer. Another person's confirmation looks like none at all."""
        plausible = isinstance(confirmation_id, str) and confirmation_id.isprintable()
        asked = await self._get(confirmation_id) if plausible else None
        if asked is None or asked.tool not in self._pipeline.tools or not _concerns(asked, by):
            raise NotFound("There is no such confirmation for this principal.")
        if approve and asked.approver is not None and asked.principal == by.id:
            raise Forbidden(f"This must be confirmed by another person, with the role `{asked.approver}`.")
        if asked.state not in ("waiting", "expired") and approve == (asked.state == "declined"):
            raise Conflict(f"This was already {'declined' if approve else 'confirmed'}. A decision is final.")
        return asked

    async def decide(self, asked: Confirmation, by: Principal, scope: Scope, record: Call, *, approve: bool) -> None:
        """Closes `record` with the outcome. Whoever loses a race reads what the winner stored."""
        while True:
            record.content, record.effect, record.confirmation = "", None, asked.id
            try:
                if asked.is_waiting and not approve:
                    decline = partial(confirmations.close, seen=_by(asked, by), state="declined")
                    await self._database.run(decline, durable=True)
                elif asked.is_waiting or await self._is_unspent(asked, scope, record):
                    return await self._run(_by(asked, by), scope, record)
                return await self.recall(asked.id, record)
            except confirmations.Raced:
                asked = await self.find(asked.id, by, approve=approve)

    async def recall(self, confirmation_id: str, record: Call) -> None:
        """Closes `record` with what is stored. It decides nothing and runs nothing."""
        asked = await self._get(confirmation_id)
        while asked is not None and asked.successor is not None:
            asked = await self._get(asked.successor)
        if asked is not None and asked.is_waiting:
            return report_waiting(record, asked)
        if asked is None or asked.state in ("waiting", "expired"):
            record.decision = "expired"
            return record.close("expired", results.failure("expired"))
        if asked.state == "declined":
            record.decision = "declined"
            return record.close("declined", results.failure("declined"))
        if asked.content is not None:
            record.decision = "denied"
            return record.close(results.outcome_of(asked.content), asked.content)
        record.decision, record.confirmation = "confirmed", asked.id
        effect = await self._database.read(partial(effects.get_effect, effect_id=asked.effect or ""))
        if effect is None:
            return record.close("unknown", results.failure("unknown", "Its record is no longer kept."))
        record.executed |= effect.confirmation == asked.id
        return report(record, effect, own=effect.confirmation == asked.id)

    async def recover(self, proposed: ProposedCall, scope: Scope) -> None:
        """Closes a write that a dead process left open, if it had got as far as a question or a claim."""
        record, tool = proposed.record, self._pipeline.tools.get(proposed.record.tool)
        if tool is None:
            return record.close("unknown", results.failure("unknown"))
        try:
            arguments = tool.parameters.validate(tool.parameters.parse(proposed.given))
        except Exception:
            return None  # Nor did it pass then.
        action = action_of(ValidCall(record, proposed.given, tool, arguments, scope))
        last, _, asked = await self._database.read(partial(effects.history, action=action, flow=scope.flow))
        if asked and asked[-1].call_id == record.id:
            record.arguments = asked[-1].arguments
            await self.recall(asked[-1].id, record)
        elif last is not None and last.flow == scope.flow:
            record.arguments = last.arguments
            report(record, last)
        return None

    async def _is_unspent(self, asked: Confirmation, scope: Scope, record: Call) -> bool:
        """A yes still holds, until it expires, where its attempt was cut short and is found not to have happened."""
        if asked.state != "confirmed":
            return False
        record.effect = asked.effect
        effect = await self._database.read(partial(effects.get_effect, effect_id=asked.effect or ""))
        if effect is not None and effect.is_open:
            effect = await self._pipeline.writes.resolve(effect, self._pipeline.tools.get(asked.tool), scope, record)
        if effect is None or effect.state != "failed":
            return False
        record.effect = None
        answered = effect.confirmation == asked.id and effect.content is not None
        return not answered and asked.given is not None and time.time() < asked.expires

    async def _run(self, yes: Confirmation, scope: Scope, record: Call) -> None:
        record.executed = False
        await self._pipeline.process(ProposedCall(record, yes.given or ""), scope, yes)
        # A claim and a new question each use up the yes in their own transaction. Any other end does it here.
        if not record.executed and record.outcome != "needs_confirmation":
            if record.effect is None and record.outcome in ("unavailable", "error"):
                record.decision = "asked"  # A check broke down, which is not a no: it can be confirmed again.
                return
            if record.effect is None:
                await self._database.run(
                    partial(confirmations.close, seen=yes, state="refused", content=record.content)
                )
                record.decision = "denied"
                return
            await self._database.run(partial(confirmations.close, seen=yes, state="confirmed", effect=record.effect))
        if record.outcome != "needs_confirmation":
            record.decision = "confirmed"

    async def _get(self, confirmation_id: str) -> Confirmation | None:
        return await self._database.read(partial(confirmations.get_confirmation, confirmation_id=confirmation_id))


def _concerns(asked: Confirmation, person: Principal) -> bool:
    approves = asked.approver is not None and asked.approver in person.roles
    return asked.tenant == person.tenant and (asked.principal == person.id or approves)


def _by(asked: Confirmation, person: Principal) -> Confirmation:
    return replace(asked, decided_by=person.id)
