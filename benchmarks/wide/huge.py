"""How long small requests are held up while one worker serves a huge one."""

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from benchmarks.gateway.bodies import Json
from benchmarks.machine import BenchError, cpu_clock
from benchmarks.rig import MODELS, Server, bodies, fake_provider, serving, site
from benchmarks.script import TICKET
from benchmarks.wide import Survey
from benchmarks.wide.dialects import image, most_tools

MB = 10**6
BYSTANDER = "mistralai/mistral-small-latest"


def tiny_messages(count: int) -> list[Json]:
    return [{"role": ("assistant", "user")[n % 2], "content": "ok"} for n in range(1, count + 1)]


def _largest_tools(most: int) -> Json:
    """Near the limits on bytes and subschemas, all new, and with names and keywords that need rewriting."""

    def tool(number: int) -> Json:
        words = f"{TICKET}/{number} " + "A fact about the order. " * 4
        field = {"type": "string", "format": "date", "maxLength": 10, "description": words}
        properties = {f"opção {n}": field for n in range(19_900 // most - 1)}
        parameters = {"type": "object", "properties": properties}
        return {"type": "function", "function": {"name": f"loja/{number}", "parameters": parameters, "strict": True}}

    return {"tools": [tool(number) for number in range(most)], "wishes": {"text": 10}}


KINDS: dict[str, Callable[[int], Json]] = {
    "A 60 MB image": lambda _: {"before": image(60 * MB)},
    "A 60 MB string": lambda _: {"before": [{"role": "system", "content": 'São "Paulo"\n' * (60 * MB // 16)}]},
    "100,000 tiny messages": lambda _: {"before": tiny_messages(99_998)},
    "A message of 330,000 parts": lambda _: {
        "before": [{"role": "system", "content": [{"type": "text", "text": "ok"}] * 330_000}]
    },
    "60 MB of metadata, in one string": lambda _: {"metadata": {"note": "x" * 60 * MB}},
    "Metadata of 495,000 small objects": lambda _: {"metadata": {"rows": [{"id": "a1"}] * 495_000}},
    "Metadata of 957,000 nested lists": lambda _: {"metadata": {"rows": [json.loads("[" * 29 + "]" * 29)] * 33_000}},
    "The largest tools": _largest_tools,
}


def measure(survey: Survey) -> None:
    # The small requests have a provider of their own, so that only the gateway can hold them up.
    with fake_provider() as other:
        tables = [table for table in survey.fake.tables.split("\n\n") if "mistral" not in table]
        tables += [table for table in other.tables.split("\n\n") if "mistral" in table]
        env = survey.fake.env | {"MISTRAL_API_KEY": other.env["MISTRAL_API_KEY"]}
        rows = []
        with site(replace(survey.fake, tables="\n".join(tables), env=env)) as at:
            for kind in KINDS:
                with serving(at) as server:
                    names = {f"{kind}, {dialect}": model for dialect, model in MODELS.items()}
                    cells = [survey.cell(n, partial(_hold_up, survey, n, server, kind, m)) for n, m in names.items()]
                    rows.append([kind, *cells, f"{server.process.peak_memory_mb():,.0f}" * any(cells)])
    title = "One huge request: a small one's longest wait in ms, by the clock / by the server's CPU"
    survey.add(title, ["Request", *MODELS, "Peak MB"], rows)


def _hold_up(survey: Survey, name: str, server: Server, kind: str, model: str) -> str:
    huge, pid = bodies.encode(bodies.asking(model, **KINDS[kind](most_tools(server, model)))), server.process.popen.pid
    small, waits = bodies.asking(BYSTANDER), []
    with server.connect() as near, server.connect() as far, ThreadPoolExecutor(1) as pool, survey.profiled(pid, name):
        server.ask(near, bodies.encode(small))
        answer = pool.submit(server.post, far, huge)
        while not (waits and answer.done()):
            began, before = time.perf_counter(), cpu_clock(pid)
            server.ask(near, bodies.encode(small))
            waits.append((time.perf_counter() - began, cpu_clock(pid) - before))
            time.sleep(0.002)
    status, body = answer.result()
    if status not in (200, 400):
        raise BenchError(f"it answered {status}: {body[:300]!r}")
    clock, cpu = (max(each) * 1e3 for each in zip(*waits, strict=True))
    return f"{clock:,.0f} / {cpu:,.0f}" + f" ({status})" * (status != 200)
