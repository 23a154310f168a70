"""Times the console's pages on a large synthetic database, and the API while they load.

Run `python -m benchmarks.console FOLDER`. The database is made once, and kept in FOLDER.
"""

import argparse
import asyncio
import json
import logging
import math
import os
import random
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import httpx
from sqlalchemy import insert, select

from guarita import Agent, Principal, Proposal, anyone, tool
from guarita.accounts import create_key, list_keys, replace_admin_token
from guarita.accounts.ledger import COLUMNS, to_row
from guarita.accounts.rollups import DAY, forget_fine_sums, roll_up
from guarita.config import load_config
from guarita.router.generation import Attempt, Generation
from guarita.store.database import Database
from guarita.store.runtime_tables import confirmations, effects, runs
from guarita.store.tables import ledger
from guarita.testing import Call, FakeProvider, ScriptedModel, each_question
from guarita.wire.tokens import Tokens


def seed_ledger(db, endpoints, key_ids, rows, days):
    """Traffic that rises and falls each day, in which the first keys and models are the busiest."""
    chance, now, batch = random.Random(1), time.time(), []
    places = chance.choices(range(len(endpoints)), [1 / (n + 1) for n in range(len(endpoints))], k=rows)
    keys = chance.choices(key_ids, [1 / (n + 1) for n in range(len(key_ids))], k=rows)
    for n, (place, key) in enumerate(zip(places, keys, strict=True)):
        ago = (1 - n / rows) * days
        at, endpoint = now - (ago + math.sin(ago * math.tau) / 11) * DAY, endpoints[place]
        made = Generation(f"gen-{n:024x}", at, endpoint.model_id, n % 2 == 0, endpoint.provider.slug)
        attempt = Attempt(endpoint.tag, made.model, made.provider, 200)
        if chance.random() < 0.006:
            made.status, made.error = attempt.status, attempt.error = 503, "provider_overloaded"
        else:
            made.tokens = attempt.tokens = Tokens(chance.randint(400, 6000), chance.randint(20, 500))
            made.cost = attempt.cost = endpoint.price.cost(made.tokens, at)
            made.latency_ms = attempt.latency_ms = int(chance.lognormvariate(6.9 - place % 5 * 0.25, 0.4))
            made.duration_ms = attempt.duration_ms = made.latency_ms + made.tokens.completion * 9
            spoiled = chance.random() < 0.002 + place % 5 * 0.008
            attempt.verdicts = ("schema_mismatch",) if spoiled else ("valid",) * chance.randint(0, 2)
        made.attempts = [attempt]
        batch.append(dict(zip(COLUMNS, to_row(key, made), strict=True)) | {"ended": int(at)})
        if len(batch) == 20_000 or n == rows - 1:
            with db.transaction() as conn:
                conn.execute(insert(ledger), batch)
                while roll_up(conn):
                    forget_fine_sums(conn)
            batch = []


@tool.write(authorize=anyone, same_action=["order"], propose=lambda order: Proposal(f"Refund {order}", Decimal(50)))
def refund(order: int) -> str:
    """Refund an order."""
    if order == 0:
        raise OSError("The outcome of this one is unknown.")
    return "refunded"


