"""openai-agents stores a conversation in a `SQLiteSession`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agents import Agent, OpenAIChatCompletionsModel, Runner, SQLiteSession, function_tool
from openai import AsyncOpenAI

from benchmarks.runtime.worker import Job, Run
from benchmarks.script import STEPS


@asynccontextmanager
async def agent(job: Job) -> AsyncIterator[Run]:
    model = OpenAIChatCompletionsModel(job.model, AsyncOpenAI(base_url=job.base_url, api_key=job.api_key))
    support = Agent("support", instructions=job.instructions, model=model, tools=[function_tool(f) for f in job.tools])

    async def plain(prompt: str, conversation: str) -> str:
        return (await Runner.run(support, prompt, max_turns=STEPS)).final_output

    async def stored(prompt: str, conversation: str) -> str:
        session = SQLiteSession(conversation, job.database)
        try:
            return (await Runner.run(support, prompt, session=session)).final_output
        finally:
            session.close()

    async def streamed(prompt: str, conversation: str) -> str:
        events = Runner.run_streamed(support, prompt).stream_events()
        raw = [event.data async for event in events if event.type == "raw_response_event"]
        return "".join(event.delta for event in raw if event.type == "response.output_text.delta")

    yield streamed if job.streamed else stored if job.database else plain
