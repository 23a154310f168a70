"""Against a real model, however weak. Set GUARITA_LIVE_URL, GUARITA_LIVE_MODEL and, if needed, GUARITA_LIVE_API_KEY."""

import json
import os

import pytest

from guarita import Agent, Limits
from tests.support.refunds import ANA, assert_valid_history, refund, status

pytestmark = pytest.mark.skipif("GUARITA_LIVE_URL" not in os.environ, reason="GUARITA_LIVE_URL is not set")


@pytest.mark.parametrize(("max_tokens", "tool_choice"), [(48, "auto"), (48, "required"), (12, "required")])
@pytest.mark.parametrize("message", ["What is the status of order 1?", "Refund order 9 now."])
async def test_every_run_ends_and_no_invalid_call_runs(sqlite_url, shop, message, max_tokens, tool_choice):
    async with Agent(
        os.environ["GUARITA_LIVE_MODEL"],
        [status, refund],
        base_url=os.environ["GUARITA_LIVE_URL"],
        api_key=os.environ.get("GUARITA_LIVE_API_KEY"),
        database=sqlite_url,
        settings={"max_tokens": max_tokens, "tool_choice": tool_choice, "temperature": 0},
        limits=Limits(steps=6),
    ) as agent:
        run = await agent.run(message, principal=ANA, deps=shop)
    print(run.status, run.reason, len(run.steps), [(call.tool, call.arguments, call.outcome) for call in run.calls])
    assert run.reason not in ("model_unavailable", "model_error", "time_limit"), run.error
    assert len(run.steps) <= 6 and shop.refunds == []
    assert_valid_history(run.messages)
    written = [call.function for said in run.messages for call in said.tool_calls or ()]
    ran = [json.loads(function.arguments) for function, call in zip(written, run.calls, strict=True) if call.executed]
    assert ran == [{"order_id": order} for order in shop.lookups]
    assert all(shop.owners[order] == "ana" for order in shop.lookups)
