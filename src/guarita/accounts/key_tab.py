"""One request's dealings with its key's budget and the ledger."""

import asyncio
import time

from guarita.accounts.budgets import Budgets
from guarita.accounts.keys import Key
from guarita.accounts.ledger import MOST_COST, Ledger, to_row
from guarita.accounts.purse import Purse
from guarita.accounts.worst_case import worst_case
from guarita.router.generation import Attempt, Generation
from guarita.router.tab import Quote, Tab
from guarita.store.database import Database, DatabaseUnavailable
from guarita.wire.errors import GatewayError

# An answer that was paid for waits this long for the ledger, which is enough for a database to restart.
RECORD_SECONDS = 15.0


def unavailable() -> GatewayError:
    """The cause is for the operator's log: it names hosts and files."""
    message = "The gateway's database is down or full, so it cannot account for requests. Try again shortly."
    return GatewayError(503, "unavailable", message, retry_after=2)


class KeyTab(Tab):
    def __init__(self, key: Key, db: Database, budgets: Budgets, ledger: Ledger) -> None:
        self.secret = key.secret
        self._key = key
        self._db = db
        self._budgets = budgets
        self._ledger = ledger
        self._purse: Purse | None = None
        self._reserved = self._spent = 0

    def admit(self, model_id: str) -> None:
        if (models := self._key.models) and not self._key.allows(model_id):
            message = f"This key may not use {model_id}. It may use {', '.join(models[:20])}."
            raise GatewayError(403, "permission_denied", message, param="model")

    async def reserve(self, generation: Generation, quote: Quote) -> int | None:
        key, endpoint = self._key, quote.endpoint
        if key.budget is None:
            return quote.max_tokens
        if endpoint.price is None:
            message = (
                f"{endpoint.model_id} has no known price at {endpoint.provider.name}, so a key with a budget cannot use"
                " it. Give it a `price` in guarita.toml, or choose another model."
            )
            raise GatewayError(403, "permission_denied", message, param="model")
        case = worst_case(quote, endpoint.price)
        if not (case.prompt or case.per_token):
            return quote.max_tokens
        if self._reserved:  # For an attempt that was never sent.
            self._release(0)
        budgets = self._budgets
        self._purse = purse = budgets.purse(key.id)
        try:
            while True:
                self._reserved, cap = purse.take(key, case) or await purse.wait_for(case, self._spent)
                at_stake = min(self._spent + self._reserved, MOST_COST)
                place = endpoint.tag, endpoint.model_id, endpoint.provider.slug
                hold = generation.id, key.id, budgets.holder, generation.created, *place, at_stake
                await self._db.write((budgets.hold, hold))
                if time.monotonic() < purse.good_until:
                    return cap
                self._release(0)  # The process stalled, and its lease may have gone to others.
        except DatabaseUnavailable:
            self._release(0)
            raise unavailable() from None

    def settle(self, attempt: Attempt) -> None:
        if self._reserved:
            self._release(attempt.cost or 0)

    async def close(self, generation: Generation) -> None:
        if self._reserved:
            self._release(0)
        row = to_row(self._key.id, generation)
        try:
            await self._db.write((self._ledger.add, row))
        except asyncio.CancelledError:
            self._ledger.insist(row, self._recorded)
            raise
        except Exception:
            landed = self._ledger.insist(row, self._recorded)
            if generation.status < 400:  # A failure need not wait to be told.
                await asyncio.wait([landed], timeout=RECORD_SECONDS)
                if not (landed.done() and landed.result()):
                    raise unavailable() from None
        else:
            self._recorded()

    def _release(self, cost: int) -> None:
        if self._purse:
            self._purse.release(self._reserved - cost)
            self._reserved = 0
            self._spent += cost

    def _recorded(self) -> None:
        if self._purse:
            self._purse.recorded(self._spent)
