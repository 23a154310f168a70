"""Several servers on one database."""

import asyncio
import json
import re
import signal
from collections import Counter
from decimal import Decimal
from functools import partial

import aiohttp
import pytest

from guarita.accounts import revoke_key
from guarita.testing import Turn, faults
from guarita.wire.money import to_picos
from guarita.wire.tokens import Tokens
from tests.support.processes import Fleet, eventually, question

BUDGET = Decimal("0.1")
COST = to_picos(Decimal("0.000435"))  # Of each answer, so the budget covers fewer than half of 500.
ANSWER = faults.slow(Turn("Hello.", tokens=Tokens(40, 21)), wait=0.1)


def test_servers_that_start_together_migrate_once_and_all_hear_of_a_revocation(tmp_path, database_url):
    with Fleet(tmp_path, database=database_url) as fleet:
        servers = [server.ready() for server in [fleet.launch() for _ in range(3)]]
        (key,) = re.findall(r"Bearer ([\w-]+)", "".join(server.output for server in servers))
        assert [server.post(key).status_code for server in servers] == [200] * 3
        revoke_key(fleet.database, key)
        eventually(lambda: {server.post(key).status_code for server in servers} == {401}, 5)
        assert [server.errors for server in servers] == [""] * 3


async def crowd(servers, key, mishap):
    """Sends 500 requests at once. Returns the costs that clients saw, and the count of each outcome."""
    seen, outcomes = {}, Counter()

    async def ask(session, number):
        body = question(max_tokens=50, stream=number % 4 < 2)
        try:
            async with session.post(f"{servers[number % 2].url}/chat/completions", json=body) as response:
                text = await response.text()
        except aiohttp.ClientError:
            outcomes["lost"] += 1
            return
        last = json.loads(text.removesuffix("data: [DONE]\n\n").rpartition("data: ")[2], parse_float=Decimal)
        outcomes[last["error"]["code"] if "error" in last else 200] += 1
        if usage := last.get("usage") or last["error"]["metadata"].get("usage"):
            seen[response.headers["x-generation-id"]] = to_picos(usage["cost"])

    def strike():
        eventually(lambda: outcomes[200] >= 5)
        mishap()

    headers = {"authorization": f"Bearer {key}"}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers) as session:
        await asyncio.gather(asyncio.to_thread(strike), *(ask(session, number) for number in range(500)))
    return seen, outcomes


@pytest.mark.parametrize("trouble", ["none", "a server is killed", "the database crashes"])
def test_two_servers_never_overspend_one_budget(tmp_path, postgres, postgres_url, trouble):
    with Fleet(tmp_path, database=postgres_url) as fleet:
        servers = survivor, victim = [server.ready() for server in [fleet.launch(), fleet.launch()]]
        key = fleet.key(budget=BUDGET)
        fleet.fake.play(lambda _: ANSWER)
        mishap = {
            "none": lambda: None,
            "a server is killed": partial(victim.stop, signal.SIGKILL),
            "the database crashes": partial(postgres.restart, crash=True),
        }[trouble]
        seen, outcomes = asyncio.run(crowd(servers, key, mishap))

        def spend_the_rest():
            """True once the money is really gone, which takes the release of what a dead server held."""
            while (reply := survivor.post(key, question(max_tokens=50))).status_code == 200:
                seen[reply.json()["id"]] = to_picos(json.loads(reply.text, parse_float=Decimal)["usage"]["cost"])
            return reply.status_code == 402

        asked = len(fleet.fake.requests)
        fleet.fake.play(lambda _: ANSWER.turn)
        eventually(spend_the_rest, 60)
        ledger = {id: row.cost for id, row in fleet.ledger().items()}

    expected = {"none": set(), "a server is killed": {"lost"}, "the database crashes": {503}}[trouble]
    assert set(outcomes) <= {200, 402, 429} | expected
    assert outcomes[200] >= 5 and (trouble != "a server is killed" or outcomes["lost"])
    assert {id: ledger.get(id) for id in seen} == seen
    assert len(ledger) - len(seen) <= outcomes["lost"]
    # The provider's own bill is covered too, and what is left is less than one request's worst case.
    assert (asked + len(fleet.fake.requests)) * COST <= sum(ledger.values()) <= to_picos(BUDGET)
    assert to_picos(BUDGET) - sum(ledger.values()) < to_picos(Decimal("0.007"))
