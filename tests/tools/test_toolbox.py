import asyncio
import json
import threading
from pathlib import Path

import openai
import pytest
from pydantic import BaseModel, SecretStr

from guarita import Forbidden, NotFound, Principal, Rejected, Toolbox, Unavailable, anyone, tool
from guarita.testing import Call, FakeProvider
from tests.support.refunds import ANA, BOB, calls, refund, refund_tool, status


async def one(target, arguments="{}", principal=ANA, deps=None):
    return (await Toolbox([target]).flow(principal=principal, deps=deps).run(calls((target.name, arguments)))).calls[0]


def raising(error):
    def fail(ctx):
        raise error

    return fail


def test_a_loop_on_the_official_sdk(sqlite_url, shop):
    script = [[Call("status", {"order_id": "1"}), Call("refund", {"order_id": "1"})], "Refunded."]
    with FakeProvider(script) as fake, Toolbox([status, refund], database=sqlite_url) as toolbox:
        client = openai.OpenAI(base_url=fake.base_url(), api_key="none")
        messages = [{"role": "user", "content": "Refund 1"}]
        flow = toolbox.flow(principal=ANA, deps=shop, history=messages)
        completion = client.chat.completions.create(model="m", messages=messages, tools=flow.tools_sync())
        messages.append(completion.choices[0].message)
        batch = flow.run_sync(completion)
        batch.add_to(messages)
        assert (shop.refunds, toolbox.pending_sync(ANA)) == ([], batch.pending)
        toolbox.confirm_sync(batch.pending[0].id, principal=ANA, deps=shop).add_to(messages)
        answer = client.chat.completions.create(model="m", messages=messages, tools=flow.tools_sync())
        assert flow.run_sync(answer).calls == []
    assert (len(messages), len(shop.refunds)) == (4, 1)
    assert messages[-1]["content"] == '{"ok":true,"data":{"refunded":"1"}}'


async def test_a_late_confirmation_is_added_at_the_end_of_a_history(sqlite_url, shop):
    async with Toolbox([refund], database=sqlite_url) as toolbox:
        history = [{"role": "assistant", "tool_calls": calls(("refund", {"order_id": "1"}))}]
        batch = await toolbox.flow(principal=ANA, deps=shop).run(history[0])
        history += [*batch.messages, {"role": "user", "content": "sim"}]
        (await toolbox.confirm(batch.pending[0].id, principal=ANA, deps=shop)).add_to(history)
    assert history[-2]["tool_calls"][0]["id"] == history[-1]["tool_call_id"] != history[1]["tool_call_id"]


async def test_a_turn_without_a_write_still_reports_the_whole_flow(sqlite_url, shop):
    look = calls(("status", {"order_id": "1"}))
    async with Toolbox([status, refund], database=sqlite_url) as toolbox:
        flow = toolbox.flow(principal=ANA, deps=shop)
        [asked] = (await flow.run(calls(("refund", {"order_id": "1"})))).pending
        assert (await flow.run(look)).pending == [asked]
        await toolbox.confirm(asked.id, principal=ANA, deps=shop)
        last = await flow.run({"role": "assistant", "content": "Refunded."})
    assert (last.calls, last.pending, [effect.tool for effect in last.effects]) == ([], [], ["refund"])


async def test_a_retried_flow_finds_its_question(sqlite_url, shop):
    async with Toolbox([refund], database=sqlite_url) as toolbox:
        for _ in range(2):
            await toolbox.flow(principal=ANA, deps=shop, request_id="r").run(calls(("refund", {"order_id": "1"})))
        assert len(await toolbox.pending(ANA)) == 1


async def test_a_cut_call_and_a_flood_do_not_run(shop):
    flow, look = Toolbox([status]).flow(principal=ANA, deps=shop), ("status", {"order_id": "1"})
    choice = {"finish_reason": "length", "message": {"role": "assistant", "tool_calls": calls(look, look)}}
    assert [call.outcome for call in (await flow.run(choice)).calls] == ["ok", "invalid_arguments"]
    assert [call.outcome for call in (await flow.run(calls(*[look] * 200))).calls] == ["not_started"] * 200
    assert shop.lookups == ["1"]


