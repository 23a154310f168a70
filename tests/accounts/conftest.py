import pytest

from guarita.accounts import Accounts, purse, service
from tests.accounts.traffic import CONFIG
from tests.support.postgres import database_url, db, postgres, postgres_url  # noqa: F401


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(service, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(service, "ROLLUP_SECONDS", 0.05)
    monkeypatch.setattr(purse, "POLL_SECONDS", 0.02)


@pytest.fixture
async def start(db):  # noqa: F811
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
async def accounts(db, start):  # noqa: F811
    return await start(db)
