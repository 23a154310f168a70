import pytest
import trustme

from guarita.catalog import Price
from guarita.config import load_config, parse_config, service_config
from guarita.store.database import Database
from guarita.wire.errors import SetupError

LAB = '[providers.lab]\nbase_url = "http://127.0.0.1:9/v1/"\n'


def endpoint(id, provider, name, more=""):
    return f'[[models."{id}".endpoints]]\nprovider = "{provider}"\nmodel = "{name}"\n{more}\n'


def endpoints(text, id="acme/m"):
    return parse_config(text, env={}).catalog.require(id).endpoints


def usable(text, env):
    return {slug for slug, provider in parse_config(text, env=env).catalog.providers.items() if provider.usable}


def test_a_provider_is_on_when_it_has_its_key_or_is_named_and_needs_none():
    assert usable("", {}) == set()
    assert usable("", {"DASHSCOPE_API_KEY": "k", "OPENAI_API_KEY": ""}) == {"qwen"}
    assert usable(f"{LAB}[providers.ollama]\n[providers.openai]", {}) == {"lab", "ollama"}
    assert usable(endpoint("acme/m", "vllm", "m"), {}) == {"vllm"}


def test_a_table_overrides_only_what_it_names():
    text = '[providers.anthropic]\nbase_url = "http://127.0.0.1:9/v1/"\napi_key_env = "MINE"\nzdr = true'
    config = parse_config(text, env={"MINE": "mine", "ANTHROPIC_API_KEY": "usual"})
    provider = config.catalog.require("anthropic/claude-sonnet-4.6").endpoints[0].provider
    assert (provider.base_url, provider.api_key, provider.dialect) == ("http://127.0.0.1:9/v1", "mine", "anthropic")
    assert (provider.zdr, provider.collects_data) == (True, False)


def test_a_command_that_calls_no_provider_needs_no_keys():
    text = '[providers.openai]\napi_key_env = "MINE"'
    config = parse_config(text, env={"OPENAI_API_KEY": "usual"}, require_keys=False)
    assert not config.catalog.providers["openai"].usable


def test_a_declared_endpoint_has_exact_prices_and_only_what_it_lists():
    more = """supported_parameters = ["max_tokens"]
price = { input = 0.10, output = 4, cache_read = 0.000001, cache_write = 1.25e-1 }
context_length = 32_768
rules = { max_tools = 7, efforts = ["low"] }"""
    [found] = endpoints(LAB + endpoint("acme/m", "lab", "m", more))
    assert found.price == Price(100_000, 4_000_000, 1, 125_000)
    assert (found.supported_parameters, found.context_length) == ({"max_tokens"}, 32_768)
    assert (found.rules.max_tools, found.rules.efforts) == (7, ("low",))


def test_a_declared_endpoint_joins_the_bundled_ones_even_under_an_alias():
    found = endpoints(LAB + endpoint("anthropic/claude-sonnet-4-6", "lab", "m"), "anthropic/claude-sonnet-4.6")
    assert [each.provider.slug for each in found] == ["anthropic", "openrouter", "lab"]
    assert (found[2].price, found[2].supported_parameters) == (None, set())


def test_an_endpoint_inherits_from_the_bundled_one_of_its_provider_and_name():
    id = "anthropic/claude-sonnet-4.6"
    repriced, _ = endpoints(endpoint(id, "anthropic", "claude-sonnet-4-6", "price = { input = 1, output = 2 }"), id)
    assert repriced.price == Price(1_000_000, 2_000_000)
    assert "tools" in repriced.supported_parameters
    [renamed] = endpoints(endpoint("acme/m", "anthropic", "claude-sonnet-4-6", "supported_parameters = []"))
    assert (renamed.price.input, renamed.supported_parameters) == (3_000_000, set())
    other, _ = endpoints(endpoint(id, "anthropic", "claude-next"), id)
    assert (other.price, other.supported_parameters) == (None, set())


def test_one_configuration_leaves_no_trace_in_the_next():
    id = "openai/gpt-6-luna"
    parse_config(LAB + endpoint(id, "lab", "m"), env={"OPENAI_API_KEY": "k"})
    assert [each.provider.usable for each in endpoints("", id)] == [False, False]


