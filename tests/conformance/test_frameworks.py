"""Agent frameworks finish a loop with only the base URL and the key changed."""

import pytest

from guarita.testing import Call, Turn, each_question
from tests.conformance.shop import ANSWER, every_host


def order_status(order_id: str, detailed: bool = False) -> str:
    """Look up an order."""
    return f"{order_id} shipped"


async def with_pydantic_ai(gateway, model, stream):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=gateway.url, api_key=gateway.key)
    async with Agent(OpenAIChatModel(model, provider=provider), tools=[order_status]) as agent:
        if not stream:
            return (await agent.run("Where?")).output
        async with agent.run_stream_events("Where?") as events:
            return [event async for event in events][-1].result.output


async def with_langchain(gateway, model, stream):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    chat = ChatOpenAI(model=model, base_url=gateway.url, api_key=gateway.key, streaming=stream)
    return create_agent(chat, [order_status]).invoke({"messages": "Where?"})["messages"][-1].text


async def with_openai_agents(gateway, model, stream):
    from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner, function_tool
    from openai import AsyncOpenAI

    async with AsyncOpenAI(base_url=gateway.url, api_key=gateway.key) as client:
        agent = Agent("support", model=OpenAIChatCompletionsModel(model, client), tools=[function_tool(order_status)])
        private = RunConfig(tracing_disabled=True)
        if not stream:
            return (await Runner.run(agent, "Where?", run_config=private)).final_output
        run = Runner.run_streamed(agent, "Where?", run_config=private)
        async for _ in run.stream_events():
            pass
        return run.final_output


@pytest.fixture(autouse=True)
def no_calling_home(monkeypatch):
    for name in ("PYDANTIC_AI_NO_VERSION_CHECK", "PYDANTIC_AI_NO_BANNER", "OPENAI_AGENTS_DISABLE_TRACING"):
        monkeypatch.setenv(name, "1")
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


@every_host
@pytest.mark.parametrize("run", [with_pydantic_ai, with_langchain, with_openai_agents])
async def test_a_framework_finishes_the_loop(gateway, run, model, stream):
    both = [Call("order_status", {"order_id": id, "detailed": False}) for id in "78"]
    gateway.fake.play(each_question(Turn("Vou verificar.", both), ANSWER))
    assert await run(gateway, model, stream) == ANSWER
    first, second = gateway.fake.requests
    assert (first.stream, second.conversation.results) == (stream, ["7 shipped", "8 shipped"])
