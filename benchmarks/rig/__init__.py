"""What `wide` and `soak` share: a real `guarita serve` with a budgeted key, and the fake provider behind it."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.install import ROOT
from benchmarks.machine import LOAD_CORE, SUBJECT_CORE, BenchError, Process, free_port, running, scratch_folder
from guarita.accounts import create_key, replace_admin_token
from guarita.config import Config, load_config
from guarita.store.database import Database

GUARITA = Path(sys.executable).with_name("guarita")
COMPLETIONS = "/v1/chat/completions"
MODELS = {
    "Chat": "openai/gpt-4.1",
    "Responses": "openai/gpt-5.4",
    "Anthropic": "anthropic/claude-sonnet-4.5",
    "Gemini": "google/gemini-3.5-flash",
}
REASONERS = MODELS | {"Chat": "deepseek/deepseek-flash"}


@dataclass
class Site:
    """A folder with a `guarita.toml`, and a database that has a budgeted key."""

    folder: Path
    env: dict[str, str]
    config: Config
    key: str
    admin: str


@dataclass
class Server:
    site: Site
    process: Process
    port: int

    def connect(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=120))

    def head(self, fields: str, *, admin: bool = False) -> bytes:
        """For a request that no HTTP client would send."""
        path, key = ("/v1/keys", self.site.admin) if admin else (COMPLETIONS, self.site.key)
        return f"POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {key}\r\n{fields}\r\n\r\n".encode()

    def post(self, connection: HTTPConnection, body: bytes) -> tuple[int, bytes]:
        connection.request("POST", COMPLETIONS, body, {"authorization": f"Bearer {self.site.key}"})
        reply = connection.getresponse()
        return reply.status, reply.read()

    def ask(self, connection: HTTPConnection, body: bytes) -> bytes:
        status, answer = self.post(connection, body)
        if status != 200:
            raise BenchError(f"it answered {status}: {answer[:300]!r}")
        return answer


@dataclass
class Fake:
    tables: str
    env: dict[str, str]


@contextmanager
def fake_provider() -> Iterator[Fake]:
    command, env = [sys.executable, "-m", "benchmarks.rig.provider"], {"PYTHONPATH": str(ROOT)}
    with scratch_folder() as folder, running(command, core=LOAD_CORE, folder=folder, env=env, piped=True) as process:
        yield Fake(*json.loads(process.ask("", timeout=60)))


@contextmanager
def site(fake: Fake, *, database: str | None = None, settings: str = "") -> Iterator[Site]:
    with scratch_folder() as folder:
        url = database or f"sqlite:///{folder}/guarita.db"
        (folder / "guarita.toml").write_text(f"database = {json.dumps(url)}\n{fake.tables}{settings}", encoding="utf-8")
        config = load_config(folder / "guarita.toml", env=fake.env)
        with Database(config.database) as db:
            db.migrate()
            key, admin = create_key(db, "bench", budget=Decimal(1_000_000)), replace_admin_token(db)
        yield Site(folder, fake.env, config, key, admin)


@contextmanager
def serving(at: Site) -> Iterator[Server]:
    port = free_port()
    with running([GUARITA, "serve", "--port", str(port)], core=SUBJECT_CORE, folder=at.folder, env=at.env) as process:
        process.wait_for_port(port)
        yield Server(at, process, port)
