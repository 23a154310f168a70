"""One process's money for one key: reservations come out of its lease, and wait when that runs short."""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection

from guarita.accounts.keys import Key
from guarita.accounts.leases import Standing, read_standing, write_lease
from guarita.accounts.worst_case import USUAL_REPLY, WorstCase
from guarita.store.database import Database
from guarita.wire.errors import GatewayError
from guarita.wire.money import Picos, format_usd, to_usd

LEASE_SECONDS = 10.0  # A holder that is silent for this long is taken for dead. It stops spending at half of it.
WAIT_SECONDS = 3.0  # For money that other requests have reserved.
POLL_SECONDS = 0.1  # For money that another process may have let go.

Grant = tuple[Picos, int | None]  # The amount reserved, and the output limit.


class Ask(NamedTuple):
    case: WorstCase
    spent: Picos  # By the same request's earlier attempts.
    deadline: float
    answer: "asyncio.Future[Grant]"


class Purse:
    def __init__(self, db: Database, key_id: str, holder: str) -> None:
        self.spare = 0  # Leased and free to reserve.
        self.owed = 0  # Reserved, or spent and not yet in the ledger.
        self.leased = False  # The database may have a lease for it.
        self.contested = False
        self.good_until = 0.0
        self.last_used = time.monotonic()
        self.renewing: asyncio.Task[None] | None = None
        self._db = db
        self._key_id = key_id
        self._holder = holder
        self._version = -1
        self._left = 0  # Of the budget, as far as this process knows.
        self._appetite = 0  # How much to lease beyond what is asked for.
        self._renewed = 0.0
        self._asks: list[Ask] = []
        self._stirred = asyncio.Event()

    def take(self, key: Key, case: WorstCase) -> Grant | None:
        """Reserves without the database, where the lease allows."""
        self.last_used = now = time.monotonic()
        if now >= self.good_until or key.version > self._version or self._asks:
            return None
        return self._take_spare(case)

    def _take_spare(self, case: WorstCase) -> Grant | None:
        if self._left <= case.prompt:
            return None
        grant = amount, cap = case.fit(self._left, self._left - self.owed)
        if amount > self.spare or (cap != case.max_tokens and (cap or 0) < USUAL_REPLY):
            return None  # A tight cap is worked out only from fresh figures.
        self.spare -= amount
        self.owed += amount
        return grant

    async def wait_for(self, case: WorstCase, spent: Picos) -> Grant:
        answer: asyncio.Future[Grant] = asyncio.get_running_loop().create_future()
        self._asks.append(Ask(case, spent, time.monotonic() + WAIT_SECONDS, answer))
        self.renew()
        try:
            return await answer
        except asyncio.CancelledError:
            if answer.done() and not answer.cancelled() and not answer.exception():
                self.release(answer.result()[0])
            raise

    def release(self, amount: Picos) -> None:
        """Gives back what an attempt did not use. The amount is negative where a provider overran its limits."""
        self.spare += amount
        self.owed -= amount
        if self._asks or self.contested or (amount < 0 and self.spare < 0):
            self.renew()

    def recorded(self, cost: Picos) -> None:
        self.owed -= cost
        self._left -= cost
        if self._asks or self.contested:
            self.renew()

    def renew(self) -> None:
        """Serves those who wait. With none waiting, it gives back all that is spare."""
        self._stirred.set()
        if self.renewing is None:
            self.renewing = asyncio.create_task(self._serve())

    async def _serve(self) -> None:
        try:
            while self._stirred.is_set() or self._asks:
                self._stirred.clear()
                if await self._renew_once():
                    await asyncio.sleep(POLL_SECONDS / 20)  # Lets a burst of releases share the next renewal.
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._stirred.wait(), POLL_SECONDS)
        except Exception as error:
            self.good_until = 0.0
            asks, self._asks = self._asks, []
            for ask in asks:
                if not ask.answer.done():
                    ask.answer.set_exception(error)
        finally:
            self.renewing = None

    async def _renew_once(self) -> bool:
        """Returns whether some are still waiting for money."""
        began = time.monotonic()
        asks = [ask for ask in self._asks if not ask.answer.done()]
        seen, owed, self.spare = len(self._asks), self.owed, 0
        # A lease that runs out within seconds was too small.
        appetite = self._appetite * 2 if began - self._renewed < LEASE_SECONDS else self._appetite // 2
        self._renewed, self.leased = began, True

        def work(conn: Connection) -> tuple[Standing, list[Grant | GatewayError | None], Picos, Picos]:
            standing = read_standing(conn, self._key_id, self._holder)
            room = standing.left - standing.leased - owed
            answers, granted = _share_out(asks, standing, owed, room)
            wanting = None in answers
            extra = 0
            if granted and not wanting and not standing.contested:
                extra = min(max(appetite, 8 * granted), (room - granted) // (3 + standing.others))
            write_lease(conn, standing, self._holder, owed + granted + extra, wanting)
            return standing, answers, granted + extra, min(room, 0)

        standing, answers, gained, overdrawn = await self._db.run(work)
        self.spare += gained + overdrawn
        self.leased = bool(owed or gained or None in answers)
        self.contested = standing.contested
        self.good_until = began + LEASE_SECONDS / 2
        self._version, self._left, self._appetite = standing.key.version, standing.left, gained or self._appetite
        waiting = []
        for ask, answer in zip(asks, answers, strict=True):
            if answer is None:
                waiting.append(ask)
            elif ask.answer.done():
                continue
            elif isinstance(answer, GatewayError):
                ask.answer.set_exception(answer)
            else:
                self.spare -= answer[0]
                self.owed += answer[0]
                ask.answer.set_result(answer)
        self._asks[:seen] = waiting
        if gained and not waiting and not self.contested:
            # Those who came meanwhile share the new lease. Else steady traffic would renew it without end.
            self._asks = [ask for ask in self._asks if not self._answer_from_spare(ask)]
            self._stirred.clear()
        return bool(waiting)

    def _answer_from_spare(self, ask: Ask) -> bool:
        if not ask.answer.done() and (grant := self._take_spare(ask.case)):
            ask.answer.set_result(grant)
        return ask.answer.done()


def _share_out(
    asks: list[Ask], standing: Standing, owed: Picos, room: Picos
) -> tuple[list[Grant | GatewayError | None], Picos]:
    """Answers each ask in its turn, or leaves None where it must wait."""
    answers: list[Grant | GatewayError | None] = []
    granted, now = 0, time.monotonic()
    for case, spent, deadline, _ in asks:
        left = standing.left - spent
        if left < case.least:
            answers.append(_out_of_money(standing.key, max(left, 0), case))
            continue
        grant = case.fit(left, min(left, standing.left - owed - granted))
        if granted + grant[0] <= room:
            granted += grant[0]
            answers.append(grant)
        else:
            answers.append(None if now < deadline else _all_reserved(left))
    return answers, granted


def _out_of_money(key: Key, left: Picos, case: WorstCase) -> GatewayError:
    affordable = (left - case.prompt) // case.per_token if case.max_tokens and case.per_token else 0
    advice = f"Lower `max_tokens` to {affordable} or leave it out" if affordable > 0 else "Send a shorter request"
    resets = {"daily": " It resets at 00:00 UTC.", "monthly": " It resets on the 1st, at 00:00 UTC."}
    message = (
        f"This key has ${format_usd(left)} left of its {key.period} budget of ${format_usd(key.budget or 0)}, and this"
        f" request could cost ${format_usd(case.least)}. {f'{advice}, or ask' if left else 'Ask'} for a higher budget."
        f"{resets.get(key.period, '')}"
    )
    return GatewayError(402, "payment_required", message, metadata={"limit_remaining": to_usd(left)})


def _all_reserved(left: Picos) -> GatewayError:
    message = (
        f"This key has ${format_usd(left)} left, but its other requests have it reserved. Try again shortly."
        " Setting `max_tokens` makes each reserve less."
    )
    return GatewayError(429, "rate_limit_exceeded", message, retry_after=1)
