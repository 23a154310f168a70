"""One request to the console, as a page sees it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlencode

from sqlalchemy import Connection
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from guarita.accounts import Accounts
from guarita.catalog import Catalog
from guarita.console import sessions
from guarita.console.rendering import render
from guarita.router.router import Router
from guarita.wire.errors import GatewayError, invalid

T = TypeVar("T")

COOKIE = "guarita_session"
PAGE = 50  # Rows.


@dataclass
class Visit:
    request: Request
    router: Router
    accounts: Accounts
    threads: Executor
    cookie: str = ""  # Empty until the session has been checked.
    form: dict[str, str] = field(default_factory=dict)

    @property
    def catalog(self) -> Catalog:
        return self.router.config.catalog

    @property
    def subject(self) -> str:
        """The id at the end of the path."""
        return str(self.request.path_params["id"])

    def snapshot(self) -> AbstractContextManager[Connection]:
        return self.accounts.db.snapshot()

    async def aside(self, work: Callable[[], T]) -> T:
        """Runs `work` off the event loop."""
        return await asyncio.get_running_loop().run_in_executor(self.threads, work)

    def field(self, name: str) -> str:
        return self.form.get(name, "").strip()

    def query(self, name: str) -> str:
        value = " ".join(self.request.query_params.get(name, "").split())
        if not value.isprintable():
            raise invalid(f"`{name}` has a character that cannot be searched for. Type it again.")
        return value

    def position(self, name: str) -> float | None:
        """Where a later page of a list begins."""
        if not (text := self.query(name)):
            return None
        if not (text.isascii() and text.replace(".", "", 1).isdigit() and float(text) < 2**53):
            raise invalid(f"`{name}` must be a number. Go back to the list's first page.")
        return float(text)

    def link(self, **changes: object) -> str:
        """This page, with other filters. A change starts a list again from its top."""
        kept = {name: value for name, value in self.request.query_params.items() if name not in ("before", "done")}
        return "?" + urlencode({name: value for name, value in (kept | changes).items() if value})

    def page(self, name: str, status: int = 200, /, **values: Any) -> Response:
        section = self.request.scope["path"].removeprefix("/console/").partition("/")[0]
        token = self.cookie and sessions.form_token(self.cookie)
        return HTMLResponse(render(name, visit=self, section=section, form_token=token, **values), status)


def redirect(to: str) -> Response:
    return RedirectResponse(to, 303)


def not_found(message: str) -> GatewayError:
    return GatewayError(404, "not_found", message)
