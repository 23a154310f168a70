"""The router that both the HTTP API and an `Agent` call."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from guarita.config import Config
from guarita.router.deadline import Watchdog
from guarita.router.exchange import Exchange
from guarita.router.reply import Emit, Reply
from guarita.router.selection import Selector
from guarita.router.tab import Tab
from guarita.router.transport import Transport
from guarita.wire.request import ChatRequest

if TYPE_CHECKING:
    from guarita.router.vault import Vault

_NO_ACCOUNT = Tab()


class Router:
    """For one event loop at a time. Without a `vault`, callers must send `reasoning_details` back themselves."""

    def __init__(self, config: Config, vault: "Vault | None" = None) -> None:
        self.config = config
        self.vault = vault
        self.watchdog = Watchdog()
        self.transport = Transport(config, self.watchdog)
        self.selector = Selector(config.catalog, config.routing.rest)

    async def generate(self, request: ChatRequest, emit: Emit | None = None, tab: Tab | None = None) -> Reply:
        """Streams to `emit` if it is given. Raises `GatewayError`."""
        if bool(request.stream) != (emit is not None):
            request = replace(request, stream=emit is not None)
        return await Exchange(self, request, tab or _NO_ACCOUNT).run(emit)

    async def close(self) -> None:
        self.watchdog.close()
        await self.transport.close()
