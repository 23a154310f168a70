import pytest

from tests.support.gateway import running

# The catalog's models that none of the six providers serves.
OTHER_HOSTS = """
[providers.xai]
base_url = "FAKE/xai/v1"

[providers.groq]
base_url = "FAKE/groq/v1"
"""


@pytest.fixture(scope="session")
def shared_gateway(tmp_path_factory):
    keys = {"XAI_API_KEY": "unused", "GROQ_API_KEY": "unused"}
    with running(tmp_path_factory.mktemp("gateway"), OTHER_HOSTS, keys) as gateway:
        yield gateway


@pytest.fixture
def gateway(shared_gateway):
    """A refusal fails the test even if the gateway recovered from it."""
    shared_gateway.fake.play([])
    yield shared_gateway
    assert shared_gateway.fake.refusals == []


@pytest.fixture(params=[False, True], ids=["plain", "streamed"])
def stream(request):
    return request.param
