"""Logging in and out."""

import math
import re
import time
from functools import partial

from starlette.responses import Response

from guarita.accounts.keys import KEY_PREFIX
from guarita.console import origin, sessions
from guarita.console.visit import COOKIE, Visit, redirect
from guarita.wire.errors import GatewayError

TRIES, WINDOW = 10, 60
_MOST_ADDRESSES = 10_000
_OWN_PAGE = re.compile(r"/console/[a-z][!-~]{0,2000}")


class Allowance:
    """Wrong tries, by address, so that a stranger holds up only their own. It is in memory: they get no writes."""

    def __init__(self) -> None:
        self._windows: dict[str, tuple[float, int]] = {}

    def take(self, address: str) -> int:
        """Returns the seconds to wait, or 0 if the try may go ahead."""
        now = time.monotonic()
        ends, tries = self._windows.pop(address, (now, 0))
        if ends <= now:
            ends, tries = now + WINDOW, 0
        self._windows[address] = ends, tries + 1
        if len(self._windows) > _MOST_ADDRESSES:
            del self._windows[next(iter(self._windows))]
        return math.ceil(ends - now) if tries >= TRIES else 0

    def clear(self, address: str) -> None:
        self._windows.pop(address, None)


async def show(visit: Visit) -> Response:
    return await _form(visit, visit.query("next"))


async def log_in(allowance: Allowance, visit: Visit) -> Response:
    address, token, then = origin.address(visit.request), visit.field("token"), visit.field("next")
    if wait := allowance.take(address):
        response = await _form(visit, then, 429, f"Too many wrong tries. Try again in {wait} seconds.")
        response.headers["retry-after"] = str(wait)
        return response
    try:
        await visit.accounts.authenticate_admin(token)
    except GatewayError as error:
        if error.status != 401:
            raise
        mistake = "That is an API key, not" if token.startswith(KEY_PREFIX) else "That is not"
        return await _form(visit, then, 401, f"{mistake} the admin token.")
    allowance.clear(address)
    cookie = await visit.accounts.db.run(partial(sessions.begin, admin_token=token))
    own_page = _OWN_PAGE.fullmatch(then) and not re.search(r"\\|/(\.|%2e)", then.partition("?")[0], re.IGNORECASE)
    return _with_cookie(redirect(then if own_page else "/console"), visit, cookie, sessions.LIFETIME)


async def log_out(visit: Visit) -> Response:
    await visit.accounts.db.run(partial(sessions.end, cookie=visit.cookie), durable=True)
    return _with_cookie(redirect("/console/login"), visit, "", 0)


async def _form(visit: Visit, then: str, status: int = 200, error: str = "") -> Response:
    return await visit.aside(lambda: visit.page("login", status, next=then, error=error))


def _with_cookie(response: Response, visit: Visit, value: str, seconds: int) -> Response:
    secure = origin.is_secure(visit.request)
    response.set_cookie(COOKIE, value, seconds, path="/console", secure=secure, httponly=True, samesite="lax")
    return response