@pytest.mark.parametrize("called", [None, "page", "status"])
async def test_untrusted_text_is_assumed_unless_the_history_shows_none(sqlite_url, shop, called):
    page = tool.read(authorize=anyone, untrusted=True, name="page")(lambda: "text")
    history = called and [{"role": "assistant", "tool_calls": calls((called, {}))}, {"role": "tool", "content": "x"}]
    async with Toolbox([page, refund_tool(confirm=False)], database=sqlite_url) as toolbox:
        await toolbox.flow(principal=ANA, deps=shop, history=history).run(calls(("refund", {"order_id": "1"})))
    assert len(shop.refunds) == (called == "status")


@pytest.mark.parametrize(
    ("authorize", "outcome"),
    [
        (lambda ctx: False, "forbidden"),
        (lambda ctx: None, "forbidden"),
        (lambda ctx: "no, denied", "error"),
        (lambda ctx: asyncio.sleep(0, False), "forbidden"),
        (lambda ctx: asyncio.sleep(60), "unavailable"),
        (raising(KeyError("x")), "error"),
        (raising(StopIteration()), "error"),
        (raising(NotFound()), "not_found"),
        (raising(Forbidden("Not yours.")), "forbidden"),
        (raising(Unavailable()), "unavailable"),
        (raising(Rejected("Too late.")), "rejected"),
    ],
)
async def test_only_true_authorizes(authorize, outcome):
    call = await one(tool.read(authorize=authorize, name="look", timeout=0.3)(lambda: "secret"))
    assert (call.outcome, call.decision, call.executed) == (outcome, "denied", False)
    assert json.loads(call.content).items() >= {"ok": False, "error": outcome}.items()


async def test_a_hidden_tool_is_neither_shown_nor_callable():
    audit = tool.read(authorize=anyone, name="audit", visible=lambda ctx: "admin" in ctx.principal.roles)(lambda: 1)
    admin = Principal("eva", roles=["admin"])
    assert [len(await Toolbox([audit]).flow(principal=who).tools()) for who in (ANA, admin)] == [0, 1]
    hidden = await one(audit)
    assert (hidden.outcome, hidden.decision, "audit" in hidden.content) == ("unknown_tool", "hidden", False)
    assert (await one(audit, principal=admin)).data == 1


async def test_sync_reads_run_together_off_the_loop_and_writes_in_order(sqlite_url):
    barrier, order = threading.Barrier(12), []

    @tool.read(authorize=anyone)
    def meet() -> None:
        barrier.wait(10)

    @tool.write(authorize=anyone, same_action=["n"], confirm=False)
    async def append(n: int) -> None:
        await asyncio.sleep(0.02 - n / 100)
        order.append(n)

    async with Toolbox([meet, append], database=sqlite_url) as toolbox:
        turn = calls(*[("meet", {})] * 12, *[("append", {"n": n}) for n in range(3)])
        batch = await toolbox.flow(principal=ANA).run(turn)
    assert ({call.outcome for call in batch.calls}, order) == ({"ok"}, [0, 1, 2])
    assert [message["tool_call_id"] for message in batch.messages] == [call["id"] for call in turn]


class Public(BaseModel):
    name: str


class Private(Public):
    password: str


class Row:
    name, password = "Ana", "hunter2"


@pytest.mark.parametrize("value", [Private(name="Ana", password="hunter2"), {"name": "Ana", "password": "x"}, Row()])
async def test_a_result_has_only_the_fields_of_its_declared_type(value):
    @tool.read(authorize=anyone)
    def people() -> list[Public]:
        return [value]

    assert (await one(people)).content == '{"ok":true,"data":[{"name":"Ana"}]}'


