import asyncio
import json
import threading
from decimal import Decimal
from functools import partial

import pytest
from sqlalchemy import text

from guarita import Conflict, DidNotHappen, Happened, NotFound, Proposal, Rejected, Timing, Toolbox, anyone, tool
from guarita.store.database import Database
from guarita.tools import effects, functions, retention
from tests.support.refunds import ANA, calls, refund_tool

ORDER = {"order_id": "1"}


@pytest.fixture
def database(database_url):
    with Database(database_url) as database:
        yield database


async def call(toolbox, name="refund", arguments=ORDER, *, deps=None, request_id=None):
    return await toolbox.flow(principal=ANA, deps=deps, request_id=request_id).run(calls((name, arguments)))


async def outcome(*args, **kwargs):
    return (await call(*args, **kwargs)).calls[0].outcome


async def until(database, state):
    async with asyncio.timeout(10):
        while not (found := await database.read(partial(effects.list_effects, state=state))):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return found[0]


def write(function, **options):
    return tool.write(authorize=anyone, same_action=[], confirm=False, name="pay", **options)(function)


async def test_a_reworded_repeat_gets_the_stored_result(database, shop):
    async with Toolbox([refund_tool(confirm=False)], database=database) as toolbox:
        for note in ("broken", "it arrived broken"):
            batch = await call(toolbox, arguments={**ORDER, "note": note}, deps=shop, request_id="r")
    told = json.loads(batch.calls[0].content)
    assert (told["data"], told["arguments"]["note"], "repeat" in told) == ({"refunded": "1"}, "broken", True)
    assert (len(shop.refunds), len(batch.effects), batch.calls[0].executed) == (1, 1, False)


@pytest.mark.parametrize("repeatable", [False, True])
async def test_another_flow_needs_a_confirmation_unless_repeating_is_harmless(database, shop, repeatable):
    async with Toolbox([refund_tool(confirm=False, repeatable=repeatable)], database=database) as toolbox:
        batches = [await call(toolbox, deps=shop) for _ in range(2)]
    assert [asked.why for asked in batches[1].pending] == ([] if repeatable else ["already_done"])
    assert len(shop.refunds) == 1 + repeatable


async def test_other_terms_in_one_flow_need_a_confirmation_and_get_a_new_key(database):
    paid = []

    def pay(ctx, amount: Decimal) -> None:
        paid.append((ctx.confirmed.amount, ctx.idempotency_key))

    async with Toolbox([write(pay, propose=lambda ctx, amount: Proposal("Pay", amount))], database=database) as toolbox:
        for amount in ("10", "10.00", "20"):
            batch = await call(toolbox, "pay", {"amount": amount}, request_id="r")
        assert len(paid) == 1
        await toolbox.confirm(batch.pending[0].id, principal=ANA)
    assert [amount for amount, _ in paid] == [10, 20]
    assert paid[0][1] != paid[1][1]


async def test_a_refusal_frees_the_action_but_spends_its_confirmation(database, shop):
    failures = [Rejected("Not today.")]

    async def refuse_once(proceed, ctx, arguments):
        if failures:
            raise failures.pop()
        return await proceed()

    async with Toolbox([refund_tool().wrap(refuse_once)], database=database) as toolbox:
        for expected in ("rejected", "ok"):
            [asked] = (await call(toolbox, deps=shop)).pending
            for _ in range(2):
                assert (await toolbox.confirm(asked.id, principal=ANA, deps=shop)).calls[0].outcome == expected
    assert len(shop.refunds) == 1


async def test_calls_at_once_share_one_effect_under_a_renewed_lease(database):
    paid = []

    async def pay() -> str:
        paid.append(1)
        await asyncio.sleep(1.2)
        return "paid"

    async with Toolbox([write(pay)], database=database, timing=Timing(lease=0.9)) as toolbox:
        batches = await asyncio.gather(*(call(toolbox, "pay", {}) for _ in range(6)))
    assert (paid, {batch.calls[0].data for batch in batches}) == ([1], {"paid"})


