import pytest

from guarita.store.database import Database
from tests.support.postgres import database_url, postgres, postgres_url  # noqa: F401


@pytest.fixture
def db(database_url):  # noqa: F811
    with Database(database_url) as db:
        db.migrate()
        yield db
