"""An application that can be killed at any boundary of the pipeline, and the bank that counts what it pays.

The boundaries are seen from outside: each callback, each model request, and each side of each commit.
"""

import asyncio
import multiprocessing
import os
import signal
from pathlib import Path

import psycopg  # noqa: F401  # Imported once, before the forks.
import sqlalchemy.dialects.postgresql  # noqa: F401
from sqlalchemy import text

import guarita.agent.journal
import guarita.tools.storage  # noqa: F401
from guarita import Agent, DidNotHappen, Happened, Principal, Proposal, Timing, tool
from guarita.store.database import Database
from guarita.testing import Call, ScriptedModel

TIMING = Timing(lease=0.3, settle_after=0)

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload([__name__, "pytest"])  # Each child imports the main module again.


class Bank:
    """Outside the application and its database. It pays whatever it is sent, however often."""

    def __init__(self, path):
        self.path = Path(path)
        self.path.touch()

    def pay(self, who):
        with self.path.open("a") as payments:
            payments.write(f"{who}\n")

    def paid(self, who):
        return self.path.read_text().split().count(who)


class Fuse:
    def __init__(self, boundaries=None):
        self.left = boundaries

    def tick(self):
        if self.left == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        if self.left is not None:
            self.left -= 1


class FusedDatabase(Database):
    fuse = Fuse()

    async def run(self, work, **options):
        if getattr(work, "__name__", "") == "sweep":  # In the background, so it has no fixed place in the order.
            return False

        def uncommitted(conn):
            result = work(conn)
            self.fuse.tick()
            return result

        result = await super().run(uncommitted, **options)
        self.fuse.tick()
        return result

    def write(self, *steps, **options):
        self.fuse.tick()
        written = super().write(*steps, **options)
        written.add_done_callback(lambda _: self.fuse.tick())
        return written


def make_agent(database, bank, kind, fuse, timing=TIMING):
    def reconcile(ctx):
        return Happened("paid") if bank.paid(ctx.principal.id) else DidNotHappen()

    @tool.write(
        authorize=lambda ctx: fuse.tick() or True,
        propose=lambda ctx: fuse.tick() or Proposal("Pay", 10),
        same_action=[],
        confirm=kind != "unconfirmed",
        transactional=kind == "transactional",
        reconcile=reconcile if kind == "reconciled" else None,
        timeout=timing.lease,
    )
    def pay(ctx) -> str:
        fuse.tick()
        if kind == "transactional":
            ctx.connection.execute(text("INSERT INTO payments VALUES (:who)"), {"who": ctx.principal.id})
        else:
            bank.pay(ctx.principal.id)
        fuse.tick()
        return "paid"

    model = ScriptedModel(lambda seen: fuse.tick() or (seen.results[0] if seen.results else Call("pay")))
    return Agent(model, tools=[pay], database=database, timing=timing)


async def customer(agent, who):
    """Sends one request, and says yes to the first question about it, as a client that retries would."""
    run = await agent.run("Pay me", principal=Principal(who), request_id="r")
    asked = run.calls[0].confirmation
    return await agent.confirm(asked, principal=Principal(who)) if asked else run


def live_until(url, bank, kind, who, boundaries):
    async def main():
        database = FusedDatabase(url)
        database.fuse = Fuse(boundaries)
        await customer(make_agent(database, bank, kind, database.fuse), who)

    asyncio.run(main())


def confirm_together(url, bank, asked, through, barrier, outcomes):
    async def main():
        async with make_agent(url, bank, "confirmed", Fuse(), Timing()) as agent:
            await asyncio.to_thread(barrier.wait, 60)
            decider = agent if through == "agent" else agent.toolbox
            outcomes.put([effect.id for effect in (await decider.confirm(asked, principal=Principal("ana"))).effects])

    asyncio.run(main())
