"""JSON in and out of the routes."""

import math
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from guarita.wire.errors import GatewayError
from guarita.wire.parsing import parse_json

T = TypeVar("T")

_encode = msgspec.json.Encoder(decimal_format="number").encode


def json_response(data: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_encode(data), status, headers, "application/json")


def error_response(error: GatewayError) -> Response:
    headers = {}
    if error.retry_after is not None:
        headers["retry-after"] = str(math.ceil(error.retry_after))
    if error.status == 401:
        headers["www-authenticate"] = "Bearer"
    if error.kind in ("provider_authentication", "invalid_tool_call"):
        headers["x-should-retry"] = "false"  # The official SDKs would otherwise repeat any 5xx, and pay again.
    if generation := error.metadata.get("generation_id"):
        headers["x-generation-id"] = generation
    return json_response({"error": error.body()}, error.status, headers)


async def read_json(request: Request, kind: type[T]) -> T:
    return parse_json(await request.body(), msgspec.json.Decoder(kind))
