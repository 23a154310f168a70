"""A yes that meets a broken check, and the same question asked twice."""

import asyncio

import pytest

from guarita import Agent, NotFound, Principal, Unavailable
from guarita.testing import Call, ScriptedModel, each_question
from tests.support.refunds import ANA, assert_valid_history, describe, owns, refund, refund_tool

REFUND = Call("refund", {"order_id": "1"})


def failing(callback, errors):
    def check(ctx, order_id):
        if errors:
            raise errors.pop()
        return callback(ctx, order_id)

    return check


@pytest.mark.parametrize(
    ("option", "callback", "error"), [("authorize", owns, Unavailable()), ("propose", describe, ConnectionError())]
)
@pytest.mark.parametrize("reaction", ["Try later.", REFUND], ids=["apologises", "asks again"])
async def test_a_check_that_breaks_down_leaves_the_question_open(sqlite_url, shop, option, callback, error, reaction):
    errors = []
    model = ScriptedModel([REFUND, reaction, "Done.", "Bye."])
    async with Agent(model, [refund_tool(**{option: failing(callback, errors)})], database=sqlite_url) as agent:
        [asked] = (await agent.run("Refund 1", principal=ANA, deps=shop)).pending
        errors.append(error)
        run = await agent.confirm(asked.id, principal=ANA, deps=shop)
        assert run.calls[0].outcome in ("unavailable", "error")
        assert ([each.id for each in run.pending], shop.refunds) == ([asked.id], [])
        for _ in range(2):
            run = await agent.confirm(asked.id, principal=ANA, deps=shop)
            assert (run.text, run.pending, len(run.effects), len(shop.refunds)) == ("Done.", [], 1, 1)
        await agent.run("Thanks", principal=ANA, conversation=run.conversation)
        history = await agent.history(run.conversation, principal=ANA)
    assert_valid_history(history)
    assert sum('"refunded"' in message.text for message in history) == 1


async def test_an_approver_is_not_told_that_a_failed_yes_was_recorded(sqlite_url, shop):
    errors, boss = [], Principal("boss", "shop", roles=["boss"])
    tools = [refund_tool(approver="boss", authorize=failing(owns, errors))]
    async with Agent(ScriptedModel([REFUND, "Later."]), tools, database=sqlite_url) as agent:
        [asked] = (await agent.run("Refund 1", principal=ANA, deps=shop)).pending
        errors.append(Unavailable())
        run = await agent.confirm(asked.id, principal=boss, deps=shop)
    assert (run.text, len(run.pending)) == ("I could not finish this request.", 1)


async def test_a_check_that_says_no_is_final(sqlite_url, shop):
    errors = []
    tools = [refund_tool(authorize=failing(owns, errors))]
    async with Agent(ScriptedModel([REFUND, "No."]), tools, database=sqlite_url) as agent:
        [asked] = (await agent.run("Refund 1", principal=ANA, deps=shop)).pending
        errors.append(NotFound())
        for _ in range(2):
            run = await agent.confirm(asked.id, principal=ANA, deps=shop)
    assert (run.calls[0].outcome, run.pending, shop.refunds) == ("not_found", [], [])


@pytest.mark.parametrize("together", [False, True])
async def test_two_questions_about_one_action_pay_once(database_url, shop, together):
    async with Agent(ScriptedModel(each_question(REFUND, "Done.")), [refund], database=database_url) as agent:
        for _ in range(2):
            await agent.run("Refund 1", principal=ANA, deps=shop)
        first, second = (agent.confirm(asked.id, principal=ANA, deps=shop) for asked in await agent.pending(ANA))
        await asyncio.gather(first, second) if together else (await first, await second)
        left = [asked.why for asked in await agent.pending(ANA)]
    assert len(shop.refunds) == 1
    assert left == ["already_done"] or (together and not left)
