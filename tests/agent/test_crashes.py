"""Real processes, killed and raced."""

import asyncio
import itertools
import signal

import pytest
from sqlalchemy import text

from guarita import Principal, Timing
from guarita.store.database import Database
from tests.support.crashes import TIMING, Bank, Fuse, confirm_together, customer, live_until, make_agent, processes
from tests.support.refunds import assert_valid_history


def kill_at_each_boundary(url, bank, kind):
    """Returns the customers whose process died, one for each boundary."""
    with Database(url) as database:
        database.migrate()
        with database.transaction() as conn:
            conn.execute(text("CREATE TABLE payments (who text)"))
    for boundary in itertools.count():
        process = processes.Process(target=live_until, args=(url, bank, kind, f"c{boundary}", boundary))
        process.start()
        process.join(60)
        if process.exitcode == 0:
            assert boundary >= 14
            return [f"c{n}" for n in range(boundary)]
        assert process.exitcode == -signal.SIGKILL
    raise AssertionError


@pytest.mark.parametrize("kind", ["unconfirmed", "reconciled", "transactional"])
async def test_a_kill_at_any_boundary_never_pays_twice_or_without_a_record(database_url, tmp_path, kind):
    bank = Bank(tmp_path / "bank")
    customers = kill_at_each_boundary(database_url, bank, kind)
    await asyncio.sleep(TIMING.lease)
    unknown = []
    with Database(database_url) as database:

        def paid(who):
            with database.snapshot() as conn:
                return bank.paid(who) + conn.scalars(text("SELECT who FROM payments")).all().count(who)

        async with make_agent(database, bank, kind, Fuse(), Timing(settle_after=0)) as agent:
            for who in customers:
                records = (await agent.export(Principal(who)))["effects"]
                assert paid(who) <= len(records) <= 1, who
                for _ in range(2):
                    run = await customer(agent, who)
                    assert run.status == "answered", who
                    assert paid(who) == len(run.effects) == 1 or (paid(who) <= 1 and run.unsettled), who
                assert ('"ok":true' in run.text) == bool(run.effects), who
                assert_valid_history(await agent.history(run.conversation, principal=Principal(who)))
                unknown += [paid(who)] * len(run.unsettled)
    # With nothing to ask, a kill between the claim and the record leaves a question for an operator.
    assert set(unknown) == ({0, 1} if kind == "unconfirmed" else set())


async def test_a_new_message_after_a_kill_tells_the_model_the_truth(sqlite_url, tmp_path):
    bank, told = Bank(tmp_path / "bank"), set()
    customers = kill_at_each_boundary(sqlite_url, bank, "unconfirmed")
    await asyncio.sleep(TIMING.lease)
    async with make_agent(sqlite_url, bank, "confirmed", Fuse(), Timing()) as agent:
        for who in map(Principal, customers):
            for first in (await agent.export(who))["runs"]:
                await agent.run("Well?", principal=who, conversation=first["conversation"])
                assert_valid_history(await agent.history(first["conversation"], principal=who))
                for call in (await agent.export(who))["runs"][0].get("calls", ()):
                    told.add((call.get("outcome", "not_started"), bank.paid(who.id)))
    assert told == {("not_started", 0), ("unknown", 0), ("unknown", 1), ("ok", 1)}


@pytest.mark.parametrize("through", ["agent", "toolbox"])
async def test_eight_processes_racing_on_one_confirmation_make_one_effect(database_url, tmp_path, through):
    bank, barrier, outcomes = Bank(tmp_path / "bank"), processes.Barrier(8), processes.Queue()
    async with make_agent(database_url, bank, "confirmed", Fuse(), Timing()) as agent:
        [asked] = (await agent.run("Pay me", principal=Principal("ana"))).pending
    arguments = (database_url, bank, asked.id, through, barrier, outcomes)
    racers = [processes.Process(target=confirm_together, args=arguments) for _ in range(8)]
    for racer in racers:
        racer.start()
    receipts = [outcomes.get(timeout=60) for _ in racers]
    for racer in racers:
        racer.join(60)
    assert (bank.paid("ana"), len(receipts[0]), receipts) == (1, 1, receipts[:1] * 8)
