"""The `[[models."id".endpoints]]` tables, laid over the bundled snapshot."""

import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from guarita.catalog.catalog import LONGEST_ID
from guarita.catalog.listings import ListedModel, Listing, Parameter
from guarita.catalog.prices import Price
from guarita.catalog.rules import Rules
from guarita.config.settings import Positive
from guarita.config.tables import Place, unknown
from guarita.wire.money import Picos

Table = dict[str, Any]

_STEP = Decimal("0.000001")  # In dollars a million tokens, this is one picodollar a token.


class _Model(Struct):
    endpoints: Annotated[list[Table], Meta(min_length=1)]
    name: str | None = None


class _Endpoint(Struct):
    provider: str
    model: str
    supported_parameters: frozenset[Parameter] | None = None
    price: Table | None = None
    context_length: Positive | None = None
    max_output: Positive | None = None
    images: bool | None = None
    rules: Table | None = None


class _Price(Struct):
    input: Any
    output: Any
    cache_read: Any = None
    cache_write: Any = None
    cache_write_1h: Any = None


def read_models(tables: Place, providers: Collection[str], bundled: Sequence[ListedModel]) -> list[ListedModel]:
    models = {model.id: model for model in bundled}
    ids = {alias: model.id for model in bundled for alias in model.aliases}
    known = {(listing.provider, listing.model): listing for model in bundled for listing in model.endpoints}
    seen: set[tuple[str, str]] = set()
    for written in tables.value or ():
        place = tables[written]
        _check_id(written, place)
        table = place.read(_Model)
        id = ids.get(written, written)
        model = models.get(id) or ListedModel(id, id, ())
        listings = {listing.provider: listing for listing in model.endpoints}
        for index in range(len(table.endpoints)):
            listing = _read_endpoint(place["endpoints"][index], providers, known)
            if (id, listing.provider) in seen:
                raise place["endpoints"][index]["provider"].error(
                    "a model has one endpoint at each provider. For a second, declare the provider under another name."
                )
            seen.add((id, listing.provider))
            listings[listing.provider] = listing
        models[id] = replace(model, name=table.name or model.name, endpoints=tuple(listings.values()))
    return list(models.values())


def _check_id(id: str, place: Place) -> None:
    if not re.fullmatch(rf"[^\s,]{{1,{LONGEST_ID}}}", id) or not id.isprintable():
        raise place.error(f"a model's id has 1 to {LONGEST_ID} characters, with no spaces or commas.")
    if id.endswith((":floor", ":nitro")):
        raise place.error("`:floor` and `:nitro` choose among endpoints in a request. Leave the suffix out here.")
    if isinstance(place["endpoints"].value, dict):
        raise place["endpoints"].error("start each endpoint with [[double brackets]].")


def _read_endpoint(place: Place, providers: Collection[str], known: dict[tuple[str, str], Listing]) -> Listing:
    table = place.read(_Endpoint)
    if table.provider not in providers:
        problem = unknown("provider", table.provider, providers)
        raise place["provider"].error(f"{problem} One of your own needs its [providers.NAME] table.")
    if not table.model or table.model != table.model.strip() or not table.model.isprintable():
        raise place["model"].error("expected the provider's own name for the model, with no spaces around it.")
    changes = place.fields(_Endpoint)
    if table.price is not None:
        changes["price"] = _read_price(place["price"])
    if table.rules is not None:
        changes["rules"] = _read_rules(place["rules"])
    return replace(known.get((table.provider, table.model)) or Listing(table.provider, table.model), **changes)


def _read_price(place: Place) -> Price:
    place.read(_Price)
    rates: dict[str, Any] = {key: _per_token(place[key]) for key in place.value}
    return Price(**rates)


def _per_token(place: Place) -> Picos:
    dollars = Decimal(place.value) if type(place.value) in (int, Decimal) else None
    if dollars is None or not dollars.is_finite() or not 0 <= dollars <= 1_000_000:
        raise place.error("expected US dollars per million tokens, from 0 to 1000000 and without quotes, such as 0.25.")
    if dollars != dollars.quantize(_STEP):
        raise place.error("a price has at most six decimals. It is in US dollars per million tokens, not per token.")
    return int(dollars / _STEP)


def _read_rules(place: Place) -> Table:
    rules = place.fields(Rules)
    for key, value in rules.items():
        if key.endswith("_pattern"):
            try:
                re.compile(value)
            except re.error as error:
                raise place[key].error(f"not a regular expression: {error.msg}.") from None
    return rules
