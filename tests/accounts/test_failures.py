"""Real processes, killed; a real PostgreSQL, restarted; files that cannot grow."""

import asyncio
import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from sqlalchemy import select

from guarita.accounts import Accounts, budgets, create_key, keyring, purse
from guarita.accounts.reports import find_entry
from guarita.store.database import Database
from guarita.store.tables import leases
from tests.accounts.traffic import CONFIG, COST, USD, Call, eventually, ledger_totals, request, spend_it_all, status_of

WORST = 6 * USD // 1000  # Of a request with max_tokens=100.


@pytest.fixture
def spawn():
    children = []

    def spawn(*arguments):
        command = [sys.executable, "-m", "tests.accounts.traffic", *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        children.append(subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes))
        return children[-1]

    yield spawn
    for child in children:
        child.kill()
        print(child.communicate()[1])


async def test_three_processes_spend_one_budget_to_its_end_and_no_further(db, database_url, spawn):
    token = create_key(db, "shared", budget=Decimal(2))
    children = [spawn(database_url, token, "spend") for _ in range(3)]
    assert [child.stdout.readline() for child in children] == ["ready\n"] * 3
    for child in children:
        print(file=child.stdin, flush=True)
    seen = [cost for child in children for cost in json.loads(child.stdout.read())]
    found = await ledger_totals(db)
    assert (found.requests, found.cost) == (len(seen), sum(seen))
    assert 2 * USD - WORST < found.cost <= 2 * USD
    assert await db.read(lambda conn: conn.execute(select(leases)).all()) == []


async def test_a_killed_process_is_charged_for_what_was_in_flight(db, database_url, spawn, start, monkeypatch):
    token = create_key(db, "shared", budget=Decimal(1))
    child = spawn(database_url, token, "hang")
    flying, answered = json.loads(child.stdout.readline())
    child.kill()
    child.wait()
    assert all(await db.read(lambda conn: [find_entry(conn, each) for each in answered]))

    monkeypatch.setattr(purse, "LEASE_SECONDS", 0.5)
    survivors = [await start(db), await start(db)]

    async def reaped():
        return (await ledger_totals(db)).estimated == 2

    await eventually(reaped)
    estimates = await db.read(lambda conn: [find_entry(conn, each).generation for each in flying])
    assert [(each.cost, each.estimated) for each in estimates] == [(COST + WORST, True), (WORST, True)]
    monkeypatch.setattr(purse, "LEASE_SECONDS", 10)
    left = USD - 21 * COST - 2 * WORST
    all_of_it = (left - 1500 * 3_000_000) // 15_000_000
    assert await status_of(Call.open(survivors[0], token, all_of_it)) == 200


async def test_a_process_wrongly_taken_for_dead_corrects_its_estimate(db, start, monkeypatch):
    token = create_key(db, "slow", budget=Decimal(1))
    with monkeypatch.context() as patch:
        patch.setattr(budgets.Budgets, "tend", lambda _: asyncio.sleep(0))
        stalled = await start(db)
    call = await Call.open(stalled, token)
    monkeypatch.setattr(purse, "LEASE_SECONDS", 0.3)
    await start(db)

    async def reaped():
        return await db.read(lambda conn: find_entry(conn, call.generation.id))

    await eventually(reaped)
    await asyncio.sleep(0.15)  # Into the rollups.
    await call.finish()
    found = await ledger_totals(db)
    assert (found.requests, found.estimated, found.errors, found.cost) == (1, 0, 0, COST)


@pytest.mark.parametrize("crash", [False, True])
async def test_the_ledger_adds_up_across_a_postgres_restart(postgres, postgres_url, crash):
    with Database(postgres_url) as one, Database(postgres_url) as two:
        one.migrate()
        token = create_key(one, "shared", budget=Decimal(5))
        servers = [Accounts(one, CONFIG), Accounts(two, CONFIG)]
        for server in servers:
            await server.start()
        flying = await Call.open(servers[0], token)
        traffic = asyncio.gather(*(spend_it_all(server, token, 20, 0.02) for server in servers))
        await asyncio.sleep(0.15)
        await asyncio.to_thread(postgres.stop, crash)
        landing = asyncio.create_task(flying.finish())
        await asyncio.sleep(0.2)
        assert not traffic.done()
        assert [await status_of(request(server, token)) for server in servers] == [503, 503]
        await asyncio.to_thread(postgres.start)
        seen = [(await landing).cost, *(cost for costs in await traffic for cost in costs)]
        found = await ledger_totals(one)
        assert (found.requests, found.cost, found.estimated) == (len(seen), sum(seen), 0)
        assert 5 * USD - WORST < found.cost <= 5 * USD
        for server in servers:
            await server.close()


@pytest.mark.parametrize("budget", [None, Decimal(1)])
async def test_a_full_disk_refuses_work_and_loses_no_charge(tmp_path, spawn, budget):
    url = f"sqlite:///{tmp_path / 'guarita.db'}"
    with Database(url) as db:
        db.migrate()
        child = spawn(url, create_key(db, "any", budget=budget), "fill")
        assert json.loads(child.stdout.read()) == [503, 503, False]
        assert (await ledger_totals(db)).cost == 3 * COST


async def test_a_database_that_hangs_means_a_503(tmp_path, monkeypatch):
    monkeypatch.setattr(keyring, "TRUSTED_SECONDS", 0.2)
    with Database(f"sqlite:///{tmp_path / 'guarita.db'}") as db:
        db.migrate()
        token, accounts = create_key(db, "any"), Accounts(db, CONFIG)
        await accounts.start()
        await request(accounts, token)
        with db.transaction():
            await asyncio.sleep(0.3)
            assert await status_of(request(accounts, token)) == 503

        async def recovered():
            return await status_of(request(accounts, token)) == 200

        await eventually(recovered)
        await accounts.close()
