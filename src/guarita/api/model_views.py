"""Models and endpoints in the shapes of OpenRouter's `/models` and `/models/{id}/endpoints`."""

from datetime import UTC, datetime
from typing import Any

from guarita.catalog import Catalog, Endpoint, Model, Price
from guarita.catalog.prices import Override
from guarita.wire.money import format_usd

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def describe_model(model: Model, catalog: Catalog) -> dict[str, Any]:
    """It speaks for the endpoints that can be used with the keys at hand, or for all of them if none can."""
    endpoints = [endpoint for endpoint in model.endpoints if endpoint.provider.usable] or list(model.endpoints)
    first = endpoints[0]
    parameters = frozenset[str]().union(*(endpoint.supported_parameters for endpoint in endpoints))
    inputs = ["text", "image"] if any(endpoint.images for endpoint in endpoints) else ["text"]
    return {
        "id": model.id,
        "canonical_slug": model.id,
        "object": "model",  # This and `owned_by` are for OpenAI's clients.
        "owned_by": model.id.partition("/")[0],
        "name": model.name,
        "created": 0,  # The sources have no release dates.
        "description": "",
        "context_length": first.context_length,
        "architecture": {
            "modality": f"{'+'.join(inputs)}->text",
            "input_modalities": inputs,
            "output_modalities": ["text"],
            "tokenizer": "Other",
            "instruct_type": None,
        },
        "pricing": _pricing(first.price),
        "top_provider": {
            "context_length": first.context_length,
            "max_completion_tokens": first.max_output,
            "is_moderated": False,
        },
        "per_request_limits": None,
        "supported_parameters": sorted(parameters),
        "default_parameters": None,
        "supported_voices": None,
        "expiration_date": first.retires,
        "reasoning": _reasoning(first),
        "endpoints": ["/api/v1/chat/completions"],
        "links": {"details": f"/api/v1/models/{model.id}/endpoints"},
        "capabilities": {"tools": "tools" in parameters},
        "usable": first.provider.usable,
        "providers": [endpoint.provider.slug for endpoint in model.endpoints],
        "catalog_date": catalog.date,
        "price_page": first.provider.price_page,
    }


def describe_endpoint(endpoint: Endpoint) -> dict[str, Any]:
    """The measured figures are None here, for the server to fill in."""
    provider, price = endpoint.provider, endpoint.price
    tools = "tools" in endpoint.supported_parameters
    return {
        "name": f"{provider.name} | {endpoint.model_id}",
        "model_id": endpoint.model_id,
        "model_name": endpoint.model,
        "provider_name": provider.name,
        "tag": provider.slug,  # What `provider.order` and `provider.only` take.
        "context_length": endpoint.context_length,
        "max_prompt_tokens": None,
        "max_completion_tokens": endpoint.max_output,
        "pricing": _pricing(price),
        "quantization": None,
        "supported_parameters": sorted(endpoint.supported_parameters),
        "supports_tool_choice": {
            "auto": tools,
            "none": tools and "none" in endpoint.rules.tool_choices,
            "required": tools and "required" in endpoint.rules.tool_choices,
            "function": tools and "named" in endpoint.rules.tool_choices,
        },
        # Claude caches only where it is told to.
        "supports_implicit_caching": bool(price and price.cache_read is not None and "claude" not in endpoint.model),
        "supports_diarization": False,
        "native_tools": {},
        "service_tier": None,
        "status": 0,
        "uptime_last_5m": None,
        "uptime_last_30m": None,
        "uptime_last_1d": None,
        "latency_last_30m": None,
        "throughput_last_30m": None,
        "capabilities": {"tools": tools},
        "usable": provider.usable,
        "dialect": endpoint.dialect,
        "collects_data": provider.collects_data,
        "zdr": provider.zdr,
        "expiration_date": endpoint.retires,
        "price_page": provider.price_page,
    }


def _reasoning(endpoint: Endpoint) -> dict[str, Any] | None:
    if "reasoning" not in endpoint.supported_parameters:
        return None
    rules = endpoint.rules
    return {
        "mandatory": rules.thinking == "always",
        "default_enabled": rules.thinking != "optional",
        "supported_efforts": list(rules.efforts),
        "supports_max_tokens": rules.thinking_switch in ("budget", "enable_thinking"),
    }


def _pricing(price: Price | None) -> dict[str, Any]:
    """US dollars per token, as text. An unknown price is null, so that nobody takes it for zero."""
    if price is None:
        return {"prompt": None, "completion": None}
    rates = {
        "prompt": price.input,
        "completion": price.output,
        "input_cache_read": price.cache_read,
        "input_cache_write": price.cache_write,
        "input_cache_write_1h": price.cache_write_1h,
        "internal_reasoning": price.thinking_output,
    }
    view: dict[str, Any] = {name: format_usd(rate) for name, rate in rates.items() if rate is not None}
    if price.overrides:
        view["overrides"] = [_conditions(override) | _pricing(override.price) for override in price.overrides]
    return view


def _conditions(override: Override) -> dict[str, Any]:
    view: dict[str, Any] = {}
    if override.min_prompt_tokens:
        view["min_prompt_tokens"] = override.min_prompt_tokens - 1  # OpenRouter's means "more than".
    if window := override.window:
        view["utc_start"], view["utc_end"] = (at // 3600 * 100 + at // 60 % 60 for at in (window.start, window.end))
        view["utc_days"] = [_WEEKDAYS[day - 1] for day in window.weekdays]
    if override.since is not None:
        view["starts_at"] = datetime.fromtimestamp(override.since, UTC).isoformat()
    return view
