import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event, select

from guarita.accounts import create_key, find_key, first_run, replace_admin_token, revoke_key, update_key
from guarita.store.tables import metadata
from guarita.wire.errors import GatewayError
from tests.accounts.traffic import UNPRICED, eventually, request, status_of


def count_transactions(db):
    begun = []
    event.listen(db.engine, "begin", begun.append)
    return begun


async def test_a_new_key_works_at_once_and_nothing_stored_reveals_it(db, accounts, start):
    token = create_key(db, "new")
    key = await accounts.authenticate(token)
    secret = (await accounts.open_tab(key)).secret
    assert len(secret) == 32
    assert secret == (await (await start(db)).authenticate(token)).secret
    assert secret != (await accounts.authenticate(create_key(db, "other"))).secret
    await request(accounts, token)
    stored = await db.read(lambda conn: [conn.execute(select(table)).all() for table in metadata.sorted_tables])
    for text in (repr(stored), repr(key)):
        assert token[-20:] not in text
        assert secret.hex() not in text
        assert repr(secret) not in text


async def test_wrong_keys_get_401_and_share_their_queries(db, accounts):
    await accounts.close()  # No upkeep, so that only look-ups are counted.
    begun = count_transactions(db)
    tokens = ["", "sk-proj-x", "sk-guarita-\0é\ud800", *(f"sk-guarita-{n}" for n in range(2000))]
    assert set(await asyncio.gather(*(status_of(accounts.authenticate(token)) for token in tokens))) == {401}
    assert len(begun) <= 10


async def test_a_revocation_reaches_a_running_server(db, accounts):
    token = create_key(db, "leaked")
    await request(accounts, token)
    revoke_key(db, token)

    async def refused():
        return await status_of(accounts.authenticate(token)) == 401

    await eventually(refused, seconds=3)
    with pytest.raises(GatewayError, match="final"):
        update_key(db, "leaked", budget=None)


async def test_a_key_expires(db, accounts, monkeypatch):
    expires = datetime.now(UTC) + timedelta(hours=1)
    token = create_key(db, "brief", expires=expires)
    await accounts.authenticate(token)
    monkeypatch.setattr(time, "time", expires.timestamp)
    with pytest.raises(GatewayError, match="expired"):
        await accounts.authenticate(token)


async def test_a_key_uses_only_its_models(db, accounts):
    token = create_key(db, "narrow", models=["acme/s*"])
    assert await status_of(request(accounts, token)) == 200
    assert await status_of(request(accounts, token, endpoint=UNPRICED)) == 403


@pytest.mark.parametrize("limit", [7, 59])
async def test_a_rate_limit_holds_across_servers_and_refills(db, accounts, start, monkeypatch, limit):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    token = create_key(db, "paced", rate_limit=limit)
    servers = [accounts, await start(db)]
    statuses = await asyncio.gather(*(status_of(request(servers[n % 2], token)) for n in range(100)))
    assert sorted(statuses) == [200] * limit + [429] * (100 - limit)
    with pytest.raises(GatewayError) as caught:
        await request(accounts, token)
    assert 0 < caught.value.retry_after <= 60 / limit
    now += 60 / limit + 0.01
    late = await start(db)
    assert [await status_of(request(late, token)) for _ in range(2)] == [200, 429]


async def test_a_high_rate_limit_seldom_asks_the_database(db, accounts):
    key = await accounts.authenticate(create_key(db, "fast", rate_limit=100_000))
    await accounts.close()
    begun = count_transactions(db)
    for _ in range(3000):
        await accounts.open_tab(key)
    assert len(begun) <= 10


async def test_servers_that_start_together_make_one_first_key(db, accounts):
    with ThreadPoolExecutor(4) as pool:
        ((token, admin),) = set(pool.map(first_run, [db] * 4)) - {(None, None)}
    await accounts.authenticate(token)
    await accounts.authenticate_admin(admin)
    assert await status_of(accounts.authenticate(admin)) == await status_of(accounts.authenticate_admin(token)) == 401
    await accounts.authenticate_admin(replace_admin_token(db))
    assert await status_of(accounts.authenticate_admin(admin)) == 401


def test_a_first_run_after_keys_create_makes_only_the_admin_token(db):
    revoke_key(db, create_key(db, "mine"))
    token, admin = first_run(db)
    assert token is None
    assert admin.startswith("guarita-admin-")


def test_a_shared_name_is_never_guessed_at(db):
    old, new = create_key(db, "bot"), create_key(db, "bot")
    with pytest.raises(GatewayError, match="Several keys"):
        revoke_key(db, "bot")
    revoke_key(db, find_key(db, old).id)
    assert find_key(db, "bot") == find_key(db, new)