async def test_a_blocking_write_that_outlives_its_timeout_is_unknown_until_it_ends(database):
    release, paid = threading.Event(), []

    def pay() -> str:
        release.wait(20)
        paid.append(1)
        return "paid"

    slow = write(pay, timeout=0.1, reconcile=lambda ctx: DidNotHappen())
    async with Toolbox([slow], database=database, timing=Timing(settle_after=0)) as toolbox:
        batch = await call(toolbox, "pay", {}, request_id="r")
        assert (batch.calls[0].outcome, batch.effects, len(batch.unsettled)) == ("unknown", [], 1)
        stuck = await until(database, "unknown")
        assert await outcome(toolbox, "pay", {}) == "unknown"  # The thread is at work, so `reconcile` is too early.
        with pytest.raises(Conflict, match="still be at work"):
            await database.run(partial(effects.settle, effect_id=stuck.id, happened=False, by="op", reason="None seen"))
        release.set()
        await until(database, "done")
        assert (await call(toolbox, "pay", {}, request_id="r")).calls[0].data == "paid"
    assert paid == [1]


async def test_a_hung_read_does_not_keep_a_write_from_its_thread(database, monkeypatch):
    monkeypatch.setattr(functions, "MAX_THREADS", 1)
    release, paid = threading.Event(), []

    @tool.read(authorize=anyone, timeout=0.05)
    def track() -> bool:
        return release.wait(20)

    def pay() -> None:
        paid.append(1)

    async with Toolbox([track, write(pay)], database=database) as toolbox:
        outcomes = [await outcome(toolbox, name, {}) for name in ("track", "track", "pay")]
        release.set()
    assert (outcomes, paid) == (["unavailable", "unavailable", "ok"], [1])


async def test_a_write_with_no_free_thread_is_not_claimed_and_can_be_confirmed_again(database, monkeypatch):
    monkeypatch.setattr(functions, "MAX_THREADS", 1)
    release, paid = threading.Event(), []

    @tool.write(authorize=anyone, same_action=["order_id"], propose=lambda order_id: Proposal(order_id))
    def refund(order_id: str) -> None:
        release.wait(20)
        paid.append(order_id)

    async with Toolbox([refund], database=database) as toolbox:
        first, second = [(await call(toolbox, arguments={"order_id": n})).pending[0].id for n in "12"]
        paying = asyncio.create_task(toolbox.confirm(first, principal=ANA))
        await until(database, "running")
        turned_away = await toolbox.confirm(second, principal=ANA)
        assert (turned_away.calls[0].outcome, turned_away.unsettled) == ("unavailable", [])
        release.set()
        await paying
        assert (await toolbox.confirm(second, principal=ANA)).calls[0].outcome == "ok"
    assert paid == ["1", "2"]


@pytest.mark.parametrize("turns", range(1, 5))
async def test_a_write_cancelled_just_after_its_claim_is_done_or_free_to_run(database, monkeypatch, turns):
    paid, run = [], Database.run

    async def cancelling(self, work, *, durable=False):
        result = await run(self, work, durable=durable)
        if getattr(work, "func", None) is effects.claim:
            later = calling.cancel
            for _ in range(turns - 1):
                later = partial(asyncio.get_running_loop().call_soon, later)
            later()
        return result

    def pay() -> None:
        paid.append(1)

    monkeypatch.setattr(Database, "run", cancelling)
    async with Toolbox([write(pay)], database=database) as toolbox:
        calling = asyncio.create_task(call(toolbox, "pay", {}))
        await asyncio.wait([calling])
    [effect] = await database.read(effects.list_effects)
    assert (effect.state, paid) in (("done", [1]), ("failed", []))


async def test_a_waiting_call_is_told_that_the_action_is_in_progress(database):
    release = asyncio.Event()

    async def pay() -> None:
        await release.wait()

    async with Toolbox([write(pay)], database=database, timing=Timing(wait=0.05)) as toolbox:
        first = asyncio.create_task(outcome(toolbox, "pay", {}))
        await until(database, "running")
        assert await outcome(toolbox, "pay", {}) == "in_progress"
        release.set()
        assert await first == "ok"


@pytest.mark.parametrize(
    ("finding", "expected", "attempts"),
    [
        (Happened("found"), "ok", 1),
        (DidNotHappen(), "ok", 2),
        (None, "unknown", 1),
        (False, "unknown", 1),
        (NotFound(), "unknown", 1),
    ],
)
async def test_reconcile_settles_an_unknown_effect(database, finding, expected, attempts):
    keys, looked = [], []

    def pay(ctx, note: str) -> str:
        keys.append(ctx.idempotency_key)
        if len(keys) == 1:
            raise ConnectionError
        return "paid"

    def reconcile(ctx, note):
        looked.append((ctx.idempotency_key, note))
        if isinstance(finding, Exception):
            raise finding
        return finding

    async with Toolbox([write(pay, reconcile=reconcile)], database=database, timing=Timing(settle_after=0)) as toolbox:
        assert await outcome(toolbox, "pay", {"note": "first"}) == "unknown"
        assert await outcome(toolbox, "pay", {"note": "second"}) == expected
    assert (len(keys), looked) == (attempts, [(keys[0], "first")])