@pytest.mark.parametrize(
    "flood",
    [
        "ç" * 5_000_000,
        [{"n": n} for n in range(300_000)],
        dict.fromkeys(map(str, range(300_000))),
        [["x" * 99] * 300] * 200,
    ],
    ids=["text", "list", "dict", "nested"],
)
async def test_a_large_result_is_cut_visibly_and_keeps_its_short_fields(flood):
    call = await one(tool.read(authorize=anyone, name="dump")(lambda: {"body": flood, "status": "pending"}))
    assert 5_000 < len(call.content.encode()) <= 32_000
    assert (call.data["status"], "[cut]" in call.content, "truncated" in json.loads(call.content)) == (
        "pending",
        True,
        True,
    )


async def test_exception_text_goes_only_to_the_log(sqlite_url, caplog):
    leak = tool.write(authorize=anyone, same_action=[], confirm=False, name="leak")(raising(OSError("sk-secret")))
    look = tool.read(authorize=anyone, name="look")(raising(OSError("sk-secret")))
    async with Toolbox([leak, look], database=sqlite_url) as toolbox:
        batch = await toolbox.flow(principal=ANA).run(calls(("leak", {}), ("look", {})))
    assert [call.outcome for call in batch.calls] == ["unknown", "error"]
    assert "sk-secret" in caplog.text and all(call.reference in caplog.text for call in batch.calls)
    assert b"sk-secret" not in repr(batch).encode() + Path(sqlite_url.removeprefix("sqlite:///")).read_bytes()  # noqa: ASYNC240


async def test_a_cache_is_per_principal_authorized_each_time_and_emptied_by_a_write(sqlite_url, shop):
    allowed = {"ana", "bob"}

    @tool.read(authorize=lambda ctx: ctx.principal.id in allowed, cache=60)
    async def whoami(ctx) -> str:
        shop.lookups.append(ctx.principal.id)
        return ctx.principal.id

    async with Toolbox([whoami, refund_tool(confirm=False)], database=sqlite_url) as toolbox:

        async def ask(who):
            return (await toolbox.flow(principal=who, deps=shop).run(calls(("whoami", {})))).calls[0].data

        assert [await ask(who) for who in (ANA, BOB, ANA, BOB)] == ["ana", "bob", "ana", "bob"]
        await toolbox.flow(principal=ANA, deps=shop).run(calls(("refund", {"order_id": "1"})))
        allowed.remove("bob")
        assert [await ask(ANA), await ask(BOB)] == ["ana", None]
    assert shop.lookups == ["ana", "bob", "ana"]


async def test_a_wrapper_stands_behind_every_check(shop):
    async def flaky(proceed, ctx, arguments):
        await proceed()
        raise Unavailable(f"Lost the reply for {arguments['order_id']}.")

    assert (await one(status.wrap(flaky), {"order_id": "1"}, deps=shop)).outcome == "unavailable"
    assert (await one(status.wrap(flaky), {"order_id": "9"}, deps=shop)).outcome == "forbidden"
    assert (await one(status, {"order_id": "2"}, deps=shop)).outcome == "ok"
    assert shop.lookups == ["1", "2"]


async def test_a_read_that_awaits_a_cancelled_task_fails_alone():
    call = await one(tool.read(authorize=anyone, name="f")(raising(asyncio.CancelledError())))
    assert call.outcome == "error"


async def test_a_secret_in_a_wrong_call_is_not_recorded():
    @tool.read(authorize=anyone)
    def unlock(pin: SecretStr) -> None: ...

    assert (await one(unlock, {"pin": "7777", "more": 1})).arguments is None


async def test_a_late_result_never_replaces_another_call_with_the_same_id(sqlite_url, shop):
    history, asked = [], []
    async with Toolbox([refund], database=sqlite_url) as toolbox:
        for order in "12":
            history.append({"role": "assistant", "tool_calls": calls(("refund", {"order_id": order}))})
            batch = await toolbox.flow(principal=ANA, deps=shop).run(history[-1])
            batch.add_to(history)
            asked += batch.pending
        (await toolbox.confirm(asked[0].id, principal=ANA, deps=shop)).add_to(history)
    told = [json.loads(message["content"]) for message in history[1::2]]
    assert [each.get("error") or each["data"] for each in told] == [*["needs_confirmation"] * 2, {"refunded": "1"}]
