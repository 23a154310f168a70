"""Runs one contender on one workload, in that contender's environment: `worker MODULE WORKLOAD BASE_URL`.

For each line of input, a number of seconds, it makes runs for that long, checks each, and prints how many it made.
"""

import asyncio
import importlib
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from benchmarks import script
from benchmarks.runtime import shop

Run = Callable[[str, str], Awaitable[str]]  # From a prompt and a new conversation's id to the final text.


@dataclass
class Job:
    base_url: str
    tools: list[Callable[..., Awaitable[Any]]]
    streamed: bool
    database: str | None  # A SQLite file, if the workload asks for storage.
    model: str = "gpt-4.1-mini"
    api_key: str = "mock-key"
    instructions: str = "You are a shop's support agent. Look facts up before you state them."


async def checked_run(run: Run, workload: str) -> None:
    ticket = script.new_ticket(workload)
    shop.effects.clear()
    text = await run(f"Where is my order {ticket}? It was due on Monday.", ticket)
    if text != "".join(script.run_answer(ticket)):
        raise SystemExit(f"The run gave the wrong answer: {text!r}")
    if shop.effects != [script.arguments(ticket, step)["reference"] for step in range(script.run_calls(workload))]:
        raise SystemExit(f"The run had the wrong effects: {shop.effects}")


async def main(module: str, workload: str, base_url: str) -> None:
    tools = shop.tools(30 if workload == "tools30" else 3)
    job = Job(base_url, tools, streamed=workload == "streamed", database="runs.db" if workload == "sqlite" else None)
    answers, sys.stdout = sys.stdout, sys.stderr  # Whatever a framework prints goes to the log.
    async with importlib.import_module(f"benchmarks.runtime.agents.{module}").agent(job) as run:
        while line := await asyncio.to_thread(sys.stdin.readline):
            await checked_run(run, workload)
            runs, deadline = 1, time.monotonic() + float(line)
            while time.monotonic() < deadline:
                await checked_run(run, workload)
                runs += 1
            print(runs, file=answers, flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
