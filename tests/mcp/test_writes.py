import asyncio
import json
import os
import signal
from decimal import Decimal

import pytest

from guarita import Agent, DidNotHappen, Happened, Proposal, Rejected, Toolbox, anyone
from guarita.testing import Call, ScriptedModel
from tests.support.processes import eventually
from tests.support.refunds import ANA, BOB, calls

everywhere = pytest.mark.parametrize("orders", ["stdio", "http", "legacy"], indirect=True)


def refund(server, **options):
    async def describe(ctx, order_id):
        order = await server.query("order", {"order_id": order_id})
        return Proposal(f"Refund order {order_id}", amount=Decimal(order["total"]), currency="BRL")

    supply = {"amount": lambda ctx: ctx.confirmed.amount, "customer": lambda ctx: ctx.principal.id}
    terms = {"authorize": lambda ctx: ctx.principal.id == "ana", "propose": describe, "supply": supply}
    return server.write("refund", same_action=["order_id"], **terms | options)


def unconfirmed(server, **options):
    return server.write("refund", authorize=anyone, same_action=["order_id"], confirm=False, untrusted=False, **options)


async def ask(toolbox, principal=ANA, **arguments):
    return await toolbox.flow(principal=principal, history=[]).run(calls(("refund", {"order_id": "1", **arguments})))


async def outcome(toolbox, **arguments):
    return (await ask(toolbox, **arguments)).calls[0].outcome


@everywhere
async def test_a_write_waits_for_a_yes_and_happens_once_whatever_the_hints_say(server, orders, sqlite_url):
    async with Toolbox([refund(server)], database=sqlite_url) as toolbox:
        assert await outcome(toolbox, principal=BOB) == "forbidden"
        assert await outcome(toolbox, amount="9000") == "invalid_arguments"
        [asked] = (await ask(toolbox)).pending
        assert orders.refunds == []
        batches = await asyncio.gather(*(toolbox.confirm(asked.id, principal=ANA) for _ in range(4)))
    assert [batch.calls[0].data for batch in batches] == ["Refunded."] * 4
    key = batches[0].effects[0].idempotency_key
    assert orders.refunds == [{"order_id": "1", "amount": "50.00", "customer": "ana", "key": key}]


@pytest.mark.parametrize("then", ["error", "protocol_error", "hang"])
async def test_a_failure_after_sending_is_unknown_and_is_not_sent_again(server, orders, sqlite_url, then):
    async with Toolbox([unconfirmed(server, timeout=1 if then == "hang" else 30)], database=sqlite_url) as toolbox:
        first = await ask(toolbox, then=then)
        assert [first.calls[0].outcome, await outcome(toolbox)] == ["unknown", "unknown"]
        assert "hunter2" not in first.calls[0].content + json.dumps(await toolbox.export(ANA))
        assert (await server.query("order", {"order_id": "1"}))["total"] == "50.00"
    assert len(orders.refunds) == 1


async def test_only_the_application_can_say_that_an_error_means_nothing_happened(server, orders, sqlite_url):
    tool = unconfirmed(server, refusal=lambda text: Rejected(text) if text.startswith("Too late") else None)
    async with Toolbox([tool], database=sqlite_url) as toolbox:
        [refused] = (await ask(toolbox, then="refuse")).calls
        assert json.loads(refused.content) == {"ok": False, "error": "rejected", "message": "Too late to refund."}
        assert await outcome(toolbox, then="error") == "unknown"
    assert len(orders.refunds) == 1


@everywhere
async def test_a_server_that_dies_in_a_write_is_reconciled_on_a_new_session(server, orders, sqlite_url):
    async def find(ctx):
        made = await server.query("refunds")
        return Happened("Refunded.") if any(each["key"] == ctx.idempotency_key for each in made) else DidNotHappen()

    async with Toolbox([refund(server, reconcile=find)], database=sqlite_url) as toolbox:
        [asked] = (await ask(toolbox, then="die")).pending
        assert (await toolbox.confirm(asked.id, principal=ANA)).calls[0].outcome == "unknown"
        orders.stop()
        orders.start()
        assert (await toolbox.confirm(asked.id, principal=ANA)).calls[0].outcome == "ok"
    assert len(orders.refunds) == 1


@everywhere
async def test_a_restart_between_calls_costs_nothing(server, orders, sqlite_url):
    async with Toolbox([unconfirmed(server)], database=sqlite_url) as toolbox:
        orders.kill()
        orders.start()
        assert await asyncio.gather(*(outcome(toolbox, order_id=n) for n in "123")) == ["ok"] * 3
    assert len(orders.refunds) == 3


