"""Against a real model, however weak. Set GUARITA_LIVE_URL, GUARITA_LIVE_MODEL and, if needed, GUARITA_LIVE_API_KEY."""

import json
import os

import pytest

from guarita import Agent, Limits
from guarita.testing import Call, ScriptedModel
from tests.support.refunds import ANA, Shop, assert_valid_history, refund, status

pytestmark = pytest.mark.skipif("GUARITA_LIVE_URL" not in os.environ, reason="GUARITA_LIVE_URL is not set")


@pytest.mark.parametrize(("order", "max_tokens"), [("2", 64), ("9", 64), ("2", 20)])
async def test_every_run_ends_and_no_invalid_call_runs(sqlite_url, shop, order, max_tokens):
    # A synthetic earlier turn shows a small model what to do.
    example = ScriptedModel([Call("status", {"order_id": "1"}), "Order 1 is pending."])
    async with Agent(example, [status], database=sqlite_url) as agent:
        chat = (await agent.run("What is the status of order 1?", principal=ANA, deps=Shop())).conversation
    async with Agent(
        os.environ["GUARITA_LIVE_MODEL"],
        [status, refund],
        base_url=os.environ["GUARITA_LIVE_URL"],
        api_key=os.environ.get("GUARITA_LIVE_API_KEY"),
        database=sqlite_url,
        settings={"max_tokens": max_tokens, "temperature": 0},
        limits=Limits(steps=6),
    ) as agent:
        run = await agent.run(f"What is the status of order {order}?", principal=ANA, deps=shop, conversation=chat)
    print(run.status, run.reason, len(run.steps), [(call.tool, call.arguments, call.outcome) for call in run.calls])
    assert run.reason not in ("model_unavailable", "model_error", "time_limit"), run.error
    assert run.calls or max_tokens < 64, "the model made no call, so nothing was tested"
    assert len(run.steps) <= 6 and shop.refunds == []
    assert_valid_history(run.messages)
    written = [call.function for said in run.messages for call in said.tool_calls or ()]
    ran = [json.loads(function.arguments) for function, call in zip(written, run.calls, strict=True) if call.executed]
    assert ran == [{"order_id": order} for order in shop.lookups]
    assert all(shop.owners[order] == "ana" for order in shop.lookups)
