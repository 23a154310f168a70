import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guarita.catalog import Price
from guarita.catalog.listings import snapshot
from guarita.catalog.prices import Override, Window
from guarita.wire.money import format_usd, to_usd
from guarita.wire.tokens import Tokens
from tests.support.shared import shared_path

CLAUDE = Price(3_000_000, 15_000_000, 300_000, 3_750_000, 6_000_000)
PRICES = [each.price for model in snapshot().models for each in model.endpoints if each.price]


def at(day, hour=0, minute=0, second=0):
    return datetime(2027, 1, day, hour, minute, second, tzinfo=UTC).timestamp()


def test_cost_is_exact():
    assert format_usd(CLAUDE.cost(Tokens(182, 21), 0)) == "0.000861"


def test_each_bucket_is_counted_once():
    price = Price(input=1, output=10_000, cache_read=10, cache_write=100, cache_write_1h=1000)
    tokens = Tokens(prompt=10, completion=5, cache_read=2, cache_write=7, cache_write_1h=4, reasoning=3)
    assert price.cost(tokens, 0) == 54_321


def test_unknown_cache_rates_are_taken_at_their_highest():
    price = Price(100, 0)
    assert price.cost(Tokens(1, cache_read=1), 0) == 100
    assert price.cost(Tokens(1, cache_write=1), 0) == 125
    assert price.cost(Tokens(1, cache_write=1, cache_write_1h=1), 0) == 200


def test_a_free_cache_read_is_not_an_unknown_one():
    assert Price(100, 0, cache_read=0).cost(Tokens(5, cache_read=5), 0) == 0


def test_counts_that_do_not_add_up_earn_no_refund():
    assert CLAUDE.cost(Tokens(prompt=10, cache_read=1000), 0) == 1000 * CLAUDE.cache_read


def test_a_tier_reprices_every_token_and_counts_cached_ones(catalog):
    price = catalog.require("google/gemini-3.1-pro-preview").endpoints[0].price
    assert to_usd(price.cost(Tokens(200_000, 1000), 0)) == Decimal("0.412")
    assert to_usd(price.cost(Tokens(200_001, 1000, cache_read=200_000), 0)) == Decimal("0.098004")
    assert price.ceiling(200_000) == (2_000_000, 12_000_000)
    assert price.ceiling(200_001) == (4_000_000, 18_000_000)


@pytest.mark.parametrize(
    ("moment", "dollars"),
    [
        (at(4, 0, 59, 59), "0.15"),  # A Monday.
        (at(4, 1), "0.3"),
        (at(4, 4), "0.15"),
        (at(8, 9, 59, 59), "0.3"),
        (at(9, 2), "0.15"),
        (at(10, 2), "0.15"),
    ],
)
def test_deepseek_doubles_in_peak_hours_on_weekdays(catalog, moment, dollars):
    price = catalog.require("deepseek/deepseek-flash").endpoints[0].price
    assert format_usd(price.cost(Tokens(1_000_000), moment)) == dollars
    assert price.ceiling(1) == (300_000, 1_200_000)


def test_a_dated_change_starts_on_its_day_and_replaces_older_windows():
    price = Price(
        1, 1, overrides=(Override(Price(2, 2), window=Window(0, 60)), Override(Price(3, 3), since=int(at(5))))
    )
    assert [price.cost(Tokens(1), moment) for moment in (at(4), at(5) - 1, at(5))] == [2, 1, 3]


def test_qwen_bills_a_reply_with_reasoning_at_its_thinking_rate(catalog):
    price = catalog.require("qwen/qwen-plus").endpoints[0].price
    assert price.cost(Tokens(0, 10), 0) == 12_000_000
    assert price.cost(Tokens(0, 10, reasoning=6), 0) == 40_000_000


@given(
    st.sampled_from(PRICES),
    st.tuples(*[st.integers(0, 200_000)] * 6),
    st.integers(0, 100_000),
    st.floats(at(1), at(31)),
)
def test_no_request_costs_more_than_its_ceiling(price, counts, overestimate, moment):
    plain, read, short, long, text, reasoning = counts
    tokens = Tokens(plain + read + short + long, text + reasoning, read, short + long, long, reasoning)
    prompt, completion = price.ceiling(tokens.prompt + overestimate)
    assert 0 <= price.cost(tokens, moment) <= tokens.prompt * prompt + tokens.completion * completion


def test_costs_equal_what_openrouter_charged(catalog):
    charged, computed = [], []
    for path in (shared_path("recordings") / "openrouter").glob("*.json"):
        for exchange in json.loads(path.read_text("utf-8"), parse_float=Decimal)["exchanges"]:
            reply = exchange["response"]["body"]
            if isinstance(reply, str):
                last = [line for line in reply.splitlines() if line.startswith("data: {")][-1]
                reply = json.loads(last.removeprefix("data: "), parse_float=Decimal)
            usage, model = reply.get("usage", {}), catalog.get(exchange["request"]["body"]["model"])
            if "cost" in usage and model:
                cache = usage["prompt_tokens_details"]
                read, written = cache["cached_tokens"], cache.get("cache_write_tokens", 0)
                tokens = Tokens(usage["prompt_tokens"], usage["completion_tokens"], read, written)
                computed.append(to_usd(model.endpoints[-1].price.cost(tokens, reply["created"])))
                charged.append(usage["cost"] or usage["cost_details"]["upstream_inference_cost"])
    assert len(charged) == 7
    assert computed == charged
