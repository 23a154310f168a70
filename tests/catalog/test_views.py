import json

import pytest

from guarita.api.model_views import describe_endpoint, describe_model
from guarita.cli.commands import app
from guarita.config import parse_config
from guarita.wire.errors import SetupError

LOCAL = """
[providers.ollama]
[[models."acme/plain".endpoints]]
provider = "ollama"
model = "plain"
"""


def test_a_model_shows_its_prices_abilities_and_source(catalog):
    view = describe_model(catalog.require("anthropic/claude-sonnet-4.6"), catalog)
    assert view["pricing"] == {
        "prompt": "0.000003",
        "completion": "0.000015",
        "input_cache_read": "0.0000003",
        "input_cache_write": "0.00000375",
        "input_cache_write_1h": "0.000006",
    }
    assert (view["capabilities"], view["usable"], view["context_length"]) == ({"tools": True}, True, 1_000_000)
    assert (view["catalog_date"], view["price_page"]) == (catalog.date, catalog.providers["anthropic"].price_page)


def test_tiers_and_windows_are_in_openrouters_terms(catalog):
    def overrides(id):
        return describe_endpoint(catalog.require(id).endpoints[0])["pricing"]["overrides"]

    assert overrides("openai/gpt-6-luna")[0]["min_prompt_tokens"] == 272_000
    peak = overrides("deepseek/deepseek-flash")[1]
    assert (peak["utc_start"], peak["utc_end"], peak["utc_days"][-1]) == (600, 1000, "friday")


def test_a_model_that_declares_nothing_has_no_tools_and_no_price():
    catalog = parse_config(LOCAL, env={}).catalog
    model = catalog.require("acme/plain")
    for view in describe_model(model, catalog), describe_endpoint(model.endpoints[0]):
        assert view["capabilities"] == {"tools": False}
        assert view["pricing"] == {"prompt": None, "completion": None}


def test_no_view_holds_a_key_or_an_address(catalog):
    text = json.dumps([[describe_model(model, catalog), *map(describe_endpoint, model.endpoints)] for model in catalog])
    assert "secret-anthropic" not in text
    assert "api.anthropic.com" not in text


@pytest.fixture
def models(tmp_path, monkeypatch, capsys, catalog):
    for provider in catalog.providers.values():
        monkeypatch.delenv(provider.api_key_env or "GUARITA_DATABASE", raising=False)
    monkeypatch.setenv("GROQ_API_KEY", "secret")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "guarita.toml").write_text(LOCAL)

    def run(*arguments):
        app(["models", *arguments], result_action="return_value")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        (["--usable"], ["acme/plain", "openai/gpt-oss-120b", "openai/gpt-oss-20b", "qwen/qwen3.8-27b"]),
        (["--usable", "--tools", "20B"], ["openai/gpt-oss-120b", "openai/gpt-oss-20b"]),
        (["--provider", "ollama"], ["acme/plain"]),
        (["haiku 5.5", "--supports", "reasoning,tools"], ["anthropic/claude-haiku-5.5"]),
        (["acme", "--supports", "reasoning"], []),
    ],
)
def test_the_command_filters(models, arguments, ids):
    assert [view["id"] for view in json.loads(models(*arguments, "--json"))["data"]] == ids


def test_the_command_shows_prices_and_the_key_to_set(models):
    text = models("anthropic/claude-sonnet-4-6")
    assert text.splitlines()[1].split()[:5] == ["anthropic/claude-sonnet-4.6", "1,000,000", "3.00", "15.00", "yes"]
    assert "set ANTHROPIC_API_KEY" in text
    assert models("acme").splitlines()[1].split()[2:5] == ["unknown", "unknown", "no"]


def test_the_command_refuses_a_misspelt_filter(models):
    with pytest.raises(SetupError, match="Did you mean 'tools'"):
        models("--supports", "tool")
