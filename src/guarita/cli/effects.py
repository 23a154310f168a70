"""`guarita effects`."""

import getpass
import json
from typing import Annotated

import msgspec
from cyclopts import App, Parameter

from guarita.agent import audit
from guarita.cli.databases import runtime_database
from guarita.cli.options import ConfigFile, Json, Limit, Url
from guarita.cli.output import print_table, printable
from guarita.tools.context import Conflict, NotFound
from guarita.tools.records import Effect, EffectState
from guarita.tools.texts import describe
from guarita.wire.errors import SetupError

command = App(name="effects", help="List effects, and settle those whose outcome is unknown. Times are UTC.")


@command.default
@command.command(name="list")
def list_effects(
    *,
    state: EffectState | None = None,
    limit: Limit = 50,
    as_json: Json = False,
    database: Url = None,
    config: ConfigFile = None,
) -> None:
    """List the latest effects. Unknown ones come first, however old.

    Args:
        state: Only those in this state.
    """
    with runtime_database(database, config) as db, db.snapshot() as conn:
        unknown = audit.list_effects(conn, state="unknown", limit=limit) if state is None else []
        found = list({e.id: e for e in unknown + audit.list_effects(conn, state=state, limit=limit)}.values())[:limit]
    if as_json:
        print(json.dumps({"effects": msgspec.to_builtins(found)}, indent=2))
        return
    if not found:
        print(f"No {f'{state} ' if state else ''}effects in {db}.")
        return
    rows = [(e.id, audit.utc(e.created), e.state, _who(e), e.tool, _arguments(e)) for e in found]
    print_table(["EFFECT", "TIME", "STATE", "PRINCIPAL", "TOOL", "ARGUMENTS"], rows)
    if any(effect.state == "unknown" for effect in found):
        print("\nLook each unknown one up in its system of record, then: guarita effects settle EFFECT --help")


@command.command
def show(effect: str, /, *, database: Url = None, config: ConfigFile = None) -> None:
    """Show one effect, with the key under which a downstream service may know it.

    Args:
        effect: Its id.
    """
    with runtime_database(database, config) as db, db.snapshot() as conn:
        found = audit.find_effect(conn, effect)
    if found is None:
        raise SetupError(f"There is no effect {effect} in {db}. `guarita effects` lists them.")
    facts = {
        "state": found.state,
        "tool": found.tool,
        "arguments": _arguments(found),
        "terms": found.proposal and describe("en", found.proposal),
        "principal": _who(found),
        "confirmed by": found.confirmed_by,
        "idempotency key": found.idempotency_key,
        "run": found.flow,
        "started": audit.utc(found.created),
        "may be at work until": found.is_open and audit.utc(found.at_work_until),
        "settled": found.settled and audit.utc(found.settled),
        "settled by": found.settled_by,
        "reason": found.reason,
    }
    print_table(["effect", found.id], [(name, value) for name, value in facts.items() if value])


@command.command
def settle(
    effect: str,
    /,
    *,
    happened: Annotated[bool | None, Parameter(negative="--did-not-happen", show_default=False)] = None,
    reason: str,
    by: str | None = None,
    database: Url = None,
    config: ConfigFile = None,
) -> None:
    """Record what you found out about an unknown effect.

    Args:
        effect: Its id.
        happened: What the system of record shows; one is required. If it did not happen, the action can run again.
        reason: How you know.
        by: Who you are. The default is your login name.
    """
    if happened is None:  # The parser's own message would name only --happened.
        raise SetupError("Say what the system of record shows: --happened or --did-not-happen.")
    try:
        with runtime_database(database, config) as db, db.transaction(durable=True) as conn:
            settled = audit.settle(conn, effect, happened=happened, by=by or getpass.getuser(), reason=reason)
    except (Conflict, NotFound, ValueError) as error:
        raise SetupError(str(error)) from None
    print(printable(f"{settled.id} is now {settled.state}."))


def _who(effect: Effect) -> str:
    if effect.principal is None:
        return "(erased)"
    return f"{effect.tenant}/{effect.principal}" if effect.tenant else effect.principal


def _arguments(effect: Effect) -> str:
    return "" if effect.arguments is None else msgspec.json.encode(effect.arguments).decode()
