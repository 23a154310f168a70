"""Inputs just past each limit of docs/deploy.md, sent to a server whose address space is capped."""

import json
import re
import resource
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import psutil

from benchmarks.machine import BenchError
from benchmarks.rig import MODELS, Server, bodies, serving, site
from benchmarks.wide import Survey
from benchmarks.wide.huge import tiny_messages
from guarita.wire.parsing import MAX_BODY_VALUES

MIB = 2**20
SPARE_MEMORY = 1280 * MIB  # Beyond the address space of an idle server.
MOST_CPU = 1.0
PATIENCE = 20
CLIENT_TIMEOUT = 1  # In place of 60 seconds, for the limits on time.
DROPPED = 0

Probe = Callable[[Server], int]


def _open(server: Server, data: bytes) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
    with suppress(ConnectionError):  # It may answer and hang up before it has read everything.
        connection.sendall(data)
    return connection


def _status(server: Server, data: bytes) -> int:
    with _open(server, data) as connection:
        found = re.match(rb"HTTP/1.1 (\d+)", connection.recv(100))
    return int(found[1]) if found else DROPPED


def _whole(server: Server, body: bytes, *, admin: bool = False) -> bytes:
    return server.head(f"content-length: {len(body)}", admin=admin) + body


def _request(fields: Callable[[], dict[str, Any]]) -> Probe:
    return lambda server: _status(server, _whole(server, bodies.encode(bodies.asking(MODELS["Anthropic"], **fields()))))


def _chunked(server: Server) -> int:
    chunk = b"%x\r\n%b\r\n" % (MIB, b" " * MIB)
    return _status(server, server.head("transfer-encoding: chunked") + chunk * 64 + b"1\r\n \r\n0\r\n\r\n")


def _schema(parameters: Any) -> dict[str, Any]:
    return {"tools": [{"type": "function", "function": {"name": "f", "parameters": parameters}}]}


def _nested(levels: int) -> Any:
    return json.loads('{"items":' * (levels - 1) + "{}" + "}" * (levels - 1))


def _crowd(server: Server) -> int:
    waiting = server.head("content-length: 2\r\nexpect: 100-continue")
    with ExitStack() as stack:
        for _ in range(10_000):
            if not stack.enter_context(_open(server, waiting)).recv(100).startswith(b"HTTP/1.1 100"):
                raise BenchError("a request within the limit was refused")
        return _request(dict)(server)


def _heavy_crowd(server: Server) -> int:
    unfinished = _whole(server, b" " * 64 * MIB)[:-1]
    with ExitStack() as stack:
        for _ in range(16):
            stack.enter_context(_open(server, unfinished))
        time.sleep(0.5)  # For the server to read what the kernel still holds.
        return _request(dict)(server)


def _refusals(server: Server) -> int:
    """Together they are more than the cap, so each body must be let go."""
    request = _whole(server, bodies.encode(bodies.asking("unknown", before=[{"role": "user", "content": "x" * 10**7}])))
    return max(_status(server, request) for _ in range(150))


def _never_reading(server: Server) -> int:
    body = bodies.encode(bodies.asking(MODELS["Anthropic"], stream=True, wishes={"text": 400_000}))
    process, deadline = psutil.Process(server.process.popen.pid), time.monotonic() + PATIENCE
    with _open(server, _whole(server, body)) as connection:
        connection.recv(1)
        while any(each.raddr == connection.getsockname() for each in process.net_connections()):
            if time.monotonic() > deadline:
                return 200
            time.sleep(0.1)
    return DROPPED


SIZES: dict[str, tuple[int, Probe]] = {
    "Open bodies of 1 GiB together": (429, _heavy_crowd),  # First, since it needs nearly all of the spare memory.
    "Headers of 64 KiB": (431, lambda server: _status(server, server.head(f"x-note: {'x' * 64 * 1024}"))),
    "A body of 64 MiB and a byte": (413, lambda server: _status(server, _whole(server, b" " * (64 * MIB + 1)))),
    "The same body in chunks": (413, _chunked),
    "An admin body of 1 MiB and a byte": (413, lambda s: _status(s, _whole(s, b" " * (MIB + 1), admin=True))),
    "A million and one values": (413, _request(lambda: {"metadata": {"rows": [0] * (MAX_BODY_VALUES + 1)}})),
    "Metadata of 101 levels": (400, _request(lambda: {"metadata": _nested(101)})),
    "A schema of 101 levels": (400, _request(lambda: _schema(_nested(101)))),
    "A schema of 512 KiB": (400, _request(lambda: _schema({"type": "object", "description": "x" * 512 * 1024}))),
    "100,001 messages": (400, _request(lambda: {"before": tiny_messages(100_000)})),
    "1,900,000 messages": (413, _request(lambda: {"before": tiny_messages(2) * 950_000})),
    "1,025 tools": (400, _request(lambda: {"tools": bodies.tools(1025)})),
    "A provider's reply of 128 MiB": (502, _request(lambda: {"wishes": {"text": 128 * MIB}})),
    "10,001 open completions": (429, _crowd),
    "150 refused requests of 10 MB": (400, _refusals),
}
TIMES: dict[str, tuple[int, Probe]] = {
    "A body that stops": (408, lambda server: _status(server, server.head("content-length: 2") + b"{")),
    "Headers that stop": (DROPPED, lambda server: _status(server, server.head("accept: */*")[:-2])),
    "A client that never reads": (DROPPED, _never_reading),
}


def measure(survey: Survey) -> None:
    rows = []
    for cases, settings in ((SIZES, ""), (TIMES, f"[limits]\nclient_timeout = {CLIENT_TIMEOUT}\n")):
        with site(survey.fake, settings=settings) as at, serving(at) as server:
            _request(dict)(server)
            process = psutil.Process(server.process.popen.pid)
            process.rlimit(resource.RLIMIT_AS, (process.memory_info().vms + SPARE_MEMORY,) * 2)
            rows += [[name, survey.cell(name, partial(_refused, survey, name, server, *cases[name]))] for name in cases]
    survey.add("Past each limit: the answer, and the server's CPU", ["Input", "Refusal"], rows)


def _refused(survey: Survey, name: str, server: Server, expected: int, probe: Probe) -> str:
    with survey.profiled(server.process.popen.pid, name):
        before = server.process.cpu_seconds()
        status = probe(server)
        cpu = server.process.cpu_seconds() - before
    if status != expected:
        raise BenchError(f"it answered {status}, not {expected}")
    single = probe not in (_crowd, _heavy_crowd, _refusals, _never_reading)
    if single and cpu > MOST_CPU:
        raise BenchError(f"its refusal took {cpu:.1f} s of CPU")
    time.sleep(0.5 if probe in (_crowd, _heavy_crowd) else 0)
    if (after := _request(dict)(server)) != 200:
        raise BenchError(f"the next request got {after}")
    return f"{status or 'dropped'}, {cpu * 1e3:,.1f} ms"
