"""The API's front door: who is calling, which route they get, and how any error is told."""

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Match, Mount, Route
from starlette.routing import Router as Routes
from starlette.types import Receive, Scope, Send

from guarita.accounts import Accounts, Key
from guarita.api import account_routes, model_routes
from guarita.api.body import header
from guarita.api.completions import Completions
from guarita.api.http import as_gateway_error, error_response, json_response
from guarita.api.metrics import Metrics
from guarita.router.router import Router
from guarita.router.tracing import span, tracing
from guarita.wire.errors import GatewayError

PREFIXES = ("/v1", "/api/v1")

_COMPLETIONS = {f"{prefix}/chat/completions" for prefix in PREFIXES}
_ADMIN = ("/metrics", *(f"{prefix}/keys" for prefix in PREFIXES))
_KEYED = tuple(f"{prefix}/" for prefix in PREFIXES)


class Api:
    def __init__(self, router: Router, accounts: Accounts, metrics: Metrics) -> None:
        self._accounts, self._metrics = accounts, metrics
        self.completions = Completions(router, accounts, metrics)
        self._versioned = Routes(
            [*model_routes.routes(router), *account_routes.routes(accounts), *account_routes.admin_routes(accounts)],
            redirect_slashes=False,
        )
        self._routes = Routes(
            [
                Route("/health", self._health),
                Route("/metrics", self._scrape),
                Route("/openapi.json", _description),
                *(Mount(prefix, self._versioned) for prefix in PREFIXES),
            ],
            redirect_slashes=False,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        try:
            # The key comes first: without one, no body is read and no work is done.
            if path in _COMPLETIONS:
                key = await self._accounts.authenticate(_token(scope))
                if scope["method"] != "POST":
                    raise HTTPException(405)
                await (self._traced if tracing() else self.completions)(key, scope, receive, send)
                return
            if path.startswith(_ADMIN):
                await self._accounts.authenticate_admin(_token(scope))
            elif path.startswith(_KEYED):
                scope["key"] = await self._accounts.authenticate(_token(scope))
            scope["app"] = self  # Makes Starlette raise its 404 and 405, so that they get our shape.
            await self._routes(scope, receive, send)
        except ClientDisconnect:
            pass
        except Exception as trouble:
            error = _wrong_route(trouble, scope) if isinstance(trouble, HTTPException) else as_gateway_error(trouble)
            if "generation_id" not in error.metadata:
                self._metrics.refused(error.status)
            response = error_response(error)
            if error.status == 405:
                response.headers["allow"] = self._methods(scope)
            if error.status == 408 or header(scope, b"expect"):
                response.headers["connection"] = "close"  # The next request would be read as the body that never came.
            await response(scope, receive, send)

    async def _traced(self, key: Key, scope: Scope, receive: Receive, send: Send) -> None:
        attributes = {"http.request.method": "POST", "http.route": scope["path"], "guarita.key.id": key.id}
        with span(f"POST {scope['path']}", attributes, "SERVER", Request(scope).headers):
            await self.completions(key, scope, receive, send)

    def _methods(self, scope: Scope) -> str:
        """Starlette's own answer names only the first route of a path."""
        if scope["path"] in _COMPLETIONS:
            return "POST"
        routes = [route for route in self._versioned.routes if route.matches(scope)[0] is Match.PARTIAL]
        return ", ".join(sorted({name for route in routes for name in getattr(route, "methods", ())})) or "GET, HEAD"

    async def _health(self, request: Request) -> Response:
        healthy = self._accounts.healthy
        return json_response({"status": "ok" if healthy else "database unavailable"}, 200 if healthy else 503)

    async def _scrape(self, request: Request) -> Response:
        return Response(await self._metrics.scrape(), media_type="text/plain; version=0.0.4")


def _token(scope: Scope) -> str:
    scheme, _, token = header(scope, b"authorization").decode("latin-1").partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise GatewayError(401, "authentication", "Send your Guarita key in the header `Authorization: Bearer KEY`.")
    return token.strip()


async def _description(request: Request) -> Response:
    from guarita.api.openapi import document

    return Response(document(), media_type="application/json")


def _wrong_route(error: HTTPException, scope: Scope) -> GatewayError:
    asked = f"{scope['method']} {scope['path'][:200]}"
    if error.status_code == 405:
        return GatewayError(405, "invalid_request", f"{asked}: this path takes another method.")
    return GatewayError(404, "not_found", f"There is no {asked}. Completions are at POST /v1/chat/completions.")
