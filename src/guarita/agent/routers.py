"""The router in process, for an agent whose model is an id."""

import asyncio

from msgspec.structs import replace

from guarita.config import Config
from guarita.router.job import accept
from guarita.router.reply import Emit, Reply
from guarita.router.router import Router
from guarita.router.selection import Selector
from guarita.router.tab import Tab
from guarita.wire.errors import GatewayError, SetupError
from guarita.wire.messages import Message
from guarita.wire.request import ChatRequest


class Routers:
    """One for each event loop, which its connections belong to. Scripts and task queues start a loop for each run."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._open: dict[asyncio.AbstractEventLoop, tuple[Router, asyncio.Task[None]]] = {}

    def check(self, request: ChatRequest) -> None:
        """Raises `SetupError` for a mistyped model or a missing key. Nothing is sent."""
        try:
            job = accept(replace(request, messages=[Message("user", "?")], tool_choice=None))
            Selector(self._config.catalog, self._config.routing.rest).select(job, Tab())
        except GatewayError as error:
            raise SetupError(error.message) from None

    async def generate(self, request: ChatRequest, emit: Emit | None = None, tab: Tab | None = None) -> Reply:
        loop = asyncio.get_running_loop()
        if loop not in self._open:
            router = Router(self._config)
            keeper = loop.create_task(_close_when_cancelled(router))
            keeper.add_done_callback(lambda _: self._open.pop(loop))
            self._open[loop] = (router, keeper)
        return await self._open[loop][0].generate(request, emit, tab)

    async def close(self) -> None:
        for loop, (_, keeper) in list(self._open.items()):
            if not loop.is_closed():
                loop.call_soon_threadsafe(keeper.cancel)
            if loop is asyncio.get_running_loop():
                await asyncio.wait([keeper])


async def _close_when_cancelled(router: Router) -> None:
    """`asyncio.run` cancels its tasks as it ends, which is the last moment at which connections can be closed."""
    try:
        await asyncio.Event().wait()
    finally:
        await router.close()
