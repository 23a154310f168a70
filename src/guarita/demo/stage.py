"""A real gateway on loopback with a temporary database, and the shop's agent as its client."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from msgspec.structs import replace

from guarita.accounts import first_run
from guarita.agent.agent import Agent
from guarita.config import Config, parse_config
from guarita.demo import scenes
from guarita.demo.tools import OPTIONS, TOOLS
from guarita.server import serving
from guarita.store.database import Database

DEFAULT_MODELS = (
    "openai/gpt-6-luna",
    "anthropic/claude-sonnet-5.5",
    "google/gemini-3.8-flash",
    "mistralai/mistral-small-latest",
    "deepseek/deepseek-flash",
    "qwen/qwen3.8-max",
)
SCRIPTED = "demo/scripted"

_MAX_TOKENS = 4096  # Room to think, and a bound on what a rambling model costs.
_SCRIPTED_CONFIG = """
[providers.fake]
name = "Fake provider"
base_url = "{url}"

[[models."{model}".endpoints]]
provider = "fake"
model = "scripted"
supported_parameters = ["tools", "tool_choice", "max_tokens", "temperature"]
price = {{ input = 1, output = 5 }}
"""


@dataclass(frozen=True)
class Stage:
    agent: Agent
    model: str
    url: str
    key: str
    admin_token: str
    database: Database


def default_model(config: Config, *, keyless: bool) -> str | None:
    """The usual model of a provider that has its key, or else the cheapest usable one with tools."""
    usual = (model for id in DEFAULT_MODELS if (model := config.catalog.get(id)))
    if found := next((model for model in usual if any(each.provider.api_key for each in model.endpoints)), None):
        return found.id
    usable = [
        endpoint
        for model in config.catalog
        for endpoint in model.endpoints
        if "tools" in endpoint.supported_parameters
        and (endpoint.provider.api_key or (keyless and endpoint.provider.usable))
    ]
    cheapest = min(usable, key=lambda each: each.price.output if each.price else float("inf"), default=None)
    return cheapest.model_id if cheapest else None


@asynccontextmanager
async def staged(config: Config, model: str | None, port: int = 0) -> AsyncIterator[Stage]:
    """Without a `model`, the gateway's only provider is the fake one."""
    async with AsyncExitStack() as stack:
        if model is None:
            from guarita.testing.provider import FakeProvider

            model, fake = SCRIPTED, stack.enter_context(FakeProvider(scenes.play, keep=1))
            config = parse_config(_SCRIPTED_CONFIG.format(url=fake.base_url(), model=model), env={})
        file = Path(stack.enter_context(TemporaryDirectory(prefix="guarita-demo-")), "demo.db")
        config = replace(config, database=f"sqlite:///{quote(str(file))}")
        database = stack.enter_context(Database(config.database))
        database.migrate()
        key, admin_token = first_run(database)
        url = await stack.enter_async_context(serving(config, port))
        settings = {"max_tokens": _MAX_TOKENS}
        agent = Agent(model, TOOLS, base_url=url, api_key=key, database=database, settings=settings, **OPTIONS)
        yield Stage(await stack.enter_async_context(agent), model, url, key or "", admin_token or "", database)
