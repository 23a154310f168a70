"""Reading a request's body, within the limits on its size and time."""

import asyncio
from collections.abc import Callable

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from guarita.router.deadline import Deadline, Watchdog
from guarita.wire.errors import GatewayError, shutting_down


def header(scope: Scope, name: bytes) -> bytes:
    headers: list[tuple[bytes, bytes]] = scope["headers"]
    for key, value in headers:
        if key == name:
            return value
    return b""


async def read_body(
    scope: Scope, receive: Receive, most: int, watchdog: Watchdog, hold: Callable[[Scope, int], None] | None = None
) -> bytes:
    """`hold` is told the size of each piece, and may refuse it."""
    size, pieces, seconds = 0, [], scope["state"]["client_timeout"]
    if float(header(scope, b"content-length") or 0) > most:  # `int` refuses thousands of leading zeros.
        raise _too_large(most)
    try:
        with Deadline(watchdog, seconds):
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    raise ClientDisconnect
                pieces.append(message["body"])
                size += len(pieces[-1])
                if size > most:
                    raise _too_large(most)
                if hold:
                    hold(scope, len(pieces[-1]))
                if not message["more_body"]:
                    return b"".join(pieces)
    except TimeoutError:
        raise GatewayError(408, "timeout", f"The body did not arrive in {seconds:g} seconds.") from None
    except asyncio.CancelledError:  # It outlasted the drain.
        raise shutting_down() from None


def _too_large(most: int) -> GatewayError:
    return GatewayError(413, "request_too_large", f"The body is over the limit of {most:,} bytes.")
