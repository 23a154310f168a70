"""What a budget sets aside for real requests, and what it then lets a provider write."""

import re
from decimal import Decimal

import openai
import pytest

from guarita.accounts import create_key
from guarita.accounts.worst_case import worst_case
from guarita.router.tab import Quote
from guarita.store.database import Database
from guarita.testing import Call, Turn
from guarita.wire.tokens import Tokens
from tests.support.gateway import SIX, echo, function, user

HELLO = [user("Hello")]
STATUS = [function("status", order={"type": "integer"})]
CLAUDE = SIX["anthropic"]  # $3 and $15 a million.


def with_budget(gateway, dollars):
    with Database(gateway.config.database) as database:
        client = gateway.client.with_options(api_key=create_key(database, "small", budget=Decimal(dollars)))
    return lambda model, messages, **more: client.chat.completions.create(
        model=model, messages=messages, extra_body=more
    )


@pytest.mark.parametrize("model", [CLAUDE, "acme/one"])
def test_a_fifth_of_a_cent_says_hello(gateway, model):
    gateway.fake.play(["Hi"])
    assert with_budget(gateway, "0.002")(model, HELLO).choices[0].message.content == "Hi"


@pytest.mark.parametrize(
    ("options", "added", "rate"),
    [
        ({}, 200, "3"),
        ({"tools": STATUS}, 800, "3"),
        ({"cache_control": {"type": "ephemeral"}}, 200, "3.75"),
        ({"tools": [STATUS[0] | {"cache_control": {"type": "ephemeral", "ttl": "1h"}}]}, 800, "6"),
    ],
)
def test_the_worst_case_follows_tools_and_caching(gateway, options, added, rate):
    gateway.fake.play(["Hi"])
    gateway.ask(CLAUDE, HELLO, max_tokens=10, **options)
    tokens = len(gateway.fake.requests[0].raw) + added
    with pytest.raises(openai.APIStatusError) as caught:
        with_budget(gateway, "0.000001")(CLAUDE, HELLO, max_tokens=10, **options)
    needed = Decimal(re.search(r"could cost \$([\d.]+\d)", caught.value.message)[1])
    assert needed * 10**6 == tokens * Decimal(rate) + 10 * 15


@pytest.mark.parametrize("options", [{}, {"max_tokens": 2000}, {"reasoning_effort": "high"}])
def test_reasoning_that_the_output_limit_leaves_out_is_bounded_and_reserved(gateway, options):
    gateway.fake.play(["Hi"])
    with_budget(gateway, "0.01")(SIX["qwen"], HELLO, **options)
    body = gateway.fake.requests[0].body
    price = gateway.config.catalog.require(SIX["qwen"]).endpoints[0].price
    assert price.cost(Tokens(100, body["max_tokens"] + body["thinking_budget"], reasoning=1), 0) <= 10**10


def test_grok_is_allowed_its_hidden_prompt_and_its_unlimited_reasoning(gateway):
    grok = gateway.config.catalog.require("x-ai/grok-4.7").endpoints[0]
    case = worst_case(Quote(grok, 100, 0, 10, False, "5m"), grok.price)
    assert case.least >= grok.price.cost(Tokens(687, 100_000), 0)


def test_a_shrinking_budget_keeps_the_thinking_budget_and_the_signed_prefix(gateway):
    look = Turn(calls=[Call("status", {"order": 7})], reasoning="Hm", tokens=Tokens(1000, 200))
    gateway.fake.play([look] * 3)
    ask, messages = with_budget(gateway, "0.9"), [*HELLO]
    for _ in range(3):
        messages += echo(ask(CLAUDE, messages, tools=STATUS, reasoning_effort="high"), bare=True)
    first, second, third = (request.body for request in gateway.fake.requests)
    assert first["thinking"] == second["thinking"] == third["thinking"]
    assert third["messages"][:3] == second["messages"] and not gateway.fake.refusals
