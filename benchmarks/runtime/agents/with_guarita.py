"""Guarita keeps its SQLite record in every workload."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks.runtime.worker import Job, Run
from guarita import Agent, Principal, TextDelta, anyone, tool


@asynccontextmanager
async def agent(job: Job) -> AsyncIterator[Run]:
    customer = Principal("ana")
    async with Agent(
        job.model,
        tools=[tool.read(authorize=anyone)(function) for function in job.tools],
        instructions=job.instructions,
        base_url=job.base_url,
        api_key=job.api_key,
        database="sqlite:///runs.db",
    ) as support:

        async def plain(prompt: str, conversation: str) -> str:
            return (await support.run(prompt, principal=customer)).text

        async def streamed(prompt: str, conversation: str) -> str:
            events = support.stream(prompt, principal=customer)
            return "".join([event.text async for event in events if isinstance(event, TextDelta)])

        yield streamed if job.streamed else plain