async def seed_runs(db, count):
    """Copies of a hundred real runs, of which one has an unknown effect and one waits."""
    for n in range(100):
        model, person = ScriptedModel(each_question(Call("refund", {"order": n}), "Done.")), Principal(f"person-{n}")
        async with Agent(model, tools=[refund], database=db) as agent:
            run = await agent.run("A refund, please.", principal=person)
            if n != 1:
                await agent.confirm(run.pending[0].id, principal=person)
    with db.transaction() as conn:
        for table in (runs, confirmations, effects):
            rows = conn.execute(select(table)).mappings().all()
            unique = {"id", "flow", "action", "conversation"} & set(table.c.keys())
            for n in range(1, count // 100):
                copies = [{**row, "created": row["created"] - n} | {c: f"{row[c]}-{n}" for c in unique} for row in rows]
                conn.execute(insert(table), copies)


def seed(db, endpoints, *, rows, runs, keys=50, days=90):
    logging.getLogger("guarita.tools").disabled = True  # One seeded refund fails on purpose.
    for n in range(keys):
        create_key(db, f"app-{n}", budget=Decimal(10_000))
    seed_ledger(db, endpoints, [key.id for key in list_keys(db)], rows, days)
    asyncio.run(seed_runs(db, runs))


def priced_endpoints(config):
    return [e for model in config.catalog for e in model.endpoints[:1] if e.provider.usable and e.price]


def measure(client, api_key, model, key_id):
    def ms(path):
        began = time.perf_counter()
        client.get(f"/console/{path}").raise_for_status()
        return (time.perf_counter() - began) * 1000

    def api(seconds):
        body, times = {"model": model, "messages": [{"role": "user", "content": "Hi"}]}, []
        with httpx.Client(base_url=client.base_url, headers={"authorization": f"Bearer {api_key}"}) as caller:
            while sum(times) < seconds * 1000:
                times.append(
                    caller.post("/v1/chat/completions", json=body).raise_for_status().elapsed.total_seconds() * 1000
                )
        return f"p50 {statistics.median(times):.1f} ms, p99 {statistics.quantiles(times, n=100)[-1]:.1f} ms"

    details = re.findall(r'href="/console/(runs/[^"]+)"', client.get("/console/runs").text)
    filters = ("", "by=key", f"key={key_id}", f"model={model}", f"key={key_id}&model={model}&failed=1", "model=none")
    paths = [
        *(f"activity?range={span}&{more}" for span in ("1h", "24h", "7d", "30d") for more in filters),
        *("activity?failed=1&before=500000", f"activity/gen-{7:024x}", "models", "models?q=pro&supports=tools"),
        *(f"models/{model}", "playground", "keys", f"keys/{key_id}", "runs", "runs?status=stopped"),
        *("runs?principal=person-7&status=stopped", "runs?only=unknown", "runs?only=waiting", details[0], details[-1]),
    ]
    print("| Page | Median of 7, ms | Worst, ms |\n| --- | --- | --- |")
    medians = {}
    for path in paths:
        times = [ms(path) for _ in range(7)]
        medians[path] = statistics.median(times)
        print(f"| {path} | {medians[path]:.0f} | {max(times):.0f} |")
    print(f"\nThe API alone: {api(3)}")
    with ThreadPoolExecutor() as pool:
        calling = pool.submit(api, 5)
        while not calling.done():
            ms(max(medians, key=medians.get))
    print(f"The API while the slowest page loads without pause: {calling.result()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in {"rows": 1_000_000, "runs": 200_000, "keys": 50, "models": 20, "days": 90}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--database", default="sqlite:///guarita.db", help="or the URL of an empty PostgreSQL database")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    with FakeProvider(each_question("Hello."), keep=1) as fake:
        path = args.folder / "guarita.toml"
        path.write_text(f"database = {json.dumps(args.database)}\n{fake.config()}", encoding="utf-8")
        config = load_config(path, env=fake.environment())
        endpoints = priced_endpoints(config)
        with Database(config.database) as db:
            db.migrate()
            if not list_keys(db):
                seed(db, endpoints[: args.models], rows=args.rows, runs=args.runs, keys=args.keys, days=args.days)
            admin, api_key, busiest = replace_admin_token(db), create_key(db, "benchmark"), list_keys(db)[0].id
        command = [Path(sys.executable).with_name("guarita"), "serve", "--port", "0", "--config", path]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=os.environ | fake.environment()
        ) as server:
            try:
                with httpx.Client(
                    base_url=re.search(r"http://[^/]+", server.stdout.readline())[0], timeout=60
                ) as client:
                    client.post("/console/login", data={"token": admin})
                    measure(client, api_key, endpoints[0].model_id, busiest)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