async def test_a_write_that_was_never_sent_may_be_tried_again(server, orders, sqlite_url):
    async with Toolbox([unconfirmed(server, timeout=2)], database=sqlite_url) as toolbox:
        (orders.folder / "stall").touch()
        assert await outcome(toolbox) == "unavailable"
        orders.kill()
        assert await outcome(toolbox) == "unavailable"
        orders.forget()
        orders.start()
        assert await outcome(toolbox) == "ok"
        await server.close()
        assert await outcome(toolbox, order_id="2") == "unavailable"
    assert len(orders.refunds) == 1


async def test_a_failed_supplier_sends_nothing(server, orders, sqlite_url):
    async with Toolbox([unconfirmed(server, supply={"amount": lambda ctx: 1 / 0})], database=sqlite_url) as toolbox:
        assert await outcome(toolbox) == "unavailable"
    assert orders.refunds == []


OWN_WORDS = {"authorize": anyone, "description": "Look up an order.", "parameters": {"required": ["order_id"]}}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"authorize": anyone}, "needs_confirmation"),
        ({"authorize": anyone, "description": "The schema still has the server's words."}, "needs_confirmation"),
        ({"authorize": anyone, "untrusted": False}, "ok"),
        (OWN_WORDS, "ok"),
    ],
)
async def test_a_servers_descriptions_are_untrusted_text(server, orders, sqlite_url, options, expected):
    tools = [server.read("order", **options), unconfirmed(server)]
    async with Agent(ScriptedModel([Call("refund", {"order_id": "1"}), "Done."]), tools, database=sqlite_url) as agent:
        run = await agent.run("Hi", principal=ANA)
    assert (run.calls[0].outcome, len(orders.refunds)) == (expected, expected == "ok")


async def test_after_a_result_even_an_unconfirmed_write_asks(server, orders, sqlite_url):
    model = ScriptedModel([Call("order", {"order_id": "1"}), Call("refund", {"order_id": "1"})])
    async with Agent(model, [server.read("order", **OWN_WORDS), unconfirmed(server)], database=sqlite_url) as bot:
        run = await bot.run("Where is order 1?", principal=ANA)
    assert [asked.why for asked in run.pending] == ["untrusted_text"]
    assert orders.refunds == []


async def test_a_default_cannot_make_two_actions_of_one(server, orders, sqlite_url):
    tool = server.write("credit", authorize=anyone, same_action=["order_id", "kind"], confirm=False, untrusted=False)
    async with Toolbox([tool], database=sqlite_url) as toolbox:
        both = calls(("credit", {"order_id": "1"}), ("credit", {"order_id": "1", "kind": "full"}))
        await toolbox.flow(principal=ANA).run(both)
    assert len(orders.refunds) == 1


def test_synchronous_use(orders, sqlite_url):
    model = ScriptedModel([Call("refund", {"order_id": "1"}), "Done."])
    with orders.client() as server, Agent(model, [refund(server)], database=sqlite_url) as agent:
        run = agent.run_sync("Refund order 1", principal=ANA)
        assert agent.confirm_sync(run.pending[0].id, principal=ANA).text == "Done."
    assert len(orders.refunds) == 1


@pytest.mark.parametrize("orders", ["http", "legacy"], indirect=True)
async def test_closing_the_server_under_a_write_leaves_it_unknown(server, orders, sqlite_url):
    async with Toolbox([unconfirmed(server)], database=sqlite_url) as toolbox:
        writing = asyncio.create_task(outcome(toolbox, then="hang"))
        await asyncio.to_thread(eventually, lambda: orders.refunds)
        await server.close()
        assert await writing == "unknown"
    assert len(orders.refunds) == 1


@everywhere
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_makes_its_own_connection(orders, sqlite_url):
    def refunded(order_id):
        batch = toolbox.flow(principal=ANA, history=[]).run_sync(calls(("refund", {"order_id": order_id})))
        return batch.calls[0].outcome == "ok"

    with orders.client() as server, Toolbox([unconfirmed(server)], database=sqlite_url) as toolbox:
        if (child := os.fork()) == 0:
            signal.alarm(60)
            try:
                done = refunded("1")
                server.__exit__()
                os._exit(not done)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        assert refunded("2")
    assert len(orders.refunds) == 2
