import httpx
import pytest

from tests.support.gateway import running
from tests.support.postgres import database_url, postgres, postgres_url  # noqa: F401

# Synthetic hosts and models. Prices differ so that the default order is known: cheap, then dear.
HOSTS = """
[routing]
stall_timeout = 0.3
thinking_timeout = 1.2
retry_deadline = 2
rest = 0.5

[providers.cheap]
dialect = "openai-chat"
base_url = "FAKE/cheap/v1"

[providers.dear]
dialect = "anthropic"
base_url = "FAKE/dear/v1"
collects_data = false
zdr = true

[[models."acme/two".endpoints]]
provider = "dear"
model = "dear-1"
supported_parameters = ["tools", "tool_choice", "max_tokens", "temperature", "top_k"]
price = { input = 3, output = 15 }

[[models."acme/two".endpoints]]
provider = "cheap"
model = "cheap-1"
supported_parameters = ["tools", "tool_choice", "max_tokens", "temperature"]
price = { input = 1, output = 2 }

[[models."acme/one".endpoints]]
provider = "cheap"
model = "cheap-2"
supported_parameters = ["tools", "tool_choice", "max_tokens", "reasoning"]
price = { input = 3, output = 15 }

[[models."acme/choiceless".endpoints]]
provider = "cheap"
model = "cheap-3"
supported_parameters = ["tools"]

[providers.east]
dialect = "gemini"
base_url = "FAKE/east/v1beta"

[providers.west]
dialect = "gemini"
base_url = "FAKE/west/v1beta"

[[models."acme/regions".endpoints]]
provider = "east"
model = "gemini-3-flash-preview"
supported_parameters = ["tools"]
rules = { thinking = "optional" }  # It reasons, but the gateway does not know.

[[models."acme/regions".endpoints]]
provider = "west"
model = "gemini-3-flash-preview"
supported_parameters = ["tools"]

[[models."acme/toolless".endpoints]]
provider = "cheap"
model = "cheap-4"
supported_parameters = ["temperature"]
price = { input = 0.1, output = 0.1 }
"""


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with running(tmp_path_factory.mktemp("gateway"), HOSTS) as gateway:
        yield gateway


@pytest.fixture
def fresh(tmp_path):
    """A gateway that has seen nothing of its endpoints."""
    with running(tmp_path, HOSTS) as gateway:
        yield gateway


@pytest.fixture(params=[False, True], ids=["plain", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def look_up():
    def get(gateway, path, **params):
        response = httpx.get(f"{gateway.url}{path}", params=params, headers={"authorization": f"Bearer {gateway.key}"})
        return response.raise_for_status().json()["data"]

    return get
