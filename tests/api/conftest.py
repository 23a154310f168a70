import httpx
import pytest

from guarita.accounts import replace_admin_token
from guarita.store.database import Database
from guarita.testing.script import each_question
from tests.support.gateway import running
from tests.support.processes import OWN_MODEL


@pytest.fixture(scope="package")
def shared_gateway(tmp_path_factory):
    with running(tmp_path_factory.mktemp("gateway"), f"{OWN_MODEL}\n[routing]\nretries = 0\n") as gateway:
        yield gateway


@pytest.fixture
def gateway(shared_gateway):
    shared_gateway.fake.play(each_question("Hello."))
    return shared_gateway


@pytest.fixture
def http(gateway):
    """It starts at the root, and has the key."""
    headers = {"authorization": f"Bearer {gateway.key}"}
    with httpx.Client(base_url=gateway.url.removesuffix("/v1"), headers=headers, verify=False, timeout=30) as client:
        yield client


@pytest.fixture
def database(gateway):
    with Database(gateway.config.database) as database:
        yield database


@pytest.fixture(scope="package")
def admin(shared_gateway):
    with Database(shared_gateway.config.database) as database:
        return {"authorization": f"Bearer {replace_admin_token(database)}"}