def test_a_retired_model_can_be_declared_again():
    assert endpoints(LAB + endpoint("openai/o3", "lab", "o3"), "openai/o3")[0].model == "o3"


def test_rules_follow_like_or_else_the_maker():
    [own] = endpoints(endpoint("acme/m", "mistral", "mistral-small-latest"))
    [by_maker] = endpoints(LAB + endpoint("acme/m", "lab", "mistral-small-latest"))
    [vllm] = endpoints(endpoint("acme/m", "vllm", "mistral-small-latest"))
    [by_like] = endpoints(LAB + 'like = "vllm"\n' + endpoint("acme/m", "lab", "mistral-small-latest"))
    assert own.rules == by_maker.rules != by_like.rules == vllm.rules


def test_a_preferred_dialect_yields_to_one_that_is_named():
    model = endpoint("acme/m", "lab", "m", 'rules = { preferred_dialect = "anthropic" }')
    [preferred] = endpoints(LAB + model)
    [named] = endpoints(LAB + 'dialect = "openai-chat"\n' + model)
    assert (preferred.dialect, preferred.rules.schema_style) == ("anthropic", "anthropic")
    assert (named.dialect, named.rules.schema_style) == ("openai-chat", "plain")


@pytest.mark.parametrize("name", ["plain", "São Paulo", "100%41 sure?", "me@work"])
def test_paths_start_at_the_file_wherever_the_command_runs(tmp_path, monkeypatch, name):
    folder = tmp_path / name
    folder.mkdir()
    trustme.CA().cert_pem.write_to_path(folder / "ca.pem")
    (folder / "g.toml").write_text('ca_file = "ca.pem"')
    monkeypatch.chdir(tmp_path)
    config = load_config(f"{name}/g.toml", env={})
    assert Database(config.database).url.database == str(folder / "guarita.db")
    assert config.ca_file == str(folder / "ca.pem")


def test_the_database_variable_wins_and_is_never_shown():
    url = "postgresql://ana:hunter2@db/guarita"
    config = parse_config('database = "sqlite:////var/g.db"', env={"GUARITA_DATABASE": url})
    assert config.database == url
    assert "hunter2" not in repr(config)
    assert parse_config('database = "sqlite:////var/g.db"', env={}).database == "sqlite:////var/g.db"


def test_the_file_in_the_working_folder_is_read_as_windows_saves_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config(env={}).routing.retries == 2
    (tmp_path / "guarita.toml").write_bytes(b"\xef\xbb\xbf[routing]\r\nretries = 5\r\nrest = 0.5\r\n")
    assert (load_config(env={}).routing.retries, load_config(env={}).routing.rest) == (5, 0.5)


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(SetupError, match=r"absent\.toml: No such file"):
        load_config(tmp_path / "absent.toml", env={})
    (tmp_path / "wide.toml").write_text("[routing]", encoding="utf-16")
    with pytest.raises(SetupError, match=r"wide\.toml is not UTF-8"):
        load_config(tmp_path / "wide.toml", env={})


def test_a_service_is_one_endpoint_with_tools_and_no_price():
    catalog = service_config("gpt-6-luna", "http://127.0.0.1:8414/v1/", "k").catalog
    [[found]] = [model.endpoints for model in catalog]
    assert (found.model, found.dialect, found.price, found.provider.api_key) == ("gpt-6-luna", "openai-chat", None, "k")
    assert "tools" in found.supported_parameters
    assert found.rules.schema_style == "plain"


@pytest.mark.parametrize(
    ("url", "slug"), [("https://api.mistral.ai/v1/", "mistral"), ("http://localhost:11434/v1", "ollama")]
)
def test_a_service_at_a_known_address_takes_its_rules(url, slug):
    [found] = service_config("m", url, None).catalog.require("m").endpoints
    assert found.rules == endpoints(endpoint("acme/m", slug, "m"))[0].rules


@pytest.mark.parametrize(
    ("url", "key"), [("http://ana:hunter2@127.0.0.1/v1", "k"), ("http://127.0.0.1/v1", "hunter2\n")]
)
def test_a_service_with_a_bad_address_or_key_is_refused(url, key):
    with pytest.raises(SetupError) as caught:
        service_config("m", url, key)
    assert "hunter2" not in str(caught.value)
