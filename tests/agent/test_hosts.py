"""The ways in which servers and task queues hold an agent: across forks, for one request, and until shutdown."""

import asyncio
import gc
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from datetime import datetime

import pytest

from guarita import Agent, Principal, Proposal, Timing, anyone, tool
from guarita.store.database import Database
from guarita.testing import Call, ScriptedModel, each_question
from guarita.tools import effects, storage
from tests.support.processes import eventually

ANA = Principal("ana")
PAYS = each_question(Call("pay"), "Done.")

PREFORK = """
import asyncio, os, signal, sys
from guarita import Agent, Principal, Proposal, tool
from guarita.testing import Call, ScriptedModel, each_question

url, style = sys.argv[1:]

@tool.write(authorize=lambda ctx: True, same_action=[], propose=lambda ctx: Proposal("Pay"))
def pay(ctx) -> str:
    os.write(1, f"{ctx.principal.id} ".encode())
    return "paid"

def call(method, *args, **options):
    if style == "sync":
        return getattr(agent, f"{method}_sync")(*args, **options)
    return asyncio.run(getattr(agent, method)(*args, **options))

def customer(who):
    run = call("run", "Pay", principal=Principal(who), request_id="r")
    assert call("confirm", run.calls[0].confirmation, principal=Principal(who)).text == "Done."

agent = Agent(ScriptedModel(each_question(Call("pay"), "Done.")), [pay], database=url)
customer("before")
(go, may_go), children = os.pipe(), []
for worker in range(3):
    if (child := os.fork()) == 0:
        signal.alarm(30)
        customer("shared")
        os.read(go, 1)
        customer(f"worker{worker}")
        os._exit(0)
    children.append(child)
customer("shared")
agent.close_sync()  # SQLite deletes its log here, unless the workers hold locks of their own.
os.write(may_go, b"...")
assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]
for worker in range(3):
    customer(f"worker{worker}")
"""


def paying(body, **options):
    return tool.write(name="pay", authorize=anyone, same_action=[], **{"confirm": False, **options})(body)


def recorded(url):
    with Database(url) as database, database.snapshot() as conn:
        return effects.list_effects(conn)


@pytest.mark.parametrize("style", ["sync", "async"])
def test_an_agent_that_was_used_before_a_fork_serves_every_worker(database_url, style):
    command = [sys.executable, "-c", PREFORK, database_url, style]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90, check=False)
    assert done.returncode == 0, done.stderr
    assert sorted(done.stdout.split()) == ["before", "shared", "worker0", "worker1", "worker2"]


def test_a_child_that_is_forked_inside_a_sqlite_transaction_refuses_to_use_sqlite(sqlite_url):
    program = """
import os, sys
from guarita.store.database import Database

with Database(sys.argv[1]).transaction():
    if os.fork() == 0:
        Database(sys.argv[1]).migrate()
    os.wait()
"""
    done = subprocess.run([sys.executable, "-c", program, sqlite_url], capture_output=True, timeout=90, check=True)
    assert b"forked during a SQLite transaction" in done.stderr


def test_an_agent_that_is_dropped_unclosed_leaves_no_thread(sqlite_url):
    before = set(threading.enumerate())
    Agent(ScriptedModel(PAYS), [paying(lambda: "paid")], database=sqlite_url).run_sync("Pay", principal=ANA)
    eventually(lambda: gc.collect() >= 0 and set(threading.enumerate()) <= before, 20)


def test_closing_does_not_leave_another_thread_waiting():
    asked, ended = threading.Event(), threading.Event()

    class Silent:
        async def generate(self, request, emit=None):
            asked.set()
            await asyncio.Event().wait()

    def request():
        with pytest.raises(CancelledError):
            agent.run_sync("Hi", principal=ANA)
        ended.set()

    with Agent(Silent()) as agent:
        threading.Thread(target=request, daemon=True).start()
        assert asked.wait(20)
    assert ended.wait(20)


@pytest.mark.parametrize("ending", ["loop", "agent"])
def test_a_sync_write_that_outlives_its_host_keeps_its_lease_and_records_its_end(sqlite_url, monkeypatch, ending):
    monkeypatch.setattr(storage, "_CLOSE_WAIT", 0)
    release = threading.Event()
    pay = paying(lambda: release.wait(60) and "paid", timeout=0.05)
    agent = Agent(ScriptedModel(PAYS), [pay], database=sqlite_url, timing=Timing(lease=0.3, settle_after=0))
    try:
        if ending == "loop":
            run = asyncio.run(agent.run("Pay", principal=ANA))
        else:
            with agent:
                run = agent.run_sync("Pay", principal=ANA)
        assert run.calls[0].outcome == "unknown"
        [left] = recorded(sqlite_url)
        eventually(lambda: recorded(sqlite_url)[0].at_work_until > left.at_work_until + 0.3, 20)
    finally:
        release.set()
    eventually(lambda: recorded(sqlite_url)[0].data == "paid", 20)
    agent.close_sync()


