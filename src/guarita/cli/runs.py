"""`guarita runs`."""

import json
from typing import Any, Literal

import msgspec
from cyclopts import App
from msgspec.structs import asdict

from guarita.agent import audit
from guarita.agent.runs import Record
from guarita.cli.databases import runtime_database
from guarita.cli.options import ConfigFile, Json, Limit, Url
from guarita.cli.output import print_table, printable
from guarita.wire.errors import SetupError

command = App(name="runs", help="List and show an agent's runs. Times are UTC.")


@command.default
@command.command(name="list")
def list_runs(
    *,
    principal: str | None = None,
    tenant: str | None = None,
    conversation: str | None = None,
    status: Literal["answered", "needs_confirmation", "stopped", "running"] | None = None,
    limit: Limit = 50,
    as_json: Json = False,
    database: Url = None,
    config: ConfigFile = None,
) -> None:
    """List the latest runs.

    Args:
        principal: Only this person's.
        tenant: Only this tenant's.
        conversation: Only this conversation's.
        status: Only those that stand so.
    """
    with runtime_database(database, config) as db, db.snapshot() as conn:
        found = audit.list_runs(
            conn, principal=principal, tenant=tenant, conversation=conversation, status=status, limit=limit
        )
    if as_json:
        print(json.dumps({"runs": list(map(_plain, found))}, indent=2))
    elif not found:
        print(f"No such runs in {db}. An Agent records them when it is given `database=`.")
    else:
        rows = [
            (run.id, audit.utc(run.created), _who(run), _status(run), len(run.calls), _tokens(run), _cost(run))
            for run in found
        ]
        print_table(
            ["RUN", "TIME", "PRINCIPAL", "STATUS", "CALLS", "TOKENS", "COST"], rows, right=["CALLS", "TOKENS", "COST"]
        )


@command.command
def show(run: str, /, *, as_json: Json = False, database: Url = None, config: ConfigFile = None) -> None:
    """Show one run, from proposal to effect.

    Args:
        run: Its id.
    """
    with runtime_database(database, config) as db, db.snapshot() as conn:
        found = audit.timeline(conn, run)
    if found is None:
        raise SetupError(f"There is no run {run} in {db}. `guarita runs` lists them.")
    record = found.run
    if as_json:
        moments = [msgspec.to_builtins(moment._asdict()) for moment in found.moments]
        print(json.dumps({"run": record and _plain(record), "timeline": moments}, indent=2))
        return
    if record is not None:
        print(printable(f"{record.id}, for {_who(record)}, in {record.conversation}"))
        print(f"{_status(record)}, {_tokens(record)} tokens, cost {_cost(record)}, {record.duration_ms} ms\n")
    print_table(["TIME", "WHAT", "DETAIL"], [(audit.utc(m.at), m.kind, m.summary) for m in found.moments])


def _plain(run: Record) -> dict[str, Any]:
    """Every field, though a stored record leaves out those at their defaults."""
    fields = {**asdict(run), "steps": list(map(asdict, run.steps)), "calls": list(map(asdict, run.calls))}
    plain: dict[str, Any] = msgspec.to_builtins({**fields, "tokens": asdict(run.tokens), "cost": run.cost})
    return plain


def _who(run: Record) -> str:
    return f"{run.tenant}/{run.principal}" if run.tenant else run.principal


def _status(run: Record) -> str:
    return f"{run.status}: {run.reason}" if run.reason else run.status


def _tokens(run: Record) -> int:
    return run.tokens.prompt + run.tokens.completion


def _cost(run: Record) -> str:
    return "unknown" if run.cost is None else f"${run.cost:f}"
