"""The catalog over HTTP."""

from typing import Any
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from guarita.api.http import json_response
from guarita.api.model_views import describe_endpoint, describe_model
from guarita.catalog import Endpoint, Model
from guarita.router.router import Router
from guarita.wire.errors import GatewayError, invalid


def routes(router: Router) -> list[Route]:
    catalog = router.config.catalog
    views: list[dict[str, Any]] = []

    async def all_models(request: Request) -> Response:
        if not views:
            views.extend(describe_model(model, catalog) for model in catalog)
        asked = ",".join(request.query_params.getlist("supported_parameters"))
        wanted = {word.strip() for word in asked.split(",")} - {""}
        key = request.scope["key"]
        found = [view for view in views if wanted.issubset(view["supported_parameters"]) and key.allows(view["id"])]
        start = _number(request, "offset", 0)
        end = start + _number(request, "limit", len(found))
        query = urlencode({"supported_parameters": asked, "limit": end - start, "offset": end})
        links = {"next": f"{request.scope['path']}?{query}" if start < end < len(found) else None}
        return json_response({"object": "list", "data": found[start:end], "total_count": len(found), "links": links})

    async def one_model(request: Request) -> Response:
        view = describe_model(find(request), catalog)
        return json_response({**view, "data": view})  # OpenAI's clients read the top level, OpenRouter's `data`.

    async def endpoints(request: Request) -> Response:
        model = find(request)
        view = describe_model(model, catalog)
        about = {name: view[name] for name in ("id", "name", "created", "description", "architecture")}
        return json_response({"data": {**about, "endpoints": [measured(router, one) for one in model.endpoints]}})

    def find(request: Request) -> Model:
        try:
            return catalog.require(request.path_params["id"])
        except GatewayError as error:
            raise GatewayError(404, "not_found", error.message, param="id") from None

    return [
        Route("/models", all_models),
        Route("/models/{id:path}/endpoints", endpoints),
        Route("/models/{id:path}", one_model),
    ]


def measured(router: Router, endpoint: Endpoint) -> dict[str, Any]:
    """An endpoint with the recent figures by which this worker routes."""
    health = router.selector.health[endpoint.tag]
    return describe_endpoint(endpoint) | {
        "status": -1 if health.resting else 0,
        "measured": {
            "attempts": health.attempts,
            "uptime": round(health.uptime, 4) if health.attempts else None,
            "resting": health.resting,
            "latency_ms": health.latency_ms and round(health.latency_ms),
            "tokens_per_second": health.tokens_per_second and round(health.tokens_per_second, 1),
            "tool_calls": health.calls,
            "valid_call_share": round(health.valid_share, 4) if health.calls else None,
            "suspect": health.suspect,
        },
    }


def _number(request: Request, name: str, default: int) -> int:
    text = request.query_params.get(name)
    if text is None:
        return default
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise invalid(f"`{name}` must be a whole number.", name)
    return int(text)
