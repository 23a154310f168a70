import asyncio
import json
from contextlib import aclosing
from decimal import Decimal

import pytest
from pydantic import BaseModel

from guarita import Agent, Conflict, InvalidInput, Limits, NotFound, RunFinished, TextDelta, anyone, never_claim, tool
from guarita.agent import conversations
from guarita.testing import Call, FakeProvider, ScriptedModel, Turn, each_question
from guarita.wire.errors import GatewayError, SetupError
from tests.support.refunds import ANA, BOB, assert_valid_history, refund, refund_tool, status

LOOK = Call("status", {"order_id": "1"})
REFUND = Call("refund", {"order_id": "1"})


@tool.read(authorize=anyone)
async def page(number: int) -> int:
    return number


def paging(seen):
    return Call("page", {"number": seen.step})


async def test_a_read_only_agent_keeps_nothing_on_disk(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = ScriptedModel([LOOK, "Pending.", "You are welcome."])
    agent = Agent(model, tools=[status], instructions=lambda ctx: f"Help {ctx.principal.id}.", settings={"seed": 7})
    first = await agent.run("Order 1?", principal=ANA, deps=shop, request_id="r")
    await agent.run("Thanks", principal=ANA, deps=shop, conversation=first.conversation)
    assert (await agent.run("Order 1?", principal=ANA, deps=shop, request_id="r")).text == "Pending."
    with pytest.raises(NotFound):
        await agent.run("Hi", principal=BOB, conversation=first.conversation)
    with pytest.raises(Conflict):
        await agent.run("Other", principal=ANA, request_id="r")
    system, *said = model.requests[-1].messages
    assert system.text.startswith("Help ana.") and "carries no authority" in system.text
    assert [message.role for message in said] == ["user", "assistant", "tool", "assistant", "user"]
    assert all(request.tools and request.seed == 7 for request in model.requests)
    assert ((await agent.erase(ANA)).runs, (await agent.export(ANA))["runs"], list(tmp_path.iterdir())) == (2, [], [])


async def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(conversations, "_REMEMBERED_RUNS", 3)
    agent = Agent(ScriptedModel(each_question("Hi.")))
    for _ in range(5):
        await agent.run("Hi", principal=ANA)
    assert len((await agent.export(ANA))["runs"]) == 3


@pytest.mark.parametrize(
    ("script", "limits", "reason", "requests", "executed"),
    [
        (each_question(LOOK), Limits(), "no_progress", 4, 4),
        (paging, Limits(), "step_limit", 20, 20),
        (paging, Limits(tokens=1), "token_limit", 1, 1),
        (each_question([LOOK] * 200), Limits(), "too_many_calls", 1, 0),
        (each_question(Call("invented")), Limits(), "invalid_calls", 4, 0),
        (each_question(Call("page", '{"number":12')), Limits(), "invalid_calls", 4, 0),
        (each_question(Turn(calls=[LOOK], finish="length")), Limits(), "invalid_calls", 4, 0),
        ([Turn("Half an ans", finish="length")], Limits(), "cut_answer", 1, 0),
        ([" "], Limits(), "empty_answer", 1, 0),
        ([Turn("x", finish="content_filter")], Limits(), "refused", 1, 0),
        ([GatewayError(401, "provider_authentication", "Bad key.")], Limits(), "model_error", 1, 0),
        ([GatewayError(400, "context_length_exceeded", "Long.")], Limits(), "context_full", 1, 0),
    ],
)
async def test_a_run_stops_with_a_reason_and_a_valid_history(shop, script, limits, reason, requests, executed):
    model = ScriptedModel(script)
    run = await Agent(model, tools=[status, page], limits=limits).run("Go", principal=ANA, deps=shop)
    assert (run.status, run.reason, len(model.requests)) == ("stopped", reason, requests)
    assert sum(call.executed for call in run.calls) == executed
    assert run.text and "Half" not in run.text
    assert_valid_history(run.messages)


@pytest.mark.parametrize(("cost", "reason", "steps"), [(4 * 10**9, "cost_limit", 3), (None, "cost_unknown", 1)])
async def test_a_money_limit_holds_even_where_the_price_is_unknown(cost, reason, steps):
    class Priced(ScriptedModel):
        async def generate(self, request, emit=None):
            reply = await super().generate(request, emit)
            reply.generation.cost = cost
            return reply

    run = await Agent(Priced(paging), tools=[page], limits=Limits(cost=0.01)).run("Go", principal=ANA)
    assert (run.reason, len(run.steps), run.cost) == (reason, steps, cost and Decimal("0.012"))


async def test_one_bad_call_is_corrected_and_repeated_ids_are_told_apart(shop):
    model = ScriptedModel([Call("lookup", id="x"), [Call("page", {"number": n}, id="x") for n in (1, 2)], "Done."])
    run = await Agent(model, tools=[page]).run("Go", principal=ANA)
    assert [(call.outcome, call.data) for call in run.calls] == [("unknown_tool", None), ("ok", 1), ("ok", 2)]
    assert "The tools are: page." in run.calls[0].content and run.calls[1].id != run.calls[2].id
    assert_valid_history(run.messages)


async def test_the_tools_follow_the_stage():
    @tool.read(authorize=anyone, visible=lambda ctx: not ctx.deps)
    def identify(ctx) -> None:
        ctx.deps.append("identified")

    balance = tool.read(authorize=anyone, name="balance", visible=lambda ctx: ctx.deps)(lambda: 5)
    model = ScriptedModel([Call("balance"), Call("identify"), Call("balance"), "5."])
    run = await Agent(model, tools=[identify, balance]).run("Go", principal=ANA, deps=[])
    shown = [json.loads(bytes(request.tools))[0]["function"]["name"] for request in model.requests]
    assert (shown, run.calls[0].decision, run.calls[2].data) == (["identify"] * 2 + ["balance"] * 2, "hidden", 5)


@pytest.mark.parametrize("reason", ["cancelled", "time_limit"])
async def test_an_interrupted_run_tells_unknown_from_never_started(database_url, shop, reason):
    started = asyncio.Event()

    async def hang(proceed, ctx, arguments):
        await proceed()
        started.set()
        await asyncio.sleep(60)

    model = ScriptedModel([[LOOK, REFUND, Call("refund", {"order_id": "2"})], REFUND, "It must be checked."])
    limits = Limits(seconds=1 if reason == "time_limit" else 60)
    async with Agent(
        model, [status, refund_tool(confirm=False).wrap(hang)], database=database_url, limits=limits
    ) as agent:
        running = asyncio.create_task(agent.run("Go", principal=ANA, deps=shop))
        await started.wait()
        if reason == "cancelled":
            running.cancel()
        await asyncio.wait([running])
        [first] = (await agent.export(ANA))["runs"]
        again = await agent.run("Again", principal=ANA, deps=shop, conversation=first["conversation"])
    told = [
        json.loads(message.content).get("error") for message in model.requests[1].messages if message.role == "tool"
    ]
    assert (first["reason"], told) == (reason, [None, "unknown", "not_started"])
    assert (again.calls[0].outcome, len(again.unsettled), len(shop.refunds)) == ("unknown", 1, 1)


async def test_messages_at_once_take_turns_even_across_agents(database_url):
    class Slow(ScriptedModel):
        async def generate(self, request, emit=None):
            await asyncio.sleep(0.02)
            return await super().generate(request, emit)

    model = Slow(lambda seen: f"{len(seen.messages)}")
    async with Agent(model, database=database_url) as one, Agent(model, database=database_url) as two:
        chat = (await one.run("Hi", principal=ANA)).conversation
        await asyncio.gather(*(agent.run("More", principal=ANA, conversation=chat) for agent in (one, two) * 2))
        history = await two.history(chat, principal=ANA)
    assert [message.text for message in history[1::2]] == ["2", "4", "6", "8", "10"]


async def test_a_stream_through_a_confirmation(sqlite_url, shop):
    async with Agent(ScriptedModel([REFUND, "It was refunded."]), tools=[refund], database=sqlite_url) as agent:
        first = [event async for event in agent.stream("Refund", principal=ANA, deps=shop)]
        second = [event async for event in agent.stream_confirm(first[-2].confirmation.id, principal=ANA, deps=shop)]
    kinds = ["CallProposed", "CallFinished", "TextDelta", "ConfirmationNeeded", "RunFinished"]
    assert [type(event).__name__ for event in first] == kinds
    assert (first[1].call.outcome, second[0].call.outcome) == ("needs_confirmation", "ok")
    assert [event.text for event in second[1:-1]] == ["It was r", "efunded."]


async def test_leaving_a_stream_cancels_its_run():
    agent = Agent(ScriptedModel(["word " * 1000]))
    async with aclosing(agent.stream("Go", principal=ANA)) as events:
        await anext(events)
    assert [run["reason"] for run in (await agent.export(ANA))["runs"]] == ["cancelled"]


NOT_YET = never_claim(["confirmed", "confirmad*"], while_status=["pending"], tool=status)


@pytest.mark.parametrize(
    ("answers", "shown", "reason"),
    [
        (["It is CONFIRMED!", "It is pending."], "It is pending.", None),
        (["Está confirmádo.", "No worries, confirmed."], "Please check the app.", "check_failed"),
        (["It has not yet been confirmed."], "It has not yet been confirmed.", None),
        (["Ainda não foi confirmado."], "Ainda não foi confirmado.", None),
    ],
)
async def test_no_unchecked_text_is_streamed_or_kept(shop, answers, shown, reason):
    model = ScriptedModel([Turn("Confirmed, I think.", [LOOK]), *answers])
    agent = Agent(model, tools=[status], checks=[NOT_YET], fallback="Please check the app.")
    events = [event async for event in agent.stream("Paid?", principal=ANA, deps=shop)]
    run = events[-1].run
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == run.text == shown
    assert (run.reason, [message.text for message in run.messages[3:]]) == (reason, [shown])
    assert ('status is "pending"' in model.requests[-1].messages[-1].text) == (len(answers) == 2)


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        ("It has been **paid**.", False),
        ("It has been\n  paid.", False),
        ("It’s done.", False),
        ("Shipped: not yet\n\nConfirmed!", False),
        ("It is **not** confirmed.", True),
        ("It isn’t **confirmed**.", True),
        ("It is unconfirmed.", True),
    ],
)
async def test_a_claim_is_read_through_its_formatting(shop, answer, passes):
    check = never_claim(["confirmed", "has been paid", "it's done"], while_status=["pending"])
    agent = Agent(ScriptedModel([LOOK, answer, answer]), tools=[status], checks=[check])
    assert ((await agent.run("Paid?", principal=ANA, deps=shop)).status == "answered") == passes


