"""The console's front door: who may come in, which page they get, and how any error is told."""

import hmac
import inspect
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.routing import Router as Routes
from starlette.types import Message, Receive, Scope, Send

from guarita.accounts import Accounts
from guarita.api.body import read_body
from guarita.api.completions import Completions
from guarita.api.http import as_gateway_error, error_response
from guarita.console import activity, keys, login, models, origin, playground, runs, sessions
from guarita.console.rendering import static_file
from guarita.console.visit import COOKIE, Visit, not_found, redirect
from guarita.router.router import Router
from guarita.store.database import DatabaseUnavailable
from guarita.wire.errors import GatewayError, SetupError, invalid

# A plain function runs in a thread. A coroutine runs on the loop, and must not block it.
Handler = Callable[[Visit], Response | Awaitable[Any]]

LOGIN_BYTES, FORM_BYTES = 16 * 1024, 256 * 1024
_MOST_FIELDS = 50
_FORM_HEADER = "x-form-token"  # How scripts send the form token. They read their own bodies.
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",  # `no-referrer` would blank the `Origin` of our own posts.
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}

log = logging.getLogger("guarita.console")


class Console:
    def __init__(self, router: Router, accounts: Accounts, completions: Completions) -> None:
        # Few, and apart from the database's own: however many pages are asked for, the API keeps its threads.
        threads = ThreadPoolExecutor(2, "guarita-console")
        self._visit = partial(Visit, router=router, accounts=accounts, threads=threads)
        get, post = partial(self._route, "GET"), partial(self._route, "POST")
        self._routes = Routes(
            [
                Route("/console/static/{edition}/{name}", static_file),
                get("/login", login.show, public=True),
                post("/login", partial(login.log_in, login.Allowance()), public=True),
                post("/logout", login.log_out),
                get("", lambda _: redirect("/console/activity")),
                get("/models", models.listing),
                get("/models/{id:path}", models.one),
                get("/playground", playground.page),
                post("/playground/key", playground.renew_key),
                post("/playground/check", playground.check),
                post("/playground/completions", partial(playground.complete, completions)),
                get("/activity", activity.overview),
                get("/activity/{id:path}", activity.one),
                get("/keys", keys.listing),
                get("/keys/new", keys.blank),
                post("/keys", keys.create),
                get("/keys/{id}", keys.one),
                post("/keys/{id}", keys.change),
                post("/keys/{id}/revoke", keys.revoke),
                get("/runs", runs.listing),
                get("/runs/effects/{id}", runs.effect),
                post("/runs/effects/{id}", runs.settle),
                get("/runs/{id:path}", runs.one),
            ],
            redirect_slashes=False,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def guarded_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        visit = self._visit(Request(scope, receive))
        # `app` makes Starlette raise its 404 and 405, so that they get our page.
        scope.update(app=self, visit=visit, path=scope["path"].removesuffix("/"))
        try:
            await self._routes(scope, receive, guarded_send)
        except ClientDisconnect:
            pass
        except Exception as trouble:
            error = _explain(trouble)
            if _FORM_HEADER in visit.request.headers:
                response = error_response(error)
            else:
                response = await visit.aside(lambda: visit.page("error", error.status, error=error))
            await response(scope, receive, guarded_send)

    def _route(self, method: str, path: str, handler: Handler, *, public: bool = False) -> Route:
        async def endpoint(request: Request) -> Any:
            visit: Visit = request.scope["visit"]
            scripted = request.headers.get(_FORM_HEADER)
            if method == "POST" and origin.is_cross_site(request):
                raise GatewayError(403, "permission_denied", "That form was sent from another site. Nothing was done.")
            if not (public or await _admit(visit)):
                if scripted is not None:
                    raise GatewayError(
                        401, "authentication", "Your session has ended. Log in again in another tab, then reload."
                    )
                return _to_login(request)
            if method == "POST":
                if scripted is None:
                    visit.form = await _read_form(request, LOGIN_BYTES if public else FORM_BYTES)
                if not public:
                    _check_form_token(visit.cookie, scripted or visit.field("form_token"))
            if inspect.iscoroutinefunction(handler):
                return await handler(visit)
            return await visit.aside(partial(handler, visit))

        return Route(f"/console{path}", endpoint, methods=[method])


async def _admit(visit: Visit) -> bool:
    if cookie := visit.request.cookies.get(COOKIE):
        is_open = await visit.accounts.db.read(partial(sessions.is_open, cookie=cookie))
        visit.cookie = cookie if is_open else ""
    return bool(visit.cookie)


def _to_login(request: Request) -> Response:
    path, query = quote(request.scope["path"]), request.scope["query_string"].decode("latin-1")
    if request.method == "POST" or path == "/console":
        return redirect("/console/login")
    return redirect("/console/login?" + urlencode({"next": f"{path}?{query}".removesuffix("?")}))


async def _read_form(request: Request, most: int) -> dict[str, str]:
    body = await read_body(request.scope, request.receive, most, request.state.watchdog)
    try:
        return dict(parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_MOST_FIELDS))
    except ValueError:
        raise invalid("That is not one of the console's forms. Reload the page and try again.") from None


def _check_form_token(cookie: str, sent: str) -> None:
    if not hmac.compare_digest(sent.encode(errors="replace"), sessions.form_token(cookie).encode()):
        message = "That page is from an earlier session, so nothing was done. Reload it and try again."
        raise GatewayError(403, "permission_denied", message)


def _explain(trouble: Exception) -> GatewayError:
    if isinstance(trouble, HTTPException):
        error = not_found("The console has no such page.")
        error.status = trouble.status_code
        return error
    if isinstance(trouble, DatabaseUnavailable):
        log.error("%s", trouble)
        return GatewayError(503, "unavailable", "The database is down or full. The cause is in the gateway's log.")
    if isinstance(trouble, SetupError):  # Such as a record from a newer release.
        return GatewayError(500, "server", str(trouble))
    return as_gateway_error(trouble)
