import asyncio
import random
import time
from collections import Counter

from sqlalchemy import func, insert, select

from guarita.accounts import create_key, rollups
from guarita.accounts.ledger import COLUMNS, to_row
from guarita.accounts.reports import Filter, newest_entries, spending, totals
from guarita.accounts.rollups import DAY, HOUR, MINUTE, forget_rows, roll_up
from guarita.config import parse_config
from guarita.router.generation import Generation
from guarita.store.database import Database
from guarita.store.tables import ledger, reasoning_states
from tests.accounts.traffic import COST, TOML, Call, eventually, ledger_totals


def rows(count, seed=0, age=3 * DAY):
    chance, now = random.Random(seed), int(time.time())
    made = []
    for n in range(count):
        model, provider = chance.choice("ab"), chance.choice("pq")
        generation = Generation(f"gen-{seed}-{n}", now, model, False, provider, chance.choice([200] * 30 + [502]))
        generation.cost = chance.randrange(10**12)
        row = to_row(chance.choice(["key-1"] * 50 + ["key-2"]), generation)
        made.append(dict(zip(COLUMNS, row, strict=True), ended=now - age + age * n // count))
    return made


def add(db, made):
    with db.transaction() as conn:
        conn.execute(insert(ledger), made)
    return made


def in_chunks(db, work, **options):
    more = True
    while more:
        with db.transaction() as conn:
            more = work(conn, **options)


def test_reports_are_the_same_before_during_and_after_the_rollups(db):
    made = add(db, rows(3000))
    since = made[1000]["ended"]
    for _ in range(3):
        with db.snapshot() as conn:
            for step in (MINUTE, HOUR, DAY):
                expected = Counter()
                for row in made:
                    if row["provider"] == "p" and row["ended"] >= since // step * step:
                        expected[row["ended"] // step * step, row["model"]] += row["cost"]
                found = totals(conn, ["start", "model"], Filter(provider="p"), step=step, since=since)
                assert [((each.start, each.model), each.cost) for each in found] == sorted(expected.items())
            mine = [row for row in made if row["key_id"] == "key-2"]
            spent = spending(conn)["key-2"]
            assert spent.total == sum(row["cost"] for row in mine)
            assert spent.daily == sum(row["cost"] for row in mine if row["ended"] // DAY == time.time() // DAY)

            for where, failed, wanted in [
                (Filter(), False, made),
                (Filter("key-2", "a"), False, [row for row in mine if row["model"] == "a"]),
                (Filter(), True, [row for row in made if row["status"] == 502]),
                (Filter("absent"), False, []),
            ]:
                seen, before = [], None
                while page := newest_entries(conn, where, failed=failed, before=before, limit=len(wanted) // 4 + 1):
                    seen, before = seen + [entry.generation.id for entry in page], page[-1].seq
                assert seen == [row["id"] for row in reversed(wanted)]
        with db.transaction() as conn:
            roll_up(conn)


async def test_servers_that_roll_up_at_once_count_each_row_once(db, monkeypatch):
    monkeypatch.setattr(rollups, "CHUNK", 7)

    def work(seed):
        for part in range(10):
            add(db, rows(10, seed * 10 + part))
            in_chunks(db, roll_up)

    await asyncio.gather(*(asyncio.to_thread(work, seed) for seed in range(4)))
    assert (await ledger_totals(db)).requests == 400


async def test_a_row_that_commits_late_is_not_skipped(postgres_url):
    with Database(postgres_url) as db:
        db.migrate()
        with db.transaction() as slow:
            slow.execute(insert(ledger), rows(1, seed=1))
            add(db, rows(1, seed=2))
            in_chunks(db, roll_up)
        in_chunks(db, roll_up)
        assert (await ledger_totals(db)).requests == 2


async def test_new_rows_count_after_all_the_old_are_deleted(db):
    add(db, rows(5))
    in_chunks(db, roll_up)
    in_chunks(db, forget_rows, before=time.time() + 1)
    add(db, rows(2, seed=1))
    assert (await ledger_totals(db)).requests == 7


async def test_retention_deletes_old_rows_and_keeps_their_sums(db, start):
    made = add(db, rows(100, age=10 * DAY + HOUR))
    in_chunks(db, roll_up)
    with db.transaction() as conn:
        states = [{"key": "old", "expires": time.time() - 1}, {"key": "new", "expires": time.time() + 99}]
        conn.execute(insert(reasoning_states).values(sealed=b""), states)
    await start(db, parse_config(f"[retention]\nledger_days = 5\n{TOML}", env={}))

    async def trimmed():
        return await db.read(lambda conn: conn.scalar(select(func.count()).select_from(ledger))) == 49

    await eventually(trimmed)
    assert await db.read(lambda conn: conn.scalars(select(reasoning_states.c.key)).all()) == ["new"]
    assert (await ledger_totals(db)).cost == sum(row["cost"] for row in made)


async def test_calls_are_counted_and_cut_ones_blame_nobody(db, accounts):
    call = await Call.open(accounts, create_key(db, "any"))
    await call.finish(verdicts=("valid", "repaired", "bad_json", "cut"))
    found = await ledger_totals(db)
    assert (found.calls, found.invalid_calls, found.cost, found.prompt_tokens) == (3, 1, COST, 182)


async def test_absurd_counts_from_a_provider_do_not_jam_the_ledger(db, accounts):
    token = create_key(db, "any")
    for _ in range(2):
        await (await Call.open(accounts, token)).finish(10**30, 2**63 - 1)
    await db.run(roll_up)
    assert (await ledger_totals(db)).requests == 2