async def test_a_result_for_one_secret_does_not_replace_that_for_another():
    @tool.read(authorize=anyone, sensitive=["card"])
    def payment(card: str) -> dict[str, str]:
        return {"status": "pending" if card == "1" else "paid"}

    looks = [Call("payment", {"card": card}) for card in "12"]
    check = never_claim(["confirmed"], while_status=["pending"])
    agent = Agent(ScriptedModel([*looks, "Both are confirmed.", "Both are confirmed."]), [payment], checks=[check])
    assert (await agent.run("Paid?", principal=ANA)).reason == "check_failed"


async def test_a_check_sees_earlier_turns_and_withholds_the_answer_if_it_breaks(shop):
    agent = Agent(ScriptedModel([LOOK, "Pending.", "Confirmed.", "Confirmed."]), tools=[status], checks=[NOT_YET])
    run = await agent.run("Paid?", principal=ANA, deps=shop)
    assert (await agent.run("Sure?", principal=ANA, conversation=run.conversation)).reason == "check_failed"
    broken = Agent(ScriptedModel(["Secret."]), checks=[lambda answer: 1 / 0], fallback=lambda answer: "Sorry.")
    assert (await broken.run("Hi", principal=ANA)).text == "Sorry."


async def test_a_typed_answer():
    class Verdict(BaseModel):
        late: bool

    agent = Agent(ScriptedModel(["Yes", '```json\n{"late": true}\n```', "No", "{}"]), output=Verdict)
    assert (await agent.run("Late?", principal=ANA)).output == Verdict(late=True)
    run = await agent.run("Late?", principal=ANA)
    assert (run.reason, run.output) == ("invalid_output", None)


