"""The catalog as it is written down, before keys and rules are joined to it, and the bundled copy."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from guarita.catalog.models import Endpoint, Provider
from guarita.catalog.prices import Price
from guarita.catalog.rules import maker_of, rules_for

# OpenRouter's words, so that its lists can be pasted into the configuration.
Parameter = Literal[
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "strict_tool_schemas",
    "response_format",
    "structured_outputs",
    "reasoning",
    "include_reasoning",
    "reasoning_effort",
    "max_tokens",
    "max_completion_tokens",
    "stop",
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "top_a",
    "frequency_penalty",
    "presence_penalty",
    "repetition_penalty",
    "seed",
    "logit_bias",
    "logprobs",
    "top_logprobs",
    "prediction",
    "verbosity",
    "web_search_options",
    "user",
    "safety_identifier",
    "prompt_cache_key",
]


class Listing(Struct, frozen=True, omit_defaults=True):
    """What one provider offers of one model."""

    provider: str
    model: str
    supported_parameters: frozenset[Parameter] = frozenset()
    price: Price | None = None
    context_length: int | None = None
    max_output: int | None = None
    images: bool = True
    retires: str | None = None
    rules: dict[str, Any] | None = None

    def endpoint(self, model_id: str, provider: Provider) -> Endpoint:
        follows = provider.like or maker_of(self.model)
        dialect = provider.dialect
        rules = rules_for(follows, dialect, self.model, self.rules)
        if rules.preferred_dialect not in (None, dialect) and not provider.fixed_dialect:
            dialect = rules.preferred_dialect or dialect
            rules = rules_for(follows, dialect, self.model, self.rules)
        return Endpoint(
            tag=f"{model_id}@{provider.slug}",
            model_id=model_id,
            provider=provider,
            model=self.model,
            dialect=dialect,
            rules=rules,
            supported_parameters=self.supported_parameters,
            price=self.price,
            context_length=self.context_length,
            max_output=self.max_output,
            images=self.images,
            retires=self.retires,
        )


class ListedModel(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    endpoints: tuple[Listing, ...]
    aliases: tuple[str, ...] = ()


class Retirement(Struct, frozen=True, omit_defaults=True):
    date: str
    successor: str | None = None


class Snapshot(Struct, frozen=True):
    date: str
    models: tuple[ListedModel, ...]
    retired: dict[str, Retirement]


@cache
def snapshot() -> Snapshot:
    return msgspec.json.decode(Path(__file__).with_name("snapshot.json").read_bytes(), type=Snapshot)


@cache
def builtin_providers() -> dict[str, Provider]:
    """By slug. None has its key yet, so none is usable."""
    tables = tomllib.loads(Path(__file__).with_name("providers.toml").read_text("utf-8"))
    return {slug: Provider(slug=slug, like=slug, usable=False, **table) for slug, table in tables.items()}
