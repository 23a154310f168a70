"""The operator's web pages."""

import asyncio

from starlette.types import ASGIApp, Receive, Scope, Send

from guarita.accounts import Accounts
from guarita.api.completions import Completions
from guarita.router.router import Router

__all__ = ["create_console"]


def create_console(router: Router, accounts: Accounts, completions: Completions) -> ASGIApp:
    """The pages load on the first visit, in a thread, so that the API's traffic does not wait for them."""

    def load() -> ASGIApp:
        from guarita.console.app import Console

        return Console(router, accounts, completions)

    loading: asyncio.Future[ASGIApp] | None = None

    async def console(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal loading
        loading = loading or asyncio.ensure_future(asyncio.to_thread(load))
        app = await asyncio.shield(loading)
        await app(scope, receive, send)

    return console