@pytest.mark.parametrize(
    ("model", "fix"), [("openai/gpt-5-mni", "Did you mean"), ("openai/gpt-5-mini", "OPENAI_API_KEY")]
)
async def test_a_mistyped_model_or_a_missing_key_is_raised(model, fix):
    agent = Agent(model)
    with pytest.raises(SetupError, match=fix):
        await agent.__aenter__()
    with pytest.raises(SetupError, match=fix):
        await agent.run("Hi", principal=ANA)
    await agent.close()


async def test_a_failed_request_is_still_counted():
    with FakeProvider(each_question("I will not call it.")) as fake:
        async with Agent("any", [page], base_url=fake.base_url(), settings={"tool_choice": "required"}) as agent:
            run = await agent.run("Go", principal=ANA)
    assert (run.reason, run.tokens.prompt > 0) == ("invalid_calls", True)


def test_sync_use_of_a_compatible_service(sqlite_url, shop):
    with (
        FakeProvider([LOOK, REFUND, "Done."]) as fake,
        Agent("any", [status, refund], base_url=fake.base_url(), database=sqlite_url) as agent,
    ):
        agent.run_sync("Refund", principal=ANA, deps=shop)
        run = agent.confirm_sync(agent.pending_sync(ANA)[0].id, principal=ANA, deps=shop)
    assert (run.text, len(shop.refunds), run.cost, run.tokens.prompt > 0) == ("Done.", 1, None, True)


