"""Writes the catalog's snapshot. Run it through scripts/update-catalog, which fetches the sources."""

import json
import sys
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import msgspec
import offers
import pricing
from genai_prices.data import providers
from genai_prices.types import ModelInfo
from msgspec.structs import replace
from offers import Entry, Source

from guarita.catalog.listings import ListedModel, Listing, Retirement, Snapshot
from guarita.catalog.prices import Price

TARGET = Path(__file__).parents[2] / "src/guarita/catalog/snapshot.json"
GENAI = {provider.id: provider for provider in providers}


def build(litellm: dict[str, Entry], today: date) -> Snapshot:
    models: dict[str, ListedModel] = {}
    retired: dict[str, Retirement] = {}
    for source in offers.SOURCES:
        for name, entry in offered(source, litellm):
            id, aliases = offers.model_id(source, name), offers.aliases(source, name)
            ends = entry.get("deprecation_date")
            if ends and ends <= today.isoformat() and id not in offers.KEPT:
                heir = entry.get("successor_model", "").removeprefix(f"{source.litellm}/")
                retired |= dict.fromkeys([id, *aliases], Retirement(ends, offers.model_id(source, heir)))
                continue
            own = listing(source, name, entry, today)
            resold = at_openrouter(id, own, source, litellm, today)
            models[id] = ListedModel(id, offers.title(id), (own, resold) if resold else (own,), tuple(aliases))
    retired = {id: each if each.successor in models else Retirement(each.date) for id, each in retired.items()}
    return Snapshot(today.isoformat(), tuple(models[id] for id in sorted(models)), retired)


def offered(source: Source, litellm: dict[str, Entry]) -> Iterator[tuple[str, Entry]]:
    entries = {
        key.removeprefix(f"{source.litellm}/"): entry
        for key, entry in litellm.items()
        if entry.get("litellm_provider") == source.litellm and entry.get("mode") in ("chat", "responses")
    }
    for name, older in offers.SUCCESSORS.items():
        if older in entries:
            entries.setdefault(name, entries[older])
    return ((name, entry) for name, entry in entries.items() if source.offers(name))


def listing(source: Source, name: str, entry: Entry, today: date) -> Listing:
    price = pricing.from_litellm(entry)
    context = entry["max_input_tokens"]
    twin = GENAI[source.genai].find_model(name) if source.genai else None
    if twin and same_model(twin, name, price, today):
        other, price = price, pricing.on_weekdays(pricing.from_genai(twin, today), entry)
        pricing.check_against_genai(pricing.with_known_writes(price, source.slug), twin, today)
        report_difference(f"{source.slug}/{name}", price, other)
        context = max(context, twin.context_window or 0)  # LiteLLM's figure leaves out the room kept for output.
    elif twin:
        print(f"{source.slug}/{name}: genai-prices takes it for {twin.id}, at another price. Using LiteLLM's.")
    max_output = entry.get("max_output_tokens")
    return Listing(
        provider=source.slug,
        model=name,
        supported_parameters=offers.parameters(source.slug, name, entry),
        price=price and pricing.with_known_writes(price, source.slug),
        context_length=context,
        # LiteLLM repeats the context length where there is no separate cap, and no request could ask for that much.
        max_output=max_output if max_output and max_output < context else None,
        images=entry.get("supports_vision", False),
        retires=entry.get("deprecation_date"),
    )


def same_model(twin: ModelInfo, name: str, price: Price | None, today: date) -> bool:
    """genai-prices matches names loosely, so a match under another name must have cost the same in the past year."""
    days = (date.fromordinal(today.toordinal() - back) for back in range(0, 365, 7))
    return twin.id == name or any(agree(pricing.from_genai(twin, day), price) for day in days)


def agree(one: Price | None, other: Price | None) -> bool:
    return one is not None and other is not None and (one.input, one.output) == (other.input, other.output)


def report_difference(name: str, used: Price, other: Price | None) -> None:
    for size in (1, 150_000, 500_000) if other else ():
        ours, theirs = (msgspec.structs.asdict(price.rates(size, 0)) for price in (used, other))
        rates = [rate for rate in ours if rate != "overrides" and theirs[rate] not in (None, ours[rate])]
        if rates:
            pairs = ", ".join(f"{rate} {ours[rate]} against {theirs[rate]}" for rate in rates)
            print(f"{name}: using genai-prices over LiteLLM at a prompt of {size}: {pairs}")
            return


def at_openrouter(id: str, own: Listing, source: Source, litellm: dict[str, Entry], today: date) -> Listing | None:
    twin = next((model for model in GENAI["openrouter"].models if model.id == id), None)
    entry = litellm.get(f"openrouter/{id}")
    if not twin and not entry:
        return None
    listed = pricing.from_genai(twin, today) if twin else pricing.from_litellm(entry)
    # OpenRouter passes on a maker's own price. Otherwise it lists the cheapest of several hosts, and bills by the one
    # that it picks, so the price is not known.
    known = source.slug in offers.PASSED_ON or (source.author is not None and agree(listed, own.price))
    words = own.supported_parameters - {"max_completion_tokens", "safety_identifier"}
    return replace(own, provider="openrouter", model=id, supported_parameters=words, price=own.price if known else None)


def write(snapshot: Snapshot) -> None:
    """One line a model, so that an update reads well as a diff."""

    def dump(value: object) -> str:
        return msgspec.json.encode(value, order="deterministic").decode()

    models = ",\n".join(map(dump, snapshot.models))
    retired = ",\n".join(f"{dump(id)}:{dump(each)}" for id, each in sorted(snapshot.retired.items()))
    text = f'{{"date":"{snapshot.date}",\n"models":[\n{models}\n],\n"retired":{{\n{retired}\n}}}}\n'
    msgspec.json.decode(text, type=Snapshot)
    TARGET.write_text(text, encoding="utf-8")
    print(f"Wrote {len(snapshot.models)} models to {TARGET.name}.")


if __name__ == "__main__":
    wheel, day = sys.argv[1:]
    data = ZipFile(wheel).read("litellm/model_prices_and_context_window_backup.json")
    write(build(json.loads(data, parse_float=Decimal), date.fromisoformat(day)))
