from datetime import date

import pytest

from guarita.catalog import Catalog
from guarita.catalog.listings import ListedModel, snapshot
from guarita.wire.errors import GatewayError


def refusal(catalog, id):
    with pytest.raises(GatewayError) as caught:
        catalog.require(id)
    assert (caught.value.status, caught.value.param) == (400, "model")
    return caught.value.message


@pytest.mark.parametrize(
    ("id", "provider", "name", "dialect"),
    [
        ("openai/gpt-5-mini", "openai", "gpt-5-mini", "openai-responses"),
        ("openai/gpt-4.1", "openai", "gpt-4.1", "openai-chat"),
        ("anthropic/claude-sonnet-4.5", "anthropic", "claude-sonnet-4-5", "anthropic"),
        ("google/gemini-2.5-flash", "google", "gemini-2.5-flash", "gemini"),
        ("mistralai/mistral-small-latest", "mistral", "mistral-small-latest", "openai-chat"),
        ("deepseek/deepseek-flash", "deepseek", "deepseek-flash", "openai-chat"),
        ("qwen/qwen3.8-max", "qwen", "qwen3.8-max", "openai-chat"),
        ("x-ai/grok-4.7", "xai", "grok-4.7", "openai-chat"),
        ("openai/gpt-oss-120b", "groq", "openai/gpt-oss-120b", "openai-chat"),
    ],
)
def test_an_id_and_its_native_alias_lead_to_the_provider(catalog, id, provider, name, dialect):
    model = catalog.require(id)
    first = model.endpoints[0]
    assert (first.tag, first.model, first.dialect) == (f"{id}@{provider}", name, dialect)
    assert catalog.get(f"{provider}/{name}") is model


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("gpt-5-mini", "openai/gpt-5-mini"),
        ("claude-sonnet-4-6", "anthropic/claude-sonnet-4.6"),
        ("anthropic/claude-sonet-4.6", "anthropic/claude-sonnet-4.6"),
        ("gemini/gemini-3.8-flash", "google/gemini-3.8-flash"),
        ("OpenAI/GPT-6-Luna ", "openai/gpt-6-luna"),
    ],
)
def test_an_unknown_id_suggests_the_close_one_first(catalog, typed, meant):
    assert f"Did you mean {meant!r}" in refusal(catalog, typed)


def test_a_slip_in_a_short_name_is_recognised():
    assert "Did you mean 'acme/two'" in refusal(Catalog({}, [ListedModel("acme/two", "Two", ())]), "acme/tow")


@pytest.mark.parametrize("id", ["", "xyzzy", "z" * 1_000_000], ids=len)
def test_an_id_like_no_other_gets_a_short_refusal(catalog, id):
    message = refusal(catalog, id)
    assert "Did you mean" not in message
    assert len(message) < 400


def test_a_retired_model_names_its_date_and_successor(catalog):
    assert "retired by its provider on 2026-12-11. Did you mean 'openai/gpt-6.2-sol'?" in refusal(catalog, "openai/o3")


def test_names_and_tags_are_unique(catalog):
    names = [name for model in snapshot().models for name in (model.id, *model.aliases)] + list(snapshot().retired)
    tags = [endpoint.tag for model in catalog for endpoint in model.endpoints]
    assert len(set(names)) == len(names)
    assert len(set(tags)) == len(tags) > len(catalog) > 100
    assert date.fromisoformat(catalog.date).year >= 2027


def test_every_model_has_a_plausible_price_and_limits(catalog):
    for model in catalog:
        first = model.endpoints[0]
        assert 10_000 <= first.price.input <= first.price.output <= 1_000_000_000, model.id
        assert 0 < (first.price.cache_read or 1) <= first.price.input, model.id
        assert (first.max_output or 0) < first.context_length, model.id
        assert first.provider.price_page.startswith("https://")


def test_a_price_that_depends_on_openrouters_choice_of_host_is_unknown(catalog):
    assert [endpoint.price is None for endpoint in catalog.require("openai/gpt-oss-120b").endpoints] == [False, True]


def test_parameters_agree_with_the_rules(catalog):
    for endpoint in (model.endpoints[0] for model in catalog):
        words, rules = endpoint.supported_parameters, endpoint.rules
        assert not ("temperature" in words and rules.sampling == "never"), endpoint.tag
        assert not ("parallel_tool_calls" in words and rules.parallel_switch == "absent"), endpoint.tag
        assert not ("structured_outputs" in words and "json_schema" not in rules.response_formats), endpoint.tag
        assert ("strict_tool_schemas" in words) == rules.strict_tools, endpoint.tag
        if endpoint.dialect != "openai-chat":
            assert not words & {"frequency_penalty", "presence_penalty", "logit_bias"}, endpoint.tag