async def test_a_write_with_an_unreadable_result_is_still_done(database):
    def pay() -> int:
        return object()

    async with Toolbox([write(pay)], database=database) as toolbox:
        batch = await call(toolbox, "pay", {})
    assert (batch.calls[0].outcome, len(batch.effects)) == ("ok", 1)


async def test_a_transactional_tool_commits_with_its_record_or_not_at_all(database):
    failures = [ValueError("late")]

    def pay(ctx) -> None:
        ctx.connection.execute(text("INSERT INTO payments VALUES (1)"))
        if failures:
            raise failures.pop()

    await database.run(lambda conn: conn.execute(text("CREATE TABLE payments (n int)")))
    async with Toolbox([write(pay, transactional=True)], database=database) as toolbox:
        assert [await outcome(toolbox, "pay", {}, request_id="r") for _ in range(3)] == ["error", "ok", "ok"]
    assert await database.read(lambda conn: conn.scalar(text("SELECT count(*) FROM payments"))) == 1


async def test_a_transactional_tool_that_is_overtaken_rolls_back(postgres_url):
    release, attempts = threading.Event(), []

    def pay(ctx) -> None:
        attempts.append(1)
        ctx.connection.execute(text("INSERT INTO payments VALUES (1)"))
        if len(attempts) == 1:
            release.wait(20)

    with Database(postgres_url) as database:
        await database.run(lambda conn: conn.execute(text("CREATE TABLE payments (n int)")))
        async with Toolbox([write(pay, transactional=True, timeout=0.5)], database=database) as toolbox:
            assert await outcome(toolbox, "pay", {}) == "unknown"
            await until(database, "unknown")
            assert await outcome(toolbox, "pay", {}) == "ok"
            release.set()
        assert await database.read(lambda conn: conn.scalar(text("SELECT count(*) FROM payments"))) == 1


async def test_settled_effects_expire_and_unknown_ones_never_do(database, shop):
    tools = [refund_tool(confirm=False), write(lambda: 1 / 0)]
    async with Toolbox(tools, database=database, timing=Timing(keep_effects=0.01)) as toolbox:
        assert [await outcome(toolbox, deps=shop), await outcome(toolbox, "pay", {})] == ["ok", "unknown"]
        await asyncio.sleep(0.02)
        await database.run(retention.sweep)
    assert [effect.state for effect in await database.read(effects.list_effects)] == ["unknown"]


async def test_erasing_makes_nothing_repeatable_and_loses_no_unknown_effect(database, shop):
    async with Toolbox([refund_tool(confirm=False), write(lambda: 1 / 0)], database=database) as toolbox:
        await call(toolbox, deps=shop, request_id="r")
        await call(toolbox, "pay", {})
        erasure = await toolbox.erase(ANA)
        assert (erasure.effects, [effect.principal for effect in erasure.unsettled]) == (1, ["ana"])
        settle = partial(effects.settle, effect_id=erasure.unsettled[0].id, happened=True, by="op", reason="ana got it")
        await database.run(settle)
        assert "ana" not in repr(await database.read(effects.list_effects))
        assert await outcome(toolbox, deps=shop, request_id="r") == "ok"
        assert await outcome(toolbox, deps=shop) == "needs_confirmation"
    assert len(shop.refunds) == 1


async def test_sensitive_arguments_are_kept_only_while_they_may_be_needed(database, shop):
    async with Toolbox([refund_tool(sensitive=["note"])], database=database) as toolbox:
        wrong = await call(toolbox, arguments={**ORDER, "notes": "pin 7777"}, deps=shop)
        asked = await call(toolbox, arguments={**ORDER, "note": "pin 7777"}, deps=shop)
        done = await toolbox.confirm(asked.pending[0].id, principal=ANA, deps=shop)
        assert "pin 7777" not in repr([wrong, asked, done, await toolbox.export(ANA)])
    assert done.effects[0].arguments == {"order_id": "1", "note": "[redacted]"}
