"""Each source's prices as a `Price`."""

import math
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal

from genai_prices import Usage
from genai_prices.types import ModelInfo, ModelPrice, StartDateConstraint, TieredPrices, TimeOfDateConstraint
from msgspec.structs import replace
from offers import Entry

from guarita.catalog.prices import Override, Price, Window
from guarita.wire.tokens import Tokens

_GENAI = {rate: f"{rate}_mtok" for rate in ("input", "output", "cache_read", "cache_write", "cache_write_1h")}
_LITELLM = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "cache_write_1h": "cache_creation_input_token_cost_above_1hr",
    "thinking_output": "output_cost_per_reasoning_token",
}


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def from_genai(model: ModelInfo, today: date) -> Price:
    """Today's rates, with the windows and the changes to come. Older prices are left out."""
    if isinstance(model.prices, ModelPrice):
        return _joined(_genai_tiers(model.prices))
    overrides: list[Override] = []
    for each in model.prices:
        tiers = _genai_tiers(each.prices)
        match each.constraint:
            case TimeOfDateConstraint(start, end):
                assert start < end and not start.utcoffset(), f"{model.id}: a window that is not plain UTC"
                window = Window(*(moment.hour * 3600 + moment.minute * 60 for moment in (start, end)))
                overrides += [replace(tier, window=window) for tier in tiers]
            case StartDateConstraint(day) if day > today:
                overrides += [replace(tier, since=int(midnight(day).timestamp())) for tier in tiers]
            case _:
                overrides = tiers
    return _joined(overrides)


def from_litellm(entry: Entry) -> Price | None:
    tiers = [(tier["range"][0], tier, "") for tier in entry.get("tiered_pricing", ())] or [(0, entry, "")]
    for key in entry:
        if found := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key):
            tiers.append((int(found[2]) * 1000, entry, found[1]))
    overrides = []
    for above, table, suffix in tiers:
        # The file writes 0 for "not known" as well as for "free".
        rates = {
            rate: _whole(table[key + suffix] * 10**12) for rate, key in _LITELLM.items() if table.get(key + suffix)
        }
        if "input" not in rates or "output" not in rates:
            return None
        if rates.get("thinking_output") == rates["output"]:
            del rates["thinking_output"]
        overrides.append(Override(Price(**rates), int(above) + 1 if above else 0))
    return _joined(overrides)


def on_weekdays(price: Price, entry: Entry) -> Price:
    """genai-prices cannot say that a day has no peak hours. LiteLLM can."""
    windows = entry.get("off_peak_pricing", {}).get("windows", ())
    calm = {day for window in windows if window["hours_utc"] == "00:00-00:00" for day in window["weekdays"]}
    days = tuple(day for day in range(1, 8) if day not in calm)
    overrides = [replace(each, window=each.window and replace(each.window, weekdays=days)) for each in price.overrides]
    return replace(price, overrides=tuple(overrides))


def with_known_writes(price: Price, slug: str) -> Price:
    """Most providers bill a cache write as plain input unless they list a rate, and have no rate for an hour."""
    if slug in ("anthropic", "qwen"):
        return price
    write = price.input if price.cache_write is None else price.cache_write
    overrides = tuple(replace(each, price=with_known_writes(each.price, slug)) for each in price.overrides)
    return replace(price, cache_write=write, cache_write_1h=price.cache_write_1h or write, overrides=overrides)


def check_against_genai(price: Price, model: ModelInfo, today: date) -> None:
    """Its own calculator must agree with ours on each side of every tier, at every hour of two Wednesdays."""
    wednesday = int(midnight(today).timestamp()) + (2 - today.weekday()) % 7 * 86_400
    edges = {each.min_prompt_tokens + step for each in price.overrides if each.min_prompt_tokens for step in (-1, 0)}
    for prompt in {5000, *edges}:
        for at in (wednesday + week * 7 * 86_400 + hour * 3600 for week in (0, 52) for hour in range(24)):
            rates = model.get_prices(datetime.fromtimestamp(at, UTC))
            tokens = Tokens(prompt, 700, 1100, 1300, 170 if rates.cache_write_1h_mtok else 0, 300)
            usage = Usage(
                input_tokens=prompt,
                output_tokens=tokens.completion,
                cache_read_tokens=tokens.cache_read,
                cache_write_tokens=tokens.cache_write,
                cache_write_1h_tokens=tokens.cache_write_1h,
            )
            assert price.cost(tokens, at) == rates.calc_price(usage)["total_price"] * 10**12, (model.id, prompt, at)


def _genai_tiers(prices: ModelPrice) -> list[Override]:
    values = {rate: value for rate, key in _GENAI.items() if (value := getattr(prices, key)) is not None}
    starts = {tier.start + 1 for value in values.values() if isinstance(value, TieredPrices) for tier in value.tiers}
    return [
        Override(Price(**{rate: _whole(_tier(value, size) * 10**6) for rate, value in values.items()}), size)
        for size in sorted({0, *starts})
    ]


def _tier(value: Decimal | TieredPrices, size: int) -> Decimal:
    if isinstance(value, TieredPrices):
        return next((tier.price for tier in reversed(value.tiers) if size > tier.start), value.base)
    return value


def _joined(overrides: list[Override]) -> Price:
    base, *others = overrides
    return replace(base.price, overrides=tuple(others))


def _whole(picos: Decimal) -> int:
    """Up, once the noise of a float is gone. A rate that is really changed fails `check_against_genai`."""
    return math.ceil(round(picos, 3))
