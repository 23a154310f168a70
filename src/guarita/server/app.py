"""One worker's parts, from start to stop."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Any

from starlette.routing import Router as Routes
from starlette.types import ASGIApp, Receive, Scope, Send

from guarita.accounts import Accounts
from guarita.api.app import Api
from guarita.api.metrics import Metrics
from guarita.config import Config
from guarita.router.router import Router
from guarita.router.vault import Vault
from guarita.server.telemetry import flush_traces
from guarita.store.database import Database


def create_app(config: Config, metrics_folder: Path | None = None) -> ASGIApp:
    """It needs `api.connection.GuardedProtocol` under it, as `serve` and `serving` arrange."""
    database = Database(config.database)
    accounts = Accounts(database, config)
    router = Router(config, Vault(database, config.retention.reasoning_hours))
    metrics = Metrics(metrics_folder)
    api = Api(router, accounts, metrics)

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[dict[str, Any]]:
        async with AsyncExitStack() as stack:
            stack.callback(flush_traces)
            stack.callback(metrics.share)
            stack.enter_context(database)
            await asyncio.to_thread(database.migrate)
            await accounts.start()
            stack.push_async_callback(accounts.close)
            stack.push_async_callback(router.close)
            stack.callback(asyncio.create_task(metrics.keep_shared()).cancel)
            yield {"client_timeout": config.limits.client_timeout, "watchdog": router.watchdog}
            # Requests that outlasted the drain have just been cancelled, and still have their records to write.
            for _ in range(100):
                if metrics.open:
                    await asyncio.sleep(0.05)

    lifecycle = Routes(lifespan=lifespan)

    @cache
    def console() -> ASGIApp:
        from guarita.console import create_console  # Most workers never show a page.

        return create_console(router, accounts, api.completions)

    def app(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        part = lifecycle if scope["type"] != "http" else console() if scope["path"].startswith("/console") else api
        return part(scope, receive, send)

    return app
