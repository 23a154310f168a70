import pytest

from guarita.accounts import Accounts, purse, service
from guarita.store.database import Database
from tests.accounts.traffic import CONFIG
from tests.support.postgres import database_url, postgres, postgres_url  # noqa: F401


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(service, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(service, "ROLLUP_SECONDS", 0.05)
    monkeypatch.setattr(purse, "POLL_SECONDS", 0.02)


@pytest.fixture
def db(database_url):  # noqa: F811
    with Database(database_url) as db:
        db.migrate()
        yield db


@pytest.fixture
async def start(db):
    """Starts accounts on a database. Each call stands for another server."""
    started = []

    async def start(db, config=CONFIG):
        started.append(Accounts(db, config))
        await started[-1].start()
        return started[-1]

    yield start
    for accounts in started:
        await accounts.close()


@pytest.fixture
async def accounts(db, start):
    return await start(db)
