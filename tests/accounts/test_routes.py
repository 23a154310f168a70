import httpx
import pytest
from starlette.applications import Starlette

from guarita.accounts import create_key
from guarita.api.account_routes import admin_routes, routes
from guarita.api.http import error_response
from guarita.router.deadline import Watchdog
from guarita.wire.errors import GatewayError
from tests.accounts.traffic import Call, request, status_of


@pytest.fixture
async def client(accounts):
    handlers = {GatewayError: lambda _, error: error_response(error)}
    inner = Starlette(routes=routes(accounts) + admin_routes(accounts), exception_handlers=handlers)

    async def app(scope, receive, send):
        if token := dict(scope["headers"]).get(b"key"):
            scope["key"] = await accounts.authenticate(token.decode())
        scope["state"] = {"client_timeout": 60, "watchdog": Watchdog()}
        await inner(scope, receive, send)

    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as client:
        yield client


async def test_a_key_from_creation_to_revocation(client, accounts):
    body = {"name": "bot", "limit": 0.1, "limit_reset": "daily", "models": ["acme/small"], "requests_per_minute": 60}
    made = await client.post("/keys", json=body | {"expires_at": "2090-01-01T00:00:00-03:00"})
    assert made.status_code == 201
    token, path = made.json()["key"], f"/keys/{made.json()['data']['id']}"
    await request(accounts, token)
    own = (await client.get("/key", headers={"key": token})).json()["data"]
    assert own | body == own
    assert (own["usage_daily"], own["limit_remaining"]) == (0.000861, 0.099139)
    assert own["expires_at"] == "2090-01-01T03:00:00.000Z"
    assert (await client.get("/keys")).json() == {"data": [own]}

    changed = (await client.patch(path, json={"limit": 0, "models": None})).json()["data"]
    assert changed == own | {"limit": 0, "limit_remaining": 0, "models": None}
    assert await status_of(request(accounts, token)) == 402
    await client.delete(path)
    assert await status_of(request(accounts, token)) == 401
    assert (await client.get(f"/keys/{own['hash']}")).json()["data"]["status"] == "revoked"
    assert (await client.get("/keys/%00")).status_code == 404


async def test_wrong_terms_make_no_key(client):
    for wrong in [
        {"name": " "},
        {"name": "a\0b"},
        {"limit": -1},
        {"limit": "NaN"},
        {"limit": "1e999999999"},
        {"limt": 5},
        {"limit_reset": "daily"},
        {"limit": 1, "limit_reset": "weekly"},
        {"models": []},
        {"models": ["acme/smal"]},
        {"models": ["nobody/*"]},
        {"requests_per_minute": 0},
        {"requests_per_minute": 10**30},
        {"expires_at": "2001-01-01T00:00:00Z"},
        {"expires_at": "9999-12-31T23:59:59-12:00"},
    ]:
        assert (await client.post("/keys", json={"name": "bot"} | wrong)).status_code == 400, wrong
    assert (await client.get("/keys")).json() == {"data": []}


async def test_a_generation_is_shown_to_its_own_key_alone(client, db, accounts):
    mine, theirs = create_key(db, "mine"), create_key(db, "theirs")
    call = await Call.open(accounts, mine)
    call.settle(verdicts=("bad_json",))
    wanted = {"id": (await call.finish(verdicts=("valid",))).id}
    found = (await client.get("/generation", params=wanted, headers={"key": mine})).json()["data"]
    assert (found["total_cost"], found["tokens_prompt"], found["estimated"]) == (0.001722, 364, False)
    assert [attempt["verdicts"] for attempt in found["provider_responses"]] == [["bad_json"], ["valid"]]
    foreign = await client.get("/generation", params=wanted, headers={"key": theirs})
    absent = await client.get("/generation?id=gen-%00", headers={"key": theirs})
    assert (foreign.status_code, foreign.json()) == (404, absent.json())
