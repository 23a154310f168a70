"""`Toolbox` and `Agent`, in this process: the CPU of all its threads."""

import asyncio
import gc
import json
import os
import time
from collections.abc import Awaitable, Callable
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import script
from benchmarks.machine import BenchError
from benchmarks.rig import MODELS, Site, bodies, site
from benchmarks.rig.provider import cue
from benchmarks.runtime import shop
from benchmarks.wide import Survey, growth
from benchmarks.wide.databases import NAMES, postgres_url
from guarita import Agent, Principal, Proposal, Toolbox, anyone, tool

ANA = Principal("ana")
Step = Callable[[str], Awaitable[None]]  # Given a new ticket, it has one effect.


@tool.write(authorize=anyone, same_action=["reference"], propose=lambda reference: Proposal(reference, Decimal(50)))
async def refund(reference: str, include_history: bool, skus: list[str] | None = None) -> str:
    """Refund an order."""
    shop.effects.append(reference)
    return "refunded"


def _reads(count: int) -> list[Any]:
    functions = shop.tools(30)
    declare = partial(tool.read, authorize=anyone)
    return [declare(name=f"{functions[n % 30].__name__}_{n}")(functions[n % 30]) for n in range(count)]


def _calls(name: str, ticket: str, count: int = 1, **more: Any) -> list[dict[str, Any]]:
    texts = (json.dumps(script.arguments(ticket, n) | more) for n in range(count))
    functions = ({"name": name, "arguments": text} for text in texts)
    return [{"id": f"call_{n}", "type": "function", "function": function} for n, function in enumerate(functions)]


async def _each(step: Step, times: int = 30, *, effects: int = 1) -> float:
    await step(script.new_ticket("wide"))
    shop.effects.clear()
    gc.collect()  # Or the garbage of an earlier figure may be charged to this one.
    before = time.process_time()
    for _ in range(times):
        await step(script.new_ticket("wide"))
    spent = time.process_time() - before
    if len(set(shop.effects)) != len(shop.effects) or len(shop.effects) != times * effects:
        raise BenchError(f"{times * effects} calls had {len(shop.effects)} effects")
    return spent / times


async def _toolbox_read(at: Site, scale: int, *, calls: int = 0) -> float:
    history = [] if calls else bodies.history(scale)
    async with Toolbox(_reads(30 if calls else 30 * scale), database=at.config.database) as toolbox:

        async def step(ticket: str) -> None:
            flow = toolbox.flow(principal=ANA, request_id=ticket, history=history)
            await flow.tools()
            await flow.run(_calls("get_order_0", ticket, calls * scale or 1))

        return await _each(step, effects=calls * scale or 1)


async def _toolbox_write(at: Site, scale: int) -> float:
    skus = [f"sku-{n}" for n in range(100 * scale)]
    async with Toolbox([refund], database=at.config.database) as toolbox:

        async def step(ticket: str) -> None:
            batch = await toolbox.flow(principal=ANA, request_id=ticket).run(_calls("refund", ticket, skus=skus))
            await toolbox.confirm(batch.pending[0].id, principal=ANA)

        return await _each(step)


def _agent(at: Site, tools: list[Any]) -> Agent:
    config = Path(at.folder, "guarita.toml")
    return Agent(MODELS["Anthropic"], tools=tools, config=config, database=at.config.database)


async def _agent_write(at: Site, scale: int) -> float:
    async with _agent(at, [refund, *_reads(3 * scale - 1)]) as agent:

        async def step(ticket: str) -> None:
            run = await agent.run(cue(ticket), principal=ANA)
            await agent.confirm(run.pending[0].id, principal=ANA)

        return await _each(step, 20)


async def _conversation(at: Site, scale: int) -> float:
    conversation = None
    async with _agent(at, _reads(3)) as agent:

        async def step(ticket: str) -> None:
            nonlocal conversation
            run = await agent.run(cue(ticket), principal=ANA, conversation=conversation)
            conversation = run.conversation
            if ticket not in run.text:
                raise BenchError(f"the run ended with {run.reason}: {run.error}")

        await _each(step, 20 * scale - 12)
        return await _each(step, 10)


ROWS = {
    "Toolbox, a read (30 / 300 tools, 100 KB / 1 MB of history)": _toolbox_read,
    "Toolbox, parallel reads (3 / 30)": partial(_toolbox_read, calls=3),
    "Toolbox, a confirmed write (100 / 1,000 items)": _toolbox_write,
    "Agent, a confirmed write (3 / 30 tools)": _agent_write,
    "Agent, a turn with a call (the 20th / the 200th)": _conversation,
}


def measure(survey: Survey) -> None:
    def cell(name: str, work: Callable[[Site, int], Any], at: Site) -> str:
        with survey.profiled(os.getpid(), name):
            return growth(lambda scale: asyncio.run(work(at, scale)))

    os.environ.update(survey.fake.env)
    rows = [[title] for title in ROWS]
    with postgres_url(survey) as url:
        names = NAMES if url else NAMES[:1]
        for name, database in zip(names, (None, url), strict=False):
            with site(survey.fake, database=database) as at:
                for cells in rows:
                    title = f"{cells[0]}, {name}"
                    cells.append(survey.cell(title, partial(cell, title, ROWS[cells[0]], at)))
    survey.add("Library: CPU ms, usual / ten times that", ["Work", *names], rows)