def test_a_double_click_on_a_loop_for_each_request_answers_both(sqlite_url):
    """As `async_to_sync` makes them in a threaded server."""
    paid, runs, together = [], [], threading.Barrier(3)
    pay = paying(lambda: paid.append(1), confirm=True, propose=lambda ctx: Proposal("Pay"))

    def request():
        together.wait(20)
        runs.append(asyncio.run(agent.confirm(asked.id, principal=ANA)))

    with Agent(ScriptedModel(PAYS), [pay], database=sqlite_url) as agent:
        [asked] = agent.run_sync("Pay", principal=ANA).pending
        for _ in range(3):
            threading.Thread(target=request, daemon=True).start()
        eventually(lambda: len(runs) == 3, 20)
    assert ([run.text for run in runs], paid) == (["Done."] * 3, [1])


def test_a_tool_that_exits_fails_alone(sqlite_url):
    """As one does that calls a command's `main`."""
    runs = []
    agent = Agent(ScriptedModel(PAYS), [paying(lambda: sys.exit(2))], database=sqlite_url)
    request = threading.Thread(target=lambda: runs.append(agent.run_sync("Pay", principal=ANA)), daemon=True)
    request.start()
    request.join(20)
    assert [run.calls[0].outcome for run in runs] == ["unknown"]
    agent.close_sync()


async def test_arguments_that_were_shown_as_the_terms_are_asked_again_when_a_release_changes_them(sqlite_url):
    def release(default):
        def credit(cents: int = default) -> int:
            return cents

        return Agent(ScriptedModel(PAYS), [paying(credit)], database=sqlite_url)

    async with release(1) as old, release(900) as new:
        [asked] = (await old.run("Pay", principal=ANA, untrusted=True)).pending
        run = await new.confirm(asked.id, principal=ANA)
        assert (run.effects, run.pending[0].why, "900" in run.text) == ([], "terms_changed", True)
        assert (await new.confirm(run.pending[0].id, principal=ANA)).effects[0].data == 900


def test_a_proposal_may_come_from_a_template(sqlite_url):
    class SafeString(str):
        __slots__ = ()

    terms = Proposal(SafeString("Pay"), 1, SafeString("BRL"), SafeString("Ana"))
    pay = paying(lambda: "paid", confirm=True, propose=lambda ctx: terms)
    with Agent(ScriptedModel(PAYS), [pay], database=sqlite_url) as agent:
        [asked] = agent.run_sync("Pay", principal=ANA).pending
        assert agent.confirm_sync(asked.id, principal=ANA).effects[0].proposal == terms


async def test_a_run_at_work_does_not_bring_back_an_erased_conversation():
    async def instructions(ctx):
        if ctx.deps:
            await agent.erase(ANA)
        return ""

    agent = Agent(ScriptedModel(each_question("Noted.")), instructions=instructions)
    run = await agent.run("My address is secret", principal=ANA)
    await agent.run("Forget me", principal=ANA, conversation=run.conversation, deps=True)
    assert (await agent.export(ANA))["runs"] == []


async def test_a_run_that_outlives_its_agent_still_gives_a_true_receipt(sqlite_url):
    class Closing(ScriptedModel):
        async def generate(self, request, emit=None):
            if request.messages[-1].role == "tool":
                await agent.close()
            return await super().generate(request, emit)

    async with Agent(Closing(PAYS), [paying(lambda: "paid")], database=sqlite_url) as agent:
        run = await agent.run("Pay", principal=ANA)
    assert [effect.data for effect in run.effects] == ["paid"]


async def test_the_end_of_time_is_an_argument_like_any_other(sqlite_url):
    def pause(until: datetime) -> int:
        return until.year

    model = ScriptedModel([Call("pay", {"until": "9999-12-31T23:59:59-03:00"}), "Done."])
    async with Agent(model, [paying(pause)], database=sqlite_url) as agent:
        assert (await agent.run("Pause it for ever", principal=ANA)).effects[0].data == 9999
