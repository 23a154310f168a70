import asyncio
import subprocess
import sys
import threading

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.exc import IntegrityError

from guarita.store import commits
from guarita.store.database import Database, DatabaseUnavailable, upsert
from guarita.store.schema import VERSION_TABLE
from guarita.store.tables import metadata
from guarita.store.tables import reasoning_states as states
from guarita.wire.errors import SetupError


def adding(db):
    return db.prepare(insert(states), "key", "sealed", "expires")


def stored(conn):
    return dict(conn.execute(select(states.c.key, states.c.sealed)).all())


def test_migrations_make_the_declared_tables(db):
    with db.snapshot() as conn:
        options = {"version_table": VERSION_TABLE}
        differences = compare_metadata(MigrationContext.configure(conn, opts=options), metadata)
    # Tables declared in a module that this test has not imported look like strangers.
    assert [found for found in differences if found[0] not in ("remove_table", "remove_index")] == []


def test_processes_migrate_at_once_and_later_ones_skip_alembic(database_url):
    code = "import sys, guarita.store.database as d; d.Database(sys.argv[1]).migrate(); print('alembic' in sys.modules)"
    command = [sys.executable, "-c", code, database_url]
    racers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert subprocess.check_output(command, text=True) == "False\n"


def test_a_newer_schema_is_refused(db):
    with db.transaction() as conn:
        conn.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(SetupError, match="newer Guarita"):
        db.migrate()


@pytest.mark.parametrize(
    "url", ["hunter2", "mysql://a:hunter2@h/d", "postgresql://a:x@hunter2@h/d", "postgresql://a:hunter2/d", "sqlite://"]
)
def test_a_wrong_url_is_refused_without_quoting_it(url):
    with pytest.raises(SetupError) as caught:
        Database(url)
    assert "hunter2" not in str(caught.value)


def test_a_failed_connection_hides_the_password(postgres):
    url = postgres.url("absent?password=hunter2").replace("guarita@", "guarita:hunter2@")
    with Database(url) as db, pytest.raises(DatabaseUnavailable, match="absent") as caught:
        db.migrate()
    assert "hunter2" not in str(caught.value)


def test_a_wrong_file_is_named_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database. " * 100)
    for name in ("notes.txt", "absent/guarita.db"):
        with Database(f"sqlite:///{tmp_path / name}") as db, pytest.raises(DatabaseUnavailable, match=name):
            db.migrate()
    assert (tmp_path / "notes.txt").read_text() == "Not a database. " * 100


async def test_a_bad_write_fails_alone_and_whole(db):
    add = adding(db)
    await db.write((add, ("taken", b"", 0.0)))
    writes = [db.write((add, (f"k{n}", b"", 0.0)), (add, ("taken" if n == 3 else f"j{n}", b"", 0.0))) for n in range(9)]
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert isinstance(results.pop(3), IntegrityError)
    assert results == [None] * 8
    assert len(await db.read(stored)) == 17


async def test_writes_land_in_order_though_cancelled(db):
    change = db.prepare(update(states).where(states.c.key == bindparam("which")).values(expires=7), "which", "sealed")
    keep = db.prepare(upsert(db.engine, states).on_conflict_do_nothing(), "key", "sealed", "expires")
    db.write((adding(db), ("a", b"1", 0.0))).cancel()
    db.write((change, ("a", b"2"))).cancel()
    await db.write((keep, ("a", b"3", 0.0)), durable=True)
    assert await db.read(lambda conn: conn.execute(select(states)).all()) == [("a", b"2", 7)]


async def test_under_load_a_write_waits_for_others_to_share_its_commit(db, monkeypatch):
    monkeypatch.setattr(commits, "GATHER_SECONDS", 60)
    add = adding(db)
    await asyncio.gather(*(db.write((add, (key, b"", 0.0))) for key in "ab"))
    first = db.write((add, ("c", b"", 0.0)))
    await asyncio.sleep(0)
    await asyncio.sleep(0)
    late = db.write((add, ("d", b"", 0.0)))
    assert not first.done()
    await first
    assert late.done()


def test_writes_outlive_their_event_loop(db, database_url):
    async def ask(key):
        db.write((adding(db), (key, b"", 0.0)))

    asyncio.run(ask("a"))
    asyncio.run(ask("b"))
    db.close()
    with Database(database_url) as again, again.snapshot() as conn:
        assert set(stored(conn)) == {"a", "b"}


async def test_slow_reads_keep_their_snapshot_and_stall_no_write(db):
    release, begun = threading.Event(), threading.Event()

    def slow(conn):
        stored(conn)
        begun.set()
        release.wait(30)
        return stored(conn)

    reads = [asyncio.ensure_future(db.read(slow)) for _ in range(8)]
    await asyncio.to_thread(begun.wait)
    add = adding(db)
    for n in range(1100):  # Past a checkpoint.
        await db.write((add, (str(n), b"", 0.0)))
    assert len(await db.run(stored)) == 1100
    assert not any(read.done() for read in reads)
    release.set()
    assert {} in await asyncio.gather(*reads)


async def test_a_write_waits_for_another_writer_off_the_loop(db):
    add = adding(db)
    await db.write((add, ("a", b"", 0.0)))
    with db.transaction() as conn:
        conn.execute(insert(states).values(key="b", sealed=b"", expires=0))
        write = db.write((add, ("c", b"", 0.0)))
        await asyncio.sleep(0.05)
    await write
    assert set(await db.read(stored)) == {"a", "b", "c"}


async def test_postgres_is_used_again_after_a_restart(postgres, postgres_url):
    with Database(postgres_url) as db:
        db.migrate()
        add = adding(db)
        await db.write((add, ("a", b"", 0.0)))
        postgres.restart(crash=True)
        await db.write((add, ("b", b"", 0.0)))
        postgres.stop()
        with pytest.raises(DatabaseUnavailable):
            await db.write((add, ("c", b"", 0.0)))
        with pytest.raises(DatabaseUnavailable):
            await db.run(stored)
        postgres.start()
        assert set(await db.read(stored)) == {"a", "b"}
