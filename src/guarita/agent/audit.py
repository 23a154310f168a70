"""What an operator may see of runs, and the one thing that they may change.

Each function takes a connection, as in `await database.read(list_runs)`. None returns a message, a read's result or a
sensitive argument.
"""

from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec
from sqlalchemy import Connection, select

from guarita.agent.runs import Record, Step
from guarita.store.runtime_tables import HAS_TENANT, UNANSWERED, runs
from guarita.tools import confirmations, effects
from guarita.tools.confirmations import list_waiting
from guarita.tools.effects import list_effects, settle
from guarita.tools.records import Call, Confirmation, Effect, check_version, redacted

__all__ = [
    "Moment",
    "Timeline",
    "find_effect",
    "list_effects",
    "list_runs",
    "list_waiting",
    "settle",
    "timeline",
    "utc",
]

_decode = msgspec.json.Decoder(Record).decode


class Moment(NamedTuple):
    at: float
    kind: Literal["model", "call", "asked", "decided", "claimed", "settled"]
    summary: str
    subject: Step | Call | Confirmation | Effect


class Timeline(NamedTuple):
    run: Record | None  # None for a Toolbox's flow, and once the run has expired or been erased.
    moments: list[Moment]


def list_runs(
    conn: Connection,
    *,
    principal: str | None = None,
    tenant: str | None = None,
    conversation: str | None = None,
    status: str | None = None,
    before: float | None = None,
    limit: int = 50,
) -> list[Record]:
    """Newest first. For the next page, pass the last one's `created` as `before`."""
    filters = {"principal": principal, "tenant": tenant, "conversation": conversation, "status": status}
    given = {name: value for name, value in filters.items() if value is not None}
    if not all(value.isprintable() for value in given.values()):
        return []
    query = select(runs.c.record).filter_by(**given).order_by(runs.c.created.desc()).limit(limit)
    if principal is None and conversation is None:  # Their indexes are better.
        if status not in (None, "answered"):
            query = query.where(UNANSWERED)
        elif tenant:
            query = query.where(HAS_TENANT)
    if before is not None:
        query = query.where(runs.c.created < before)
    return [_decode(record) for record in conn.scalars(query)]


def find_effect(conn: Connection, effect_id: str) -> Effect | None:
    effect = effects.get_effect(conn, effect_id) if effect_id.isprintable() else None
    return effect and redacted(effect)


def timeline(conn: Connection, run_id: str) -> Timeline | None:
    """A run from proposal to effect, in order of time. It also takes an effect's or a confirmation's `flow`."""
    if not run_id.isprintable():
        return None
    stored = conn.scalar(select(runs.c.record).where(runs.c.id == run_id))
    run = None if stored is None else _decode(stored)
    moments = []
    if run is not None:
        check_version(run.version)
        moments += [Moment(step.at, "model", _step(step), step) for step in run.steps]
        for call in run.calls:
            step = run.steps[call.step - 1]
            at = call.at or step.at + step.duration_ms / 1000  # One that never started has no time of its own.
            arguments = "" if call.arguments is None else msgspec.json.encode(call.arguments).decode()
            ended = f"{call.decision}, {call.outcome}" + ", a repeat" * call.repeat
            note = f" ({call.reference})" if call.reference else ""
            moments.append(Moment(at, "call", f"{call.tool}({arguments}): {ended}{note}", call))
    for asked in map(redacted, confirmations.of_flow(conn, run_id)):
        moments.append(Moment(asked.created, "asked", asked.text, asked))
        if asked.state != "waiting":
            who = f" ({asked.decided_by})" if asked.decided_by else ""
            moments.append(
                Moment(asked.decided or asked.expires, "decided", f"{asked.tool}: {asked.state}{who}", asked)
            )
    for effect in map(redacted, effects.of_flow(conn, run_id)):
        state = f", still {effect.state}" if effect.is_open else ""
        moments.append(Moment(effect.created, "claimed", f"{effect.tool}: {effect.id}{state}", effect))
        if effect.settled is not None:
            how = "".join(f", {part}" for part in (effect.settled_by, effect.reason) if part)
            moments.append(Moment(effect.settled, "settled", f"{effect.tool}: {effect.state}{how}", effect))
    return Timeline(run, sorted(moments, key=lambda moment: moment.at)) if run or moments else None


def utc(when: float) -> str:
    return f"{datetime.fromtimestamp(when, UTC):%Y-%m-%d %H:%M:%S}"


def _step(step: Step) -> str:
    if step.error is not None:
        return f"{step.model}: failed, {step.error}"
    did = f"{step.calls} call(s)" if step.calls else "an answer that a check refused" if step.objected else "an answer"
    return f"{step.model}: {did}, {step.tokens.prompt} + {step.tokens.completion} tokens, {step.duration_ms} ms"