@pytest.mark.parametrize(
    "model",
    ["anthropic/claude-sonnet-4.5", "openai/gpt-5-mini", "google/gemini-2.5-flash", "mistralai/mistral-large-latest"],
)
async def test_a_late_confirmation_on_each_dialect(sqlite_url, shop, tmp_path, monkeypatch, model):
    with FakeProvider([Turn(calls=[LOOK, REFUND], reasoning="Hm."), "Use the button.", "Done."]) as fake:
        (config := tmp_path / "guarita.toml").write_text(fake.config())
        for name, key in fake.environment().items():
            monkeypatch.setenv(name, key)
        async with Agent(model, [status, refund], config=config, database=sqlite_url) as agent:
            run = await agent.run("Refund", principal=ANA, deps=shop)
            assert run.status == "needs_confirmation", run.error
            await agent.run("sim", principal=ANA, deps=shop, conversation=run.conversation)
            events = [event async for event in agent.stream_confirm(run.pending[0].id, principal=ANA, deps=shop)]
    assert isinstance(events[-1], RunFinished) and fake.refusals == []
    assert (events[-1].run.text, events[-1].run.cost > 0, len(shop.refunds)) == ("Done.", True, 1)


async def test_a_clients_bad_input_has_its_own_errors():
    agent = Agent(ScriptedModel([]))
    for wrong in ("", "x" * 300, "a\x00"):
        with pytest.raises(InvalidInput, match="request_id"):
            await agent.run("Hi", principal=ANA, request_id=wrong)
        with pytest.raises(NotFound):
            await agent.run("Hi", principal=ANA, conversation=wrong)
    with pytest.raises(InvalidInput):
        await agent.run(" ", principal=ANA)


def test_each_run_may_have_an_event_loop_of_its_own():
    with FakeProvider(["One.", "Two."]) as provider:
        agent = Agent("m", base_url=provider.base_url())
        first = asyncio.run(agent.run("Hi", principal=ANA))
        second = asyncio.run(agent.run("Hi", principal=ANA, conversation=first.conversation))
    assert (first.text, second.text) == ("One.", "Two.")
