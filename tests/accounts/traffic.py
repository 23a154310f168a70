"""Synthetic requests, made as the router makes them. As a program, it is a server to be killed."""

import asyncio
import json
import resource
import secrets
import sys
import time

from guarita.accounts import Accounts
from guarita.accounts.reports import totals
from guarita.config import parse_config
from guarita.router.generation import Attempt, Generation
from guarita.router.tab import Quote
from guarita.store.database import Database
from guarita.wire.errors import GatewayError
from guarita.wire.tokens import Tokens

TOML = """
[providers.lab]
dialect = "openai-chat"
base_url = "http://127.0.0.1:9/v1"

[[models."acme/small".endpoints]]
provider = "lab"
model = "small"
supported_parameters = ["tools", "max_tokens"]
price = { input = 3, output = 15, cache_write = 3, cache_write_1h = 3 }
context_length = 200000
max_output = 64000

[[models."acme/unpriced".endpoints]]
provider = "lab"
model = "unpriced"
supported_parameters = ["max_tokens"]
"""
CONFIG = parse_config(TOML, env={})
SMALL = CONFIG.catalog.require("acme/small").endpoints[0]
UNPRICED = CONFIG.catalog.require("acme/unpriced").endpoints[0]
USD = 10**12
COST = 861_000_000  # Of 182 prompt and 21 completion tokens.


class Call:
    """A request that has its reservation."""

    @classmethod
    async def open(cls, accounts, token, max_tokens=100, endpoint=SMALL):
        call = cls()
        call.endpoint = endpoint
        call.tab = await accounts.open_tab(await accounts.authenticate(token))
        call.tab.admit(endpoint.model_id)
        name = f"gen-{time.time_ns():x}{secrets.token_hex(4)}"
        call.generation = Generation(name, time.time(), endpoint.model_id, False, endpoint.provider.slug)
        await call.reserve(max_tokens)
        return call

    async def reserve(self, max_tokens=100):
        self.cap = await self.tab.reserve(self.generation, Quote(self.endpoint, 700, 0, max_tokens))

    def settle(self, prompt=182, completion=21, **more):
        tokens, price, generation = Tokens(prompt, completion), self.endpoint.price, self.generation
        cost = price.cost(tokens, 0) if price else None
        attempt = Attempt(self.endpoint.tag, generation.model, generation.provider, 200, None, tokens, cost, **more)
        self.tab.settle(attempt)
        generation.attempts.append(attempt)
        generation.tokens += tokens
        generation.cost = cost and generation.cost + cost

    async def finish(self, prompt=182, completion=21, **more):
        self.settle(prompt, completion, **more)
        await self.tab.close(self.generation)
        return self.generation


async def request(accounts, token, **options):
    return await (await Call.open(accounts, token, **options)).finish()


async def status_of(work):
    try:
        await work
    except GatewayError as error:
        return error.status
    return 200


async def ledger_totals(db):
    (found,) = await db.read(totals)
    return found


async def eventually(check, seconds=20):
    async with asyncio.timeout(seconds):
        while not await check():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def spend_it_all(accounts, token, clients, pause=0.005):
    """Each client writes as much as it is allowed to until it gets a 402. Returns the costs that they saw."""
    costs = []

    async def client(max_tokens):
        while True:
            try:
                call = await Call.open(accounts, token, max_tokens)
                await asyncio.sleep(pause)
                costs.append((await call.finish(1500, call.cap or SMALL.max_output)).cost)
            except GatewayError as error:
                if error.status == 402:
                    return
                assert error.status in (429, 503)
                await asyncio.sleep(0.05)

    await asyncio.gather(*(client(None if n % 50 == 49 else 100) for n in range(clients)))
    return costs


async def main(url, token, part):
    from guarita.accounts import key_tab, service

    service.POLL_SECONDS = service.ROLLUP_SECONDS = 0.05
    with Database(url) as db:
        accounts = Accounts(db, CONFIG)
        await accounts.start()
        if part == "spend":
            print("ready", flush=True)
            sys.stdin.readline()
            print(json.dumps(await spend_it_all(accounts, token, 170)))
        elif part == "hang":
            retried = await Call.open(accounts, token)
            retried.settle()
            await retried.reserve()
            flying = [retried, await Call.open(accounts, token)]
            answered = await asyncio.gather(*(request(accounts, token) for _ in range(20)))
            print(json.dumps([[call.generation.id for call in flying], [each.id for each in answered]]), flush=True)
            await asyncio.Event().wait()
        elif part == "fill":
            key_tab.RECORD_SECONDS = 0.1
            limits = resource.getrlimit(resource.RLIMIT_FSIZE)
            await request(accounts, token)
            flying = await Call.open(accounts, token)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))  # No file may grow.
            statuses = [await status_of(flying.finish()), await status_of(request(accounts, token)), accounts.healthy]
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

            async def recovered():
                return await status_of(request(accounts, token)) == 200

            await eventually(recovered)
            print(json.dumps(statuses))
        await accounts.close()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
