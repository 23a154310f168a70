import asyncio
import time
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from sqlalchemy import event, select

from guarita.accounts import budgets, create_key, purse, update_key
from guarita.accounts.worst_case import worst_case
from guarita.catalog.prices import Price
from guarita.router.tab import Quote
from guarita.store.tables import holds, leases
from guarita.wire.errors import GatewayError
from guarita.wire.tokens import Tokens
from tests.accounts.traffic import COST, SMALL, UNPRICED, USD, Call, eventually, ledger_totals, request, status_of

ONE_REQUEST = Decimal("0.007")  # A request with max_tokens=100 reserves $0.006.


@given(
    price=st.builds(Price, st.integers(0, 10**8), st.integers(0, 10**9)),
    limits=st.tuples(st.none() | st.integers(1, 10**6), st.none() | st.integers(1, 10**5)),
    prompt_bytes=st.integers(1, 10**6),
    max_tokens=st.none() | st.integers(1, 10**6),
    beyond=st.integers(0, 10**15),
    reserved=st.integers(0, 10**15),
)
def test_a_reservation_covers_whatever_may_be_written(price, limits, prompt_bytes, max_tokens, beyond, reserved):
    context, max_output = limits
    endpoint = replace(SMALL, price=price, context_length=context, max_output=max_output)
    case = worst_case(Quote(endpoint, prompt_bytes, 0, max_tokens), price)
    left = case.least + beyond
    amount, cap = case.fit(left, left - reserved)
    written = min(cap or 10**6, max_output or context or 10**6)
    assert price.cost(Tokens(min(prompt_bytes, context or 10**6), written), 0) <= amount <= left
    assert cap == max_tokens or (max_tokens is None and cap >= 16)


async def test_a_small_budget_caps_the_output_and_ends_in_a_402(db, accounts):
    token = create_key(db, "small", budget=Decimal("0.02"))
    call = await Call.open(accounts, token, None)
    assert call.cap == (20_000 - 1500 * 3) // 15
    await call.finish(182, call.cap)
    with pytest.raises(GatewayError, match=r"\$0.003959 left of its total budget of \$0.02") as caught:
        await request(accounts, token, max_tokens=None)
    assert caught.value.status == 402


async def test_an_unaffordable_max_tokens_is_told_what_would_do(db, accounts):
    token = create_key(db, "small", budget=Decimal("0.02"))
    with pytest.raises(GatewayError, match="Lower `max_tokens` to 1033"):
        await request(accounts, token, max_tokens=1034)
    assert (await request(accounts, token, max_tokens=1033)).cost == COST


async def test_requests_without_max_tokens_run_side_by_side(db, accounts):
    token = create_key(db, "dollar", budget=Decimal(1))
    calls = await asyncio.gather(*(Call.open(accounts, token, None) for _ in range(10)))
    assert all(4096 <= call.cap < 64_000 for call in calls)
    assert (await Call.open(accounts, create_key(db, "rich", budget=Decimal(100)), None)).cap is None


async def test_reserved_money_means_a_wait_or_a_429_never_a_402(db, accounts, start, monkeypatch):
    token = create_key(db, "one", budget=ONE_REQUEST)
    other = await start(db)
    first = await Call.open(accounts, token)
    monkeypatch.setattr(purse, "WAIT_SECONDS", 0.05)
    assert [await status_of(request(each, token)) for each in (accounts, other)] == [429, 429]
    monkeypatch.setattr(purse, "WAIT_SECONDS", 20)
    second = asyncio.create_task(request(other, token))
    await asyncio.sleep(0.05)
    await first.finish()
    await second
    assert await status_of(request(accounts, token)) == 402


async def test_an_idle_server_gives_its_lease_to_one_that_needs_it(db, accounts, start):
    token = create_key(db, "shared", budget=Decimal("0.1"))
    await request(accounts, token)
    assert await status_of(request(await start(db), token, max_tokens=6300)) == 200  # All that is left.


