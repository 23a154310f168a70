"""Where a try runs: an agent and a database that nothing else is using, and that hold nothing of any earlier try.

Opening an agent on a database costs more than a try, so a bench is emptied and used again.
"""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AbstractContextManager, asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sqlalchemy import Connection, Table

from guarita.agent.agent import Agent
from guarita.agent.loop import Model, name_of
from guarita.evals.cases import Checked
from guarita.evals.faults import Rig
from guarita.router.reply import Emit, Reply
from guarita.store import runtime_tables
from guarita.store.database import Database
from guarita.tools.definition import Tool
from guarita.wire.request import ChatRequest

_TABLES = [each for each in vars(runtime_tables).values() if isinstance(each, Table)]


class Bench:
    """To its agent, it is the model."""

    def __init__(self, model: Model, tools: Iterable[Tool], options: Mapping[str, Any], database: Database | None):
        self.name, self.model, self.database = name_of(model), model, database
        self.rig = Rig()
        self.agent = Agent(self, map(self.rig.fit, tools), database=database, **options)

    async def generate(self, request: ChatRequest, emit: Emit | None = None) -> Reply:
        return await self.model.generate(request, emit)


class Benches:
    def __init__(self, folder: Path, tools: list[Tool], options: Mapping[str, Any]) -> None:
        self._folder, self._tools, self._options = folder, tools, options
        self._all: list[Bench] = []
        self._free: dict[str, list[Bench]] = {}  # By model, since an agent asks for one by name.

    @asynccontextmanager
    async def lend(self, model: Model, case: Checked) -> AsyncIterator[Bench]:
        if not any(tool.writes for tool in self._tools):
            bench = Bench(model, self._tools, self._options, None)
            bench.rig.arm(case.faults)
            async with bench.agent:
                yield bench
            return
        free = self._free.setdefault(name_of(model), [])
        if not free:
            file = quote(str(self._folder / f"{len(self._all)}.db"))
            self._all.append(Bench(model, self._tools, self._options, _Scratch(f"sqlite:///{file}")))
            free.append(self._all[-1])
        bench = free.pop()
        bench.model = model
        bench.rig.arm(case.faults)
        yield bench
        bench.agent.toolbox.pipeline.forget_reads(case.principal)
        if bench.database is not None and not bench.rig.at_work:  # A write that never ends keeps its bench.
            await bench.database.run(_empty)
            free.append(bench)

    async def close(self) -> None:
        for bench in self._all:
            await bench.agent.close()
            if bench.database is not None:
                bench.database.close()


class _Scratch(Database):
    def transaction(self, *, durable: bool = False) -> AbstractContextManager[Connection]:
        return super().transaction()  # Nothing in it needs to survive a power cut.


def _empty(conn: Connection) -> None:
    for table in _TABLES:
        conn.execute(table.delete())
