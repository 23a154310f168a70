"""`guarita models`."""

import json
import sys
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, get_args

from cyclopts import Parameter

from guarita.api.model_views import describe_endpoint, describe_model
from guarita.catalog import Catalog, Model, listings
from guarita.cli.options import Flag
from guarita.cli.output import print_table, printable
from guarita.config import load_config
from guarita.config.tables import unknown
from guarita.wire.errors import SetupError
from guarita.wire.money import format_usd, to_picos


def command(
    search: str = "",
    /,
    *,
    tools: Flag = False,
    usable: Flag = False,
    provider: str | None = None,
    supports: Annotated[list[str] | None, Parameter(negative="")] = None,
    as_json: Annotated[Flag, Parameter(name="--json")] = False,
    config: Path | None = None,
) -> None:
    """List the models, their prices and what they support.

    Parameters
    ----------
    search
        Part of a model's id or name. A whole id shows that model's endpoints too.
    tools
        Only models that take tools.
    usable
        Only models that can be called with the provider keys at hand.
    provider
        Only models that this provider serves, such as groq.
    supports
        Only models with this parameter, such as reasoning. May be repeated.
    as_json
        Print what GET /v1/models returns.
    config
        The configuration file. The default is ./guarita.toml, if there is one.
    """
    catalog = load_config(config).catalog
    wanted = {word.strip() for words in supports or () for word in words.split(",")} | ({"tools"} if tools else set())
    for word in wanted.difference(get_args(listings.Parameter)):
        raise SetupError(f"--supports: {unknown('parameter', word, get_args(listings.Parameter))}")
    if provider is not None and provider not in catalog.providers:
        raise SetupError(f"--provider: {unknown('provider', provider, catalog.providers)}")

    named = catalog.get(search)
    views = []
    for model in [named] if named else sorted(catalog, key=lambda model: model.id):
        endpoints = tuple(
            endpoint
            for endpoint in model.endpoints
            if wanted <= endpoint.supported_parameters
            and provider in (None, endpoint.provider.slug)
            and (endpoint.provider.usable or not usable)
        )
        if endpoints and (named or all(word in f"{model.id} {model.name}".lower() for word in search.lower().split())):
            views.append(describe_model(Model(model.id, model.name, endpoints), catalog))

    if as_json:
        print(json.dumps({"data": views}, indent=2))
    elif usable and not any(each.usable for each in catalog.providers.values()):
        print("No provider has its key. Set one, such as OPENAI_API_KEY or ANTHROPIC_API_KEY.", file=sys.stderr)
    elif not views:
        print("No model matches. Try fewer filters, or declare the model in guarita.toml.", file=sys.stderr)
    else:
        _print_models(views)
        if named:
            _print_endpoints(named)
        _print_notes(views, catalog)


def _print_models(views: list[dict[str, Any]]) -> None:
    print_table(
        ["MODEL", "CONTEXT", "INPUT", "OUTPUT", "TOOLS", "REASONING", "USABLE", "PROVIDERS", "SHUTDOWN"],
        (
            [
                view["id"],
                _count(view["context_length"]),
                *_prices(view["pricing"]),
                _yes(view["capabilities"]["tools"]),
                _yes("reasoning" in view["supported_parameters"]),
                _yes(view["usable"]),
                ",".join(view["providers"]),
                view["expiration_date"] or "",
            ]
            for view in views
        ),
        right=("CONTEXT", "INPUT", "OUTPUT"),
    )


def _print_endpoints(model: Model) -> None:
    print()
    print_table(
        ["PROVIDER", "ITS NAME", "DIALECT", "MAX OUTPUT", "INPUT", "OUTPUT", "USABLE", "PARAMETERS"],
        (
            [
                view["tag"],
                view["model_name"],
                view["dialect"],
                _count(view["max_completion_tokens"]),
                *_prices(view["pricing"]),
                _yes(view["usable"]),
                ",".join(view["supported_parameters"]),
            ]
            for view in map(describe_endpoint, model.endpoints)
        ),
        right=("MAX OUTPUT", "INPUT", "OUTPUT"),
    )


def _print_notes(views: list[dict[str, Any]], catalog: Catalog) -> None:
    print(f"\nUS dollars per million tokens, as of {catalog.date}. +: more for long prompts or in peak hours.")
    for slug in sorted({slug for view in views for slug in view["providers"]}):
        provider = catalog.providers[slug]
        notes = [provider.price_page, None if provider.usable else f"({provider.how_to_enable} to use it)"]
        if any(notes):
            print(printable(" ".join([f"{slug}:", *filter(None, notes)])))


def _prices(pricing: dict[str, Any]) -> list[str]:
    if pricing["prompt"] is None:
        return ["unknown", "unknown"]
    rates = (format_usd(to_picos(Decimal(pricing[key])) * 10**6).partition(".") for key in ("prompt", "completion"))
    return [f"{whole}.{cents:0<2}{'+' if 'overrides' in pricing else ''}" for whole, _, cents in rates]


def _count(tokens: int | None) -> str:
    return "-" if tokens is None else f"{tokens:,}"


def _yes(value: bool) -> str:
    return "yes" if value else "no"
