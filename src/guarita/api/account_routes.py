"""What a key can read about itself, and the admin API for keys."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any, Literal, cast

from msgspec import UNSET, Struct, UnsetType
from sqlalchemy import Connection
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from guarita.accounts import Accounts, create_key, list_keys, revoke_key, update_key
from guarita.accounts.key_tab import unavailable
from guarita.accounts.keys import Terms, resolve_models, select_key
from guarita.accounts.reports import find_entry, spending
from guarita.accounts.views import generation_view, key_view
from guarita.api.http import json_response, read_json
from guarita.store.database import DatabaseUnavailable
from guarita.wire.errors import GatewayError, invalid


class KeyChange(Struct, forbid_unknown_fields=True):
    """A field that is left out stays as it is, and null lifts a limit."""

    name: str | UnsetType = UNSET
    limit: Decimal | UnsetType | None = UNSET
    limit_reset: Literal["daily", "monthly"] | UnsetType | None = UNSET
    requests_per_minute: int | UnsetType | None = UNSET
    models: list[str] | UnsetType | None = UNSET
    expires_at: datetime | UnsetType | None = UNSET


def routes(accounts: Accounts) -> list[Route]:
    """These expect the caller's `Key` in `scope["key"]`."""
    route = partial(_route, accounts)
    return [route("GET", "/key", own_key), route("GET", "/generation", own_generation)]


def admin_routes(accounts: Accounts) -> list[Route]:
    """These expect the admin token to have been checked."""
    route = partial(_route, accounts)
    return [
        route("GET", "/keys", all_keys),
        route("POST", "/keys", create),
        route("GET", "/keys/{id}", one_key),
        route("PATCH", "/keys/{id}", change),
        route("DELETE", "/keys/{id}", revoke),
    ]


async def own_key(accounts: Accounts, request: Request) -> Response:
    return json_response({"data": await _view(accounts, request.scope["key"].id)})


async def own_generation(accounts: Accounts, request: Request) -> Response:
    if not (wanted := request.query_params.get("id", "").strip()):
        raise invalid("Name the generation: /generation?id=gen-...", "id")
    entry = await accounts.db.read(lambda conn: find_entry(conn, wanted))
    if entry is None or entry.key_id != request.scope["key"].id:
        raise GatewayError(404, "not_found", "This key has no finished generation with that id.", param="id")
    return json_response({"data": generation_view(entry.generation, accounts.config.catalog)})


async def all_keys(accounts: Accounts, request: Request) -> Response:
    keys, spent = await asyncio.to_thread(list_keys, accounts.db), await accounts.db.read(spending)
    return json_response({"data": [key_view(key, spent[key.id]) for key in keys]})


async def one_key(accounts: Accounts, request: Request) -> Response:
    return json_response({"data": await _view(accounts, request.path_params["id"])})


async def create(accounts: Accounts, request: Request) -> Response:
    body = await read_json(request, KeyChange)
    if body.name is UNSET:
        raise invalid("`name` is required.", "name")
    token = await asyncio.to_thread(create_key, accounts.db, body.name, **_terms(accounts, body))
    return json_response({"key": token, "data": await _view(accounts, token)}, 201, {"cache-control": "no-store"})


async def change(accounts: Accounts, request: Request) -> Response:
    body = await read_json(request, KeyChange)
    name = None if body.name is UNSET else body.name
    key = await asyncio.to_thread(
        update_key, accounts.db, request.path_params["id"], name=name, **_terms(accounts, body)
    )
    await accounts.refresh()
    return json_response({"data": await _view(accounts, key.id)})


async def revoke(accounts: Accounts, request: Request) -> Response:
    key = await asyncio.to_thread(revoke_key, accounts.db, request.path_params["id"])
    await accounts.refresh()
    return json_response({"deleted": True, "data": await _view(accounts, key.id)})


def _terms(accounts: Accounts, body: KeyChange) -> Terms:
    terms = {
        "budget": body.limit,
        "period": "total" if body.limit_reset is None else body.limit_reset,
        "rate_limit": body.requests_per_minute,
        "models": resolve_models(accounts.config.catalog, body.models) if body.models else body.models,
        "expires": body.expires_at,
    }
    return cast(Terms, {name: value for name, value in terms.items() if value is not UNSET})


async def _view(accounts: Accounts, which: str) -> dict[str, Any]:
    def read(conn: Connection) -> dict[str, Any]:
        key = select_key(conn, which)
        return key_view(key, spending(conn, key.id)[key.id])

    return await accounts.db.read(read)


def _route(
    accounts: Accounts, method: str, path: str, handler: Callable[[Accounts, Request], Awaitable[Response]]
) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            return await handler(accounts, request)
        except DatabaseUnavailable:
            raise unavailable() from None

    return Route(path, endpoint, methods=[method], name=handler.__name__)
