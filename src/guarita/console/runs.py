"""The Runs pages."""

import time

from starlette.responses import Response

from guarita.accounts.reports import find_entry
from guarita.agent import audit
from guarita.console import formats
from guarita.console.visit import PAGE, Visit, not_found, redirect
from guarita.tools.context import Conflict, NotFound

STATUSES = ("answered", "needs_confirmation", "stopped", "running")
_PREVIEW = 5  # Of each list that needs attention, until the operator asks for all of it.
_MOST_WAITING = 500


def listing(visit: Visit) -> Response:
    if wanted := visit.query("id"):
        return redirect(f"/console/runs/{'effects/' if wanted.startswith('eff_') else ''}{formats.segment(wanted)}")
    only, before = visit.query("only"), visit.position("before")
    principal, conversation, status = (visit.query(name) or None for name in ("principal", "conversation", "status"))
    sizes = {
        "unknown": {"unknown": PAGE},
        "waiting": {"waiting": _MOST_WAITING},
    }.get(only, {"unknown": _PREVIEW, "waiting": _PREVIEW, "runs": PAGE})
    # One more than is shown says whether there are more.
    limits = {name: size + 1 for name, size in sizes.items()}
    with visit.snapshot() as conn:
        since = before if only == "unknown" else None
        unknown = audit.list_effects(conn, state="unknown", before=since, limit=limits.get("unknown", 0))
        waiting = audit.list_waiting(conn, limit=limits.get("waiting", 0))
        runs = audit.list_runs(
            conn,
            principal=principal,
            conversation=conversation,
            status=status,
            before=before,
            limit=limits.get("runs", 0),
        )
    paged = unknown if only == "unknown" else runs
    return visit.page(
        "runs",
        sizes=sizes,
        unknown=unknown,
        waiting=waiting,
        runs=runs,
        statuses=STATUSES,
        filtered=bool(principal or conversation or status or before),
        older=visit.link(before=paged[PAGE - 1].created) if len(paged) > PAGE else None,
    )


def one(visit: Visit) -> Response:
    with visit.snapshot() as conn:
        found = audit.timeline(conn, visit.subject)
        if found is None:
            raise not_found("There is no run with that id. It may have expired, or been erased.")
        # An agent that calls providers itself leaves nothing in the ledger to link to.
        ids = [step.generation for step in found.run.steps] if found.run else []
        in_ledger = {id for id in ids if id and find_entry(conn, id)}
    return visit.page("run", id=visit.subject, run=found.run, moments=found.moments, in_ledger=in_ledger)


def effect(visit: Visit, status: int = 200, error: str = "") -> Response:
    with visit.snapshot() as conn:
        found = audit.find_effect(conn, visit.subject)
    if found is None:
        raise not_found("There is no effect with that id. A settled one may have expired.")
    return visit.page("effect", status, effect=found, now=time.time(), error=error)


def settle(visit: Visit) -> Response:
    if (happened := visit.field("happened")) not in ("yes", "no"):
        return effect(visit, 400, "Say whether it happened.")
    try:
        with visit.accounts.db.transaction(durable=True) as conn:
            settled = audit.settle(
                conn, visit.subject, happened=happened == "yes", by=visit.field("by"), reason=visit.field("reason")
            )
    except (Conflict, NotFound, ValueError) as error:
        return effect(visit, 409 if isinstance(error, Conflict) else 400, str(error))
    return redirect(f"/console/runs/effects/{settled.id}?done=settled")
