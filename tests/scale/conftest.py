import pytest

from tests.support.postgres import database_url, postgres, postgres_url  # noqa: F401
from tests.support.processes import Fleet


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as fleet:
        yield fleet
