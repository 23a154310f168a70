"""A real PostgreSQL for the tests. Import the three fixtures into a folder's conftest.py:

from tests.support.postgres import database_url, postgres, postgres_url  # noqa: F401
"""

import atexit
import functools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

from guarita.store.database import Database
from tests.support.programs import missing


class Postgres:
    """A server of its own, on a free loopback port."""

    def __init__(self, programs):
        self.programs = programs
        self.folder = Path(tempfile.mkdtemp(prefix="guarita-postgres-"))
        self.process = None
        self.options = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "nobody")
            self.options["user"] = "nobody"
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        initdb = [programs / "initdb", "data", "-U", "guarita", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(initdb, check=True, capture_output=True, **self.options)

    def url(self, name):
        return f"postgresql://guarita@127.0.0.1:{self.port}/{name}"

    def start(self, fsync=False):
        import psycopg

        if self.process:
            return
        command = [self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        command += ["-N", "300", "-c", f"fsync={fsync}"]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self.options)
        deadline = time.monotonic() + 60
        while True:
            try:
                self.execute("SELECT 1")
                return
            except psycopg.OperationalError:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"PostgreSQL did not start:\n{(self.folder / 'log').read_text()}")
                time.sleep(0.02)

    def stop(self, crash=False):
        """With `crash`, it stops without a checkpoint and has to recover."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self.process.wait(60)
            self.process = None

    def restart(self, crash=False):
        self.stop(crash)
        self.start()

    def execute(self, sql):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql)

    def remove(self):
        self.stop(crash=True)
        shutil.rmtree(self.folder)


@functools.cache
def _server():
    """One for the whole run, however many folders import the fixtures."""
    pytest.importorskip("psycopg")
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    if not any(found):
        missing("PostgreSQL is not installed")
    server = Postgres(Path(next(filter(None, found))).resolve().parent)
    atexit.register(server.remove)
    return server


@pytest.fixture
def postgres():
    """The running server. A test may stop it."""
    server = _server()
    server.start()
    return server


@pytest.fixture
def postgres_url(postgres):
    name = f"test_{uuid.uuid4().hex}"
    postgres.execute(f"CREATE DATABASE {name}")
    yield postgres.url(name)
    postgres.start()
    postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'guarita.db'}"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def db(database_url):
    with Database(database_url) as db:
        db.migrate()
        yield db
