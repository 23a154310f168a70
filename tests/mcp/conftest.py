import json
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from guarita.mcp import McpServer
from tests.support.processes import alive, eventually
from tests.support.refunds import sqlite_url  # noqa: F401


class Orders:
    """A process of `orders_server.py`. Over stdio, it is the client that starts it."""

    def __init__(self, folder, transport):
        self.folder, self.transport, self._process = folder, transport, None
        self._program = [sys.executable, Path(__file__).with_name("orders_server.py"), folder]
        self.forget()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def client(self, **options):
        if self.transport == "stdio":
            return McpServer(command=[*self._program, "stdio"], **options)
        options.setdefault("headers", {"Authorization": "Bearer sesame"})
        return McpServer(f"http://127.0.0.1:{self.port}/mcp?token=hunter2", **options)

    @property
    def refunds(self):
        return [json.loads(line) for line in (self.folder / "refunds").read_text().splitlines()]

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())

    def forget(self):
        (self.folder / "refunds").write_text("")
        for name in ("stall", "endless", "tools.json"):
            (self.folder / name).unlink(missing_ok=True)

    def start(self):
        if self.transport != "stdio" and not (self._process and self._listens()):
            self.stop()
            self._process = subprocess.Popen([*self._program, str(self.port), self.transport])
            eventually(self._listens)

    def kill(self):
        process = psutil.Process(self.pid)
        process.kill()
        eventually(lambda: not alive(process))
        self.stop()

    def stop(self):
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    made = {name: Orders(tmp_path_factory.mktemp(name), name) for name in ("stdio", "http", "legacy")}
    yield made
    for orders in made.values():
        orders.stop()


@pytest.fixture
def orders(servers, request):
    """Over HTTP, unless the test asks for other transports. `legacy` is HTTP with the handshake and sessions."""
    orders = servers[getattr(request, "param", "http")]
    orders.forget()
    orders.start()
    return orders


@pytest.fixture
async def server(orders):
    async with orders.client() as server:
        yield server
