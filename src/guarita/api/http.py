"""JSON in and out of the routes."""

import logging
import math
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from guarita.api.body import read_body
from guarita.wire.errors import GatewayError
from guarita.wire.parsing import parse_json

T = TypeVar("T")

_encode = msgspec.json.Encoder(decimal_format="number").encode
_SMALL_BODY = 2**20

logger = logging.getLogger("guarita.api")


def json_response(data: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_encode(data), status, headers, "application/json")


def error_response(error: GatewayError) -> Response:
    release(error)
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


def release(error: GatewayError) -> None:
    """An error and the frames that raised it form a cycle, which would hold the request's body until a collection."""
    error.__traceback__ = error.__context__ = None


def as_gateway_error(error: Exception) -> GatewayError:
    """What went wrong inside is for the operator's log, not for the caller."""
    if isinstance(error, GatewayError):
        return error
    logger.error("A request failed unexpectedly.", exc_info=error)
    return GatewayError(500, "server", "The gateway failed unexpectedly. The cause is in its log.")


async def read_json(request: Request, kind: type[T]) -> T:
    body = await read_body(request.scope, request.receive, _SMALL_BODY, request.state.watchdog)
    return parse_json(body, msgspec.json.Decoder(kind))
