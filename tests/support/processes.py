"""Real `guarita serve` processes.

with Fleet(tmp_path) as fleet:
    server = fleet.serve("--workers", "2")
    server.post(fleet.key())
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import psutil

from guarita.accounts import create_key
from guarita.store import tables
from guarita.store.database import Database
from guarita.testing import FakeProvider

GUARITA = [sys.executable, "-c", "from guarita.cli import main; main()"]
MODEL = "acme/small"
# $3 and $15 a million tokens.
OWN_MODEL = f"""
[providers.lab]
base_url = "FAKE/lab/v1"

[[models."{MODEL}".endpoints]]
provider = "lab"
model = "small"
supported_parameters = ["tools", "max_tokens"]
price = {{ input = 3, output = 15 }}
"""


def question(text="Hi", **options):
    return {"model": MODEL, "messages": [{"role": "user", "content": text}], **options}


def eventually(check, seconds=30):
    """Polls until `check` returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return found


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Server:
    def __init__(self, folder, name, options, env):
        self._out, self._err = folder / f"{name}.out", folder / f"{name}.err"
        self.http = httpx.Client(timeout=60, verify=False, limits=httpx.Limits(max_keepalive_connections=0))
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                [*GUARITA, "serve", *options, *(() if "--port" in options else ("--port", "0"))],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    def ready(self):
        eventually(lambda: "Providers" in self.output or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.errors
        self.root = re.search(r"listening on (\S+)/v1", self.output)[1]
        self.url, self.port = f"{self.root}/v1", int(self.root.rpartition(":")[2])
        assert self.http.get(f"{self.root}/health").status_code == 200
        return self

    @property
    def output(self):
        return self._out.read_text()

    @property
    def errors(self):
        return self._err.read_text()

    @property
    def log(self):
        """Fails on a line that is not JSON."""
        return [json.loads(line) for line in self.errors.splitlines()]

    @property
    def workers(self):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if alive(child) and "spawn_main" in " ".join(child.cmdline())]

    def get(self, path, key):
        return self.http.get(self.root + path, headers={"authorization": f"Bearer {key}"})

    def post(self, key, body=None):
        headers = {"authorization": f"Bearer {key}"}
        return self.http.post(f"{self.url}/chat/completions", json=body or question(), headers=headers)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def remove(self):
        self.http.close()
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)  # The group is its own, and holds its workers.
            self.process.wait()


class Fleet:
    """Servers that share a folder, a database and a fake provider. In `extra`, FAKE stands for the fake's URL."""

    def __init__(self, folder, extra="", database=None):
        self.folder, self._extra = folder, extra
        self.database = Database(database or f"sqlite:///{folder / 'guarita.db'}")
        self._env = {"GUARITA_DATABASE": database} if database else {}
        self._servers = []

    def __enter__(self):
        self.fake = FakeProvider().__enter__()
        text = self.fake.config() + (OWN_MODEL + self._extra).replace("FAKE", self.fake.url)
        (self.folder / "guarita.toml").write_text(text, encoding="utf-8")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("OTEL_", "GUARITA_"))}
        self.env = inherited | self.fake.environment() | self._env | {"TMPDIR": str(self.folder)}
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.remove()
        self.fake.__exit__()
        self.database.close()

    def launch(self, *options, env=None):
        """Without waiting for it to be ready."""
        self._servers.append(Server(self.folder, f"server-{len(self._servers)}", options, self.env | (env or {})))
        return self._servers[-1]

    def serve(self, *options, env=None):
        return self.launch(*options, env=env).ready()

    def key(self, **terms):
        return create_key(self.database, "tests", **terms)

    def ledger(self):
        """Each row, by its id."""
        with self.database.snapshot() as conn:
            return {row.id: row for row in conn.execute(tables.ledger.select())}
