"""The Playground: its page, and the two calls that its script makes. The conversation lives in the browser."""

import json
from collections import Counter
from functools import partial

from msgspec import Struct
from sqlalchemy import Connection, select, update
from starlette.responses import Response
from starlette.types import ASGIApp

from guarita.accounts.keys import Key, hash_token, insert_key, next_version, select_key, to_key
from guarita.accounts.reports import newest_entries
from guarita.api.completions import Completions
from guarita.api.http import json_response, read_json
from guarita.catalog import Model
from guarita.console.snippets import EXAMPLE_QUESTION, EXAMPLE_TOOL, write
from guarita.console.visit import Visit, redirect
from guarita.router.review import review_tools, tools_in
from guarita.store.tables import keys
from guarita.wire.errors import GatewayError

KEY_NAME = "Console playground"
# The id marks the key, because a name can be changed or taken.
_ID_PREFIX = "key-playground-"
_NEWEST = select(keys).where(keys.c.id.startswith(_ID_PREFIX)).order_by(keys.c.created.desc()).limit(1)


class Draft(Struct):
    tools: str
    models: tuple[str, ...] = ()


def page(visit: Visit) -> Response:
    ready = sorted((model for model in visit.catalog if _takes(model, set())), key=lambda model: model.id)
    with visit.snapshot() as conn:
        key = _find_key(conn)
        lately = Counter(entry.generation.model for entry in newest_entries(conn) if entry.generation.status == 200)
    asked = visit.catalog.get(visit.query("model"))
    # What is in use comes first, then what is cheap: the first click should not go to the dearest model.
    liked = sorted(ready, key=lambda model: (not _takes(model, {"tools"}), -lately[model.id], *_cost(model)))
    first = asked if asked in ready else next(iter(liked), None)
    second = next((model for model in liked if model is not first), first)
    return visit.page(
        "playground",
        models=[model.id for model in ready],
        first=first and first.id,
        second=second and second.id,
        asked=asked in ready,
        key=key,
        key_name=key.name if key else KEY_NAME,
        tools=write([EXAMPLE_TOOL]) if first and _takes(first, {"tools"}) else "",
        question=EXAMPLE_QUESTION,
    )


async def check(visit: Visit) -> Response:
    draft = await read_json(visit.request, Draft)

    def review() -> Response:
        tools = tools_in(draft.tools.removeprefix("\ufeff"))
        models = filter(None, map(visit.catalog.get, dict.fromkeys(draft.models[:2])))
        endpoints = [endpoint for model in models for endpoint in model.endpoints if endpoint.provider.usable]
        # The tools go back as text, because a script that parsed them would round their numbers.
        sendable = b"[%b]" % b",".join(map(bytes, tools))
        return json_response({"review": review_tools(tools, endpoints), "tools": sendable.decode()})

    return await visit.aside(review)


async def complete(completions: Completions, visit: Visit) -> ASGIApp:
    db = visit.accounts.db
    key = await db.read(_find_key) or await db.run(partial(_make_key, replace=False))
    if key.status != "active":
        raise GatewayError(403, "permission_denied", f"The Playground's key is {key.status}. Reload to make a new one.")
    return partial(completions, key)


async def renew_key(visit: Visit) -> Response:
    await visit.accounts.db.run(partial(_make_key, replace=True))
    return redirect("/console/playground")


def _takes(model: Model, parameters: set[str]) -> bool:
    return any(each.provider.usable and parameters <= each.supported_parameters for each in model.endpoints)


def _cost(model: Model) -> tuple[bool, int]:
    """A model that is being shut down comes last."""
    endpoint = next(each for each in model.endpoints if each.provider.usable)
    return endpoint.retires is not None, endpoint.price.output if endpoint.price else 0


def _find_key(conn: Connection) -> Key | None:
    row = conn.execute(_NEWEST).first()
    return to_key(row) if row else None


def _make_key(conn: Connection, *, replace: bool) -> Key:
    """The key itself is thrown away, so only a console session can spend under it."""
    next_version(conn)  # Requests that arrive together take turns.
    old = _find_key(conn)
    if old and (old.status == "active" or not replace):
        return old
    hashed = hash_token(insert_key(conn, KEY_NAME, {}))
    limits = {name: getattr(old, name) for name in ("budget", "period", "rate_limit")} if old else {}
    if old and old.models:
        limits["models"] = json.dumps(old.models)
    mine = update(keys).where(keys.c.hash == hashed)
    conn.execute(mine.values(id=_ID_PREFIX + hashed[:8], label="console only", **limits))
    return select_key(conn, hashed)
