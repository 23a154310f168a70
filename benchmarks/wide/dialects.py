"""The server's CPU for a request, in each dialect, plain and streamed."""

import base64
import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median

from benchmarks import script
from benchmarks.gateway.bodies import Json
from benchmarks.machine import BenchError, cpu_clock
from benchmarks.rig import MODELS, REASONERS, Server, bodies, serving, site
from benchmarks.script import TICKET
from benchmarks.wide import Survey, growth
from guarita.router.toolset.loading import MAX_TOOLS


@dataclass
class Row:
    title: str
    sizes: str
    fields: Callable[[int, int], Json]  # From the scale, and the most tools that the model takes.
    renamed: bool = False
    state: str = ""  # `warm` or `cold`: the second turn is timed, at the server that gave the first or at another.


def image(size: int) -> list[Json]:
    url = f"data:image/png;base64,{base64.b64encode(os.urandom(size * 3 // 4)).decode()}"
    parts = [{"type": "text", "text": f"The parcel of {TICKET}."}, {"type": "image_url", "image_url": {"url": url}}]
    return [{"role": "user", "content": parts}, {"role": "assistant", "content": "I see it."}]


def _talk(scale: int, most: int, *, strict: bool = False) -> Json:
    return {"before": bodies.history(scale), "tools": bodies.tools(30, strict=strict)}


def _new_tools(scale: int, most: int, *, strict: bool = False) -> Json:
    return {"tools": bodies.tools(most * scale // 10, new=TICKET, strict=strict)}


def _thoughts(scale: int, most: int) -> Json:
    return _talk(scale, most) | {"reasoning_effort": "low", "wishes": {"thoughts": 1000 * scale}}


def _arguments(scale: int, most: int, *, strict: bool = False) -> Json:
    return {"tools": bodies.tools(1, strict=strict), "wishes": {"arguments": 100_000 * scale}}


HISTORY, TOOLS = "100 KB / 1 MB", "a tenth / the most"
ROWS = [
    Row("Ordinary tools", HISTORY, _talk),
    Row("Strict tools", HISTORY, partial(_talk, strict=True)),
    Row("Renamed tools and properties", HISTORY, _talk, renamed=True),
    Row("New tools", TOOLS, _new_tools),
    Row("New strict tools", TOOLS, partial(_new_tools, strict=True)),
    Row("Reasoning, warm", HISTORY, _thoughts, state="warm"),
    Row("Reasoning, cold", HISTORY, _thoughts, state="cold"),
    Row("Image", "500 KB / 5 MB", lambda scale, _: {"before": image(500_000 * scale), "tools": bodies.tools(1)}),
    Row("Long arguments", HISTORY, _arguments),
]


def measure(survey: Survey) -> None:
    rows = []
    with site(survey.fake) as at, serving(at) as server, serving(at) as other:
        for row in ROWS:
            for mode in ("plain", "streamed"):
                title = f"{row.title}, {mode}"
                cells = [cell(survey, f"{title}, {name}", row, name, mode, server, other) for name in MODELS]
                rows.append([f"{title} ({row.sizes})", *cells])
    survey.add("Dialects: CPU ms a request, usual / ten times that", ["Request", *MODELS], rows)


def cell(survey: Survey, name: str, row: Row, dialect: str, mode: str, server: Server, other: Server) -> str:
    model = (REASONERS if row.state else MODELS)[dialect]
    first = other if row.state == "cold" else server

    def cpu(scale: int) -> float:
        body = bodies.asking(model, stream=mode == "streamed", **row.fields(scale, most_tools(server, model)))
        if row.renamed:
            body = json.loads(_renamed(json.dumps(body)))
        taken, deadline = [], time.monotonic() + survey.seconds
        with server.connect() as connection, first.connect() as earlier:
            while time.monotonic() < deadline or (len(taken) < 4 and sum(taken) < 0.6):
                ticket, sent = script.new_ticket("wide"), body
                if row.state:
                    sent = bodies.with_result(body, _checked(first.ask(earlier, bodies.encode(body, ticket)), ticket))
                request, before = bodies.encode(sent, ticket), cpu_clock(server.process.popen.pid)
                answer = server.ask(connection, request)
                taken.append(cpu_clock(server.process.popen.pid) - before)
                if (said := _checked(answer, ticket)).get("tool_calls") and row.renamed:
                    _check_names(said["tool_calls"][0]["function"])
        return median(taken[1:] or taken)  # The first warms up, unless it was long enough not to need that.

    def profiled() -> str:
        with survey.profiled(server.process.popen.pid, name):
            return growth(cpu)

    return survey.cell(name, profiled)


def most_tools(server: Server, model: str) -> int:
    endpoint = next(e for each in server.site.config.catalog for e in each.endpoints if e.model_id == model)
    return endpoint.rules.max_tools or MAX_TOOLS


def _renamed(text: str) -> str:
    """Names that providers refuse, in the tools and in the history's calls."""
    for verb in ("get", "search", "update"):
        text = text.replace(f'"{verb}_', f'"loja/{verb}.')
    return text.replace('"reference"', '"referência"').replace('"query"', '"questão"').replace('"query\\', '"questão\\')


def _check_names(function: Json) -> None:
    if function["name"] != "loja/get.order" or "referência" not in json.loads(function["arguments"]):
        raise BenchError(f"the names were not restored: {function}")


def _checked(answer: bytes, ticket: str) -> Json:
    return bodies.checked(bodies.chunks(answer), ticket)
