"""Bringing a conversation up to date with its confirmations and effects, which are the truth."""

import dataclasses
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from guarita.agent.conversations import Conversation
from guarita.agent.loop import open_calls
from guarita.agent.runs import StoredRun
from guarita.tools.calls import Scope
from guarita.tools.context import Principal
from guarita.tools.pipeline import close_interrupted
from guarita.tools.records import Call, Confirmation
from guarita.wire.messages import FunctionCall

if TYPE_CHECKING:
    from guarita.tools.decisions import Decisions


async def mend(conversation: Conversation, decisions: "Decisions", scope: Scope) -> list[StoredRun]:
    """Closes what a dead process left open, and learns of confirmations that expired or were decided meanwhile.

    Returns the runs that changed.
    """
    changed = []
    for run in conversation.runs:
        record = run.record
        if record.status == "running":
            for proposed in open_calls(run):
                if proposed.record.writes and not proposed.cut:
                    await decisions.recover(proposed, dataclasses.replace(scope, flow=record.id))
                if not proposed.record.content:
                    close_interrupted(proposed.record)
            run.sync_results()
        latest = {call.confirmation: call for call in record.calls}
        for index, call in enumerate(record.calls):
            if call.outcome in ("unavailable", "error") and latest[call.confirmation] is not call:
                call.confirmation = None  # The model asked again, so the later call is the one that waits.
            if call.decision == "asked" and call.confirmation is not None:
                await decisions.recall(call.confirmation, now := replace(call))
                if _is_news(call, now):
                    conversation.revise(run, index, now)
        if record.status == "running":
            if any(call.outcome == "needs_confirmation" for call in record.calls):
                record.status = "needs_confirmation"
            else:
                record.status, record.reason = "stopped", "interrupted"
            changed.append(run)
    return changed


def _is_news(told: Call, now: Call) -> bool:
    if told.outcome == "needs_confirmation":
        return (now.content, now.confirmation) != (told.content, told.confirmation)
    # A check broke down on a yes. The model knows that nothing was done, which holds until another yes gets through.
    return now.effect is not None or now.confirmation != told.confirmation


async def decide(
    conversation: Conversation,
    run: StoredRun,
    decisions: "Decisions",
    asked: Confirmation,
    by: Principal,
    scope: Scope,
    *,
    approve: bool,
) -> Call:
    """Puts a decision's outcome in the run. A repeated decision with the same outcome changes nothing."""
    calls = run.record.calls
    index = next((index for index, call in enumerate(calls) if call.confirmation == asked.id), None)
    # A copy, so that a cancellation leaves the call waiting, and `mend` later finds out what became of it.
    call = Call(asked.call_id, asked.tool, asked.arguments, writes=True) if index is None else replace(calls[index])
    await decisions.decide(asked, by, scope, call, approve=approve)
    if index is None:  # It was superseded, or a crash came between the question and the saving of its run.
        index = next((index for index, other in enumerate(calls) if other.confirmation == call.confirmation), None)
        if index is not None:
            return calls[index]
        function = FunctionCall(asked.tool, msgspec.json.encode(asked.arguments).decode())
        run.transcript.slots.append(conversation.restate(run, function))
        calls.append(Call(asked.call_id, asked.tool))
        index = len(calls) - 1
    if (call.content, call.confirmation) != (calls[index].content, calls[index].confirmation):
        conversation.revise(run, index, call)
    return calls[index]
