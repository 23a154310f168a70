"""pydantic-ai has no store of its own; its runs are made durable on SQLite by its DBOS integration."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.runtime.worker import Job, Run


@asynccontextmanager
async def agent(job: Job) -> AsyncIterator[Run]:
    model = OpenAIChatModel(job.model, provider=OpenAIProvider(base_url=job.base_url, api_key=job.api_key))
    capabilities = []
    if job.database:
        from dbos import DBOS
        from pydantic_ai.durable_exec.dbos import DBOSDurability

        DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{job.database}", "log_level": "ERROR"})
        capabilities.append(DBOSDurability())
    support = Agent(model, name="support", instructions=job.instructions, tools=job.tools, capabilities=capabilities)

    async def plain(prompt: str, conversation: str) -> str:
        return (await support.run(prompt)).output

    async def streamed(prompt: str, conversation: str) -> str:
        async with support.run_stream(prompt) as result:
            return "".join([text async for text in result.stream_text(delta=True)])

    if job.database:
        durable = DBOS.workflow()(plain)
        DBOS.launch()
        yield durable
    else:
        yield streamed if job.streamed else plain
