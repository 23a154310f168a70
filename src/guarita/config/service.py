"""The configuration of an agent that is aimed at one OpenAI-compatible service."""

import os

from guarita.catalog import Catalog, Provider
from guarita.catalog.listings import ListedModel, Listing, Parameter, builtin_providers
from guarita.config.addresses import Proxies, clean_base_url
from guarita.config.loading import Config
from guarita.config.providers import UNFIT_KEY, fits_header
from guarita.wire.errors import SetupError

# Nothing is known of the model, so what the caller asks for is sent, and the service is the judge.
_PARAMETERS: frozenset[Parameter] = frozenset(
    {
        *("tools", "tool_choice", "parallel_tool_calls", "response_format", "structured_outputs"),
        *("reasoning", "reasoning_effort", "max_tokens", "stop", "seed"),
        *("temperature", "top_p", "frequency_penalty", "presence_penalty"),
    }
)


def service_config(model: str, base_url: str, api_key: str | None = None) -> Config:
    """One model with tools and no known price, under the name that the service has for it."""
    try:
        base_url = clean_base_url(base_url)
    except ValueError as error:
        raise SetupError(f"base_url: {error}") from None
    if api_key and not fits_header(api_key):
        raise SetupError(f"api_key {UNFIT_KEY}")
    known = next((each for each in builtin_providers().values() if _root(each.base_url) == _root(base_url)), None)
    # No rule names "service", so an unknown one gets the generic rules whoever made the model.
    slug, name = (known.slug, known.name) if known else ("service", "The service")
    provider = Provider(
        slug, name, "openai-chat", base_url, api_key=api_key or None, like=slug, fixed_dialect=not known
    )
    listed = ListedModel(model, model, (Listing(slug, model, _PARAMETERS),))
    config = Config(Catalog({slug: provider}, [listed]), proxies=Proxies.from_env(os.environ))
    config.proxy_for(base_url)  # A bad proxy is reported now, not by the first request.
    return config


def _root(url: str) -> str:
    return url.lower().replace("//localhost:", "//127.0.0.1:").removesuffix("/v1")
