"""The models under test: whether each can be called, what it spends, and the cap on all of them together."""

import asyncio
import time

from guarita.accounts.worst_case import worst_case
from guarita.agent.loop import Model
from guarita.catalog.models import Endpoint
from guarita.config import Config
from guarita.router.generation import Attempt, Generation
from guarita.router.reply import Emit, Reply
from guarita.router.router import Router
from guarita.router.tab import Quote, Tab
from guarita.wire.errors import GatewayError, SetupError
from guarita.wire.money import Picos
from guarita.wire.request import ChatRequest
from guarita.wire.tokens import Tokens


def require_usable(config: Config, model: str) -> list[Endpoint]:
    """The endpoints that could take a request with tools."""
    endpoints = [each for each in config.catalog.require(model).endpoints if "tools" in each.supported_parameters]
    if not endpoints:
        raise SetupError(f"{model} does not support tools. `guarita models` lists those that do.")
    if usable := [each for each in endpoints if each.provider.usable]:
        return usable
    slug, fix = endpoints[0].provider.slug, endpoints[0].provider.how_to_enable
    raise SetupError(f"{model} needs the provider {slug}, which is not set up. {fix[0].upper()}{fix[1:]}.")


class Purse:
    """A request starts only if the cap would hold even with the worst case of every other that is under way.

    So the cap is passed by one request at most, whatever the concurrency, and no reply is shortened to fit it.
    """

    def __init__(self, cap: Picos | None = None, spent: Picos = 0) -> None:
        self.cap, self.spent = cap, spent
        self._held = 0
        self._freed = asyncio.Event()

    @property
    def is_empty(self) -> bool:
        return self.cap is not None and self.spent >= self.cap

    async def hold(self, worst: Picos) -> bool:
        while self.cap is not None and self.spent < self.cap <= self.spent + self._held:
            self._freed.clear()
            await self._freed.wait()
        if self.is_empty:
            return False
        self._held += worst
        return True

    def pay(self, held: Picos, cost: Picos) -> None:
        self._held -= held
        self.spent += cost
        self._freed.set()


class Meter(Tab):
    """A model for the length of one try. It counts every attempt that the router makes, the failed ones too."""

    def __init__(self, name: str, model: Model, purse: Purse) -> None:
        self.name, self._model, self._purse = name, model, purse
        self.tokens = Tokens()
        self.cost: Picos | None = 0
        self.seconds = 0.0  # From the first request to the last reply, without the wait for the purse.
        self._began = 0.0
        self.capped = False
        self.error: GatewayError | None = None  # Of the latest request.
        self._held = 0

    async def generate(self, request: ChatRequest, emit: Emit | None = None) -> Reply:
        self.error, self._began = None, self._began or time.perf_counter()
        try:
            if isinstance(self._model, Router):
                return await self._model.generate(request, emit, self)
            reply = await self._model.generate(request, emit)
            self._count(reply.generation.tokens, reply.generation.cost)
            return reply
        except GatewayError as error:
            self.error = error
            raise
        finally:
            self._count(Tokens(), 0)  # Frees a hold whose attempt never began.
            self.seconds = time.perf_counter() - self._began

    async def reserve(self, generation: Generation, quote: Quote) -> int | None:
        if quote.endpoint.price is not None:
            worst = worst_case(quote, quote.endpoint.price)
            amount, began = worst.prompt + worst.per_token * worst.longest, time.perf_counter()
            self.capped = True  # And so it stays, if the run's time ends during the wait.
            if not await self._purse.hold(amount):
                raise GatewayError(402, "payment_required", "The eval's spending cap was reached.")
            self.capped, self._held = False, self._held + amount
            self._began += time.perf_counter() - began
        return quote.max_tokens

    def settle(self, attempt: Attempt) -> None:
        self._count(attempt.tokens, attempt.cost)

    def _count(self, tokens: Tokens, cost: Picos | None) -> None:
        self.tokens += tokens
        self.cost = None if cost is None or self.cost is None else self.cost + cost
        self._purse.pay(self._held, cost or 0)
        self._held = 0
