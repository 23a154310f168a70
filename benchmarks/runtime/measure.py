"""CPU for a whole run of an agent, and the time that its imports take."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

from benchmarks.install import ROOT, environment
from benchmarks.machine import SUBJECT_CORE, BenchError, Process, running, scratch_folder
from benchmarks.mock import Mock, mock_provider
from benchmarks.rounds import Session

WORKLOADS = ("tools3", "tools30", "steps20", "streamed", "sqlite", "import")
PATIENCE = 120  # Seconds.

# The least that a program imports to make an agent with tools on an OpenAI-compatible service.
IMPORTS = {
    "guarita": "from guarita import Agent, tool",
    "openai-agents": "from agents import Agent, Runner, function_tool",
    "langchain": "from langchain.agents import create_agent; from langchain_openai import ChatOpenAI",
    "pydantic-ai": "from pydantic_ai import Agent; from pydantic_ai.models.openai import OpenAIChatModel",
}
ENV = {
    "PYTHONPATH": str(ROOT),
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
}


@dataclass
class Worker:
    workload: str
    process: Process
    runs: int = 0

    def work(self, seconds: float) -> dict[str, float]:
        before = self.process.cpu_seconds()
        runs = int(self.process.ask(str(seconds), timeout=seconds + PATIENCE))
        self.runs += runs
        return {self.workload: (self.process.cpu_seconds() - before) / runs * 1e6}

    def check_request(self, mock: Mock) -> None:
        """The worker checks answers and effects; this checks what the model was shown."""
        self.work(0)
        request = json.loads(mock.last_request())
        results = [message for message in request["messages"] if message["role"] == "tool"]
        if len(request["tools"]) != (30 if self.workload == "tools30" else 3):
            raise BenchError(f"it offered the model {len(request['tools'])} tools")
        if not all("handed to the carrier" in str(result["content"]) for result in results):
            raise BenchError(f"a tool's result did not reach the model: {results[0]}")

    def check_record(self) -> None:
        with closing(sqlite3.connect(self.process.output.with_name("runs.db"))) as database:
            (rows,) = database.execute("SELECT count(*) FROM guarita_runs").fetchone()
        if rows != self.runs:
            raise BenchError(f"its record has {rows:,} of {self.runs:,} runs")


def measure(session: Session) -> None:
    names = [name for name in IMPORTS if name in session.contenders]
    with mock_provider() as mock:
        for workload in WORKLOADS:
            if workload in session.workloads and workload != "import":
                _compare_runs(session, names, workload, mock)
    if "import" in session.workloads:
        session.compare("import", {name: partial(_import, name) for name in names})


def _compare_runs(session: Session, names: list[str], workload: str, mock: Mock) -> None:
    with ExitStack() as stack:
        workers: dict[str, Worker] = {}
        for name in names:
            with session.attempt(name, workload):
                module = f"with_{name.replace('-', '_')}"
                process = _python(name, "-m", "benchmarks.runtime.worker", module, workload, f"{mock.origin}/v1")
                worker = Worker(workload, stack.enter_context(process))
                worker.check_request(mock)
                workers[name] = worker
        session.compare(workload, {name: worker.work for name, worker in workers.items()})
        if ours := workers.get("guarita"):
            session.take_profile(workload, ours.work, ours.process.popen.pid)
            with session.attempt("guarita", f"record of {workload}"):
                ours.check_record()
                session.checks.append(f"Guarita's record has all {ours.runs:,} runs of `{workload}`.")


def _import(name: str, seconds: float) -> dict[str, float]:
    code = f"import time; input(); t = time.perf_counter(); {IMPORTS[name]}; print(time.perf_counter() - t, flush=True)"
    with _python(name, "-c", code) as process:
        return {"import": float(process.ask("", timeout=PATIENCE)) * 1e3}


@contextmanager
def _python(name: str, *arguments: str) -> Iterator[Process]:
    command = [environment(name) / "bin" / "python", *arguments]
    with scratch_folder() as folder, running(command, core=SUBJECT_CORE, folder=folder, env=ENV, piped=True) as process:
        yield process