async def test_steady_traffic_seldom_renews_its_lease(db, accounts):
    token = create_key(db, "busy", budget=Decimal(1000))
    locks = []
    event.listen(db.engine, "before_cursor_execute", lambda *args: locks.append("guarita_keys.id = " in args[2]))

    async def client():
        for _ in range(30):
            await request(accounts, token)

    await asyncio.gather(*(client() for _ in range(20)))
    assert 1 <= sum(locks) <= 5
    assert (await ledger_totals(db)).cost == 600 * COST


async def test_each_attempt_is_charged_before_the_next_is_allowed(db, accounts):
    call = await Call.open(accounts, create_key(db, "retries", budget=ONE_REQUEST))
    call.settle(1000, 100)
    assert await status_of(call.reserve()) == 402


async def test_a_new_budget_counts_what_was_spent_before(db, accounts):
    token = create_key(db, "late")
    await asyncio.gather(*(request(accounts, token) for _ in range(10)))
    for budget, status in ((Decimal("0.01"), 402), (Decimal(5), 200), (Decimal("0.01"), 402), (None, 200)):
        update_key(db, "late", budget=budget)
        await accounts.refresh()
        assert await status_of(request(accounts, token)) == status


@pytest.mark.parametrize(
    ("period", "statuses"), [("daily", [200, 200]), ("monthly", [402, 200]), ("total", [402, 402])]
)
async def test_budgets_reset_at_midnight_utc(db, accounts, monkeypatch, period, statuses):
    def travel(*when):
        monkeypatch.setattr(time, "time", datetime(*when, tzinfo=UTC).timestamp)

    token = create_key(db, "periodic", budget=Decimal("0.0065"), period=period)
    travel(2090, 1, 30, 23, 59, 59)
    assert [await status_of(request(accounts, token)) for _ in range(2)] == [200, 402]
    for day, status in zip([(1, 31), (2, 1)], statuses, strict=True):
        travel(2090, *day)
        assert await status_of(request(accounts, token)) == status


async def test_a_model_with_no_price_is_only_for_keys_without_a_budget(db, accounts):
    assert await status_of(request(accounts, create_key(db, "a", budget=Decimal(9)), endpoint=UNPRICED)) == 403
    await request(accounts, create_key(db, "b"), endpoint=UNPRICED)
    assert (await ledger_totals(db)).unpriced == 1


@pytest.mark.parametrize("turns", [1, 2, 3])
async def test_cancelled_callers_are_recorded_once_and_leave_nothing_held(db, accounts, monkeypatch, turns):
    monkeypatch.setattr(budgets, "IDLE_SECONDS", 0)
    token = create_key(db, "leaver", budget=ONE_REQUEST)
    call = await Call.open(accounts, token)
    for work in (request(accounts, token), call.finish()):
        task = asyncio.create_task(work)
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()

    async def all_given_back():
        return await db.read(lambda conn: not conn.execute(select(leases)).all() + conn.execute(select(holds)).all())

    await eventually(all_given_back)
    found = await ledger_totals(db)
    assert (found.requests, found.cost) == (1, COST)


async def test_sums_pass_the_end_of_64_bits(db, accounts):
    token = create_key(db, "vast", budget=Decimal(20_000_000))
    dear = replace(SMALL, price=Price(0, 100 * USD))
    for _ in range(3):
        await (await Call.open(accounts, token, 64_000, dear)).finish(1, 64_000)
    assert (await ledger_totals(db)).cost == 19_200_000 * USD
    assert await status_of(Call.open(accounts, token, 64_000, dear)) == 402


async def test_a_reservation_that_was_never_used_is_released(db, accounts):
    token = create_key(db, "one", budget=ONE_REQUEST)
    call = await Call.open(accounts, token)
    await call.reserve()
    await call.tab.close(call.generation)
    assert await status_of(request(accounts, token)) == 200
