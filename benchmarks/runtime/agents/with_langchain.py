"""LangChain stores a conversation with LangGraph's SQLite checkpointer."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from langchain.agents import create_agent
from langchain.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from benchmarks.runtime.worker import Job, Run


@asynccontextmanager
async def agent(job: Job) -> AsyncIterator[Run]:
    model = ChatOpenAI(model=job.model, base_url=job.base_url, api_key=job.api_key)
    tools = [tool(function, parse_docstring=True) for function in job.tools]
    async with AsyncSqliteSaver.from_conn_string(job.database) if job.database else nullcontext() as checkpointer:
        support = create_agent(model, tools, system_prompt=job.instructions, checkpointer=checkpointer)

        async def plain(prompt: str, conversation: str) -> str:
            config = {"configurable": {"thread_id": conversation}} if checkpointer else None
            state = await support.ainvoke({"messages": [{"role": "user", "content": prompt}]}, config)
            return state["messages"][-1].content

        async def streamed(prompt: str, conversation: str) -> str:
            chunks = support.astream({"messages": [{"role": "user", "content": prompt}]}, stream_mode="messages")
            return "".join([chunk.content async for chunk, source in chunks if source["langgraph_node"] == "model"])

        yield streamed if job.streamed else plain
