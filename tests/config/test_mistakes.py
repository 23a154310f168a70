import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guarita.config import parse_config
from guarita.wire.errors import SetupError

GOOD = """\
database = "sqlite:///guarita.db"

[providers.lab]
dialect = "openai-chat"
base_url = "http://127.0.0.1:8080/v1"
api_key_env = "LAB_KEY"
[[models."acme/small".endpoints]]
provider = "vllm"
model = "small"
supported_parameters = [
  "tools",
]
[[models."acme/small".endpoints]]
provider = "lab"
model = "small"
supported_parameters = ["tools", "max_tokens"]
price = { input = 0.10, output = 0.40 }
rules = { max_tools = 8 }
[routing]
retries = 2
"""
ENV = {"LAB_KEY": "k", "SPACED": "hunter2 \n", "EMPTY": ""}
SECRETS = [
    "sk-proj-hunter2",
    "gsk_hunter2",
    "AIzaSyHunter2abcdefghijklmnopqrstuvwxyz",
    "HUNTER2ABCDEF0123456789ABCDEF0123",
]


def with_line(number, line):
    lines = GOOD.split("\n")
    lines[number - 1] = line
    return "\n".join(lines)


def mistake(text, env=ENV):
    with pytest.raises(SetupError) as caught:
        parse_config(text, env=env)
    assert "hunter2" not in str(caught.value).lower()
    return str(caught.value)


@pytest.mark.parametrize(
    ("number", "line", "expected"),
    [
        (1, 'databse = "x"', "databse: unknown key 'databse'. Did you mean 'database'?"),
        (1, 'database = "guarita.db"', "database: expected sqlite:///"),
        (1, 'database = "mysql://ana:hunter2@db/g"', "database: expected sqlite:///"),
        (2, 'ca_file = "absent.pem"', "ca_file: the file was not found"),
        (2, f"ca_file = '{__file__}'", "ca_file: the file holds no certificate"),
        (2, "limits = 3", "limits: expected a table, got a whole number"),
        (2, "[providers.antropic]", "Did you mean 'anthropic'?"),
        (2, "providers.antropic.base_url = 'http://127.0.0.1:9/v1'", "Did you mean 'anthropic'?"),
        (3, "[providers.Lab]", "providers.Lab: name a provider with lower-case"),
        (4, 'dialect = "openai"', "providers.lab.dialect: unknown value 'openai'. Did you mean 'openai-chat'?"),
        (4, 'like = "vlm"', "Did you mean 'vllm'?"),
        (4, 'zdr = "true"', "zdr: expected true or false, got text in quotes"),
        (4, 'api_key = "hunter2"', "api_key: keep keys out of this file"),
        (4, "dialect = “gemini”", "dialect: not valid TOML (Invalid value). Use straight quotes"),
        (5, 'base_url = "https://ana:hunter2@api.test/v1"', "base_url: a URL must not hold a user name or password"),
        (5, 'base_url = "https://api.test/v1?key=hunter2"', "with no `?`"),
        (5, 'base_url = "https://ana:hunter2/x@api.test/v1"', "base_url: expected a URL"),
        (5, 'base_url = "localhost:8080/v1"', "base_url: expected a URL"),
        (5, 'base_url = "https://api.test/v1/chat/completions"', "leave out /chat/completions"),
        (6, 'api_key_env = "UNSET"', "api_key_env: the variable UNSET is not set"),
        (6, 'api_key_env = "EMPTY"', "the variable EMPTY is not set"),
        (6, 'api_key_env = "SPACED"', "the variable SPACED holds whitespace"),
        (6, 'api_key_env = "$LAB_KEY"', "no `$`"),
        (7, "[[models.acme/small.endpoints]]", "a model id in a table's name"),
        (7, '[models."acme/other".endpoints]', "[[double brackets]]"),
        (7, '[[models."acme/small:floor".endpoints]]', "Leave the suffix out"),
        (14, 'provider = "labs"', "endpoints[1].provider: unknown provider 'labs'. Did you mean 'lab'?"),
        (14, 'provider = "vllm"', "one endpoint at each provider"),
        (15, 'model = ""', "endpoints[1].model: expected the provider's own name"),
        (16, 'supported_parameters = ["stop", "tool"]', "parameters[1]: unknown value 'tool'. Did you mean 'tools'?"),
        (16, 'supported_parameters = "tools"', "expected a list in [brackets], got text in quotes"),
        (16, "context_length = 0", "context_length: expected a whole number >= 1"),
        (17, "price = { input = -1, output = 1 }", "price.input: expected US dollars per million"),
        (17, "price = { input = nan, output = 1 }", "price.input: expected US dollars"),
        (17, "price = { input = true, output = 1 }", "price.input: expected US dollars"),
        (17, "price = { input = 1e999999, output = 1 }", "price.input: expected US dollars"),
        (17, 'price = { input = 1, output = "1" }', "price.output: expected US dollars"),
        (17, "price = { input = 1.5e-7, output = 1 }", "price.input: a price has at most six decimals"),
        (17, "price = { input = 0,10, output = 1 }", "Write decimals with a point"),
        (17, "price = { input = 1 }", "price: `output` is missing"),
        (18, "rules = { max_tool = 8 }", "Did you mean 'max_tools'?"),
        (18, "rules = { call_id_pattern = '[' }", "call_id_pattern: not a regular expression"),
        (20, "retries = 2.5", "routing.retries: expected a whole number"),
        (20, "rest = inf", "routing.rest: expected a number <="),
        (20, 'database = "sqlite:///g.db"', "above the first [table]"),
    ],
)
def test_a_mistake_is_named_with_its_line(number, line, expected):
    message = mistake(with_line(number, line))
    assert message.startswith(f"guarita.toml, line {number}: ")
    assert expected in message


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize("line", ['api_key_env = "{}"', "api_key_env = {}", 'api_key = "{}"', "{}"])
def test_a_pasted_key_is_never_shown(line, secret):
    assert mistake(with_line(6, line.format(secret))).startswith("guarita.toml, line 6: ")


def test_a_bad_variable_is_named():
    assert "OPENAI_API_KEY holds whitespace" in mistake("", {"OPENAI_API_KEY": "hunter2\r"})
    assert mistake("", {"GUARITA_DATABASE": "ana:hunter2@db"}).startswith("GUARITA_DATABASE: expected")


def test_deep_nesting_is_refused():
    assert "too deeply nested" in mistake("a = " + "[" * 100_000)


VALUES = st.sampled_from(
    [
        "0",
        "-1",
        "1e400",
        "9" * 30,
        "nan",
        "true",
        '""',
        '"~no one/x"',
        '"\\u0000"',
        "[]",
        "[[1]]",
        "[{}]",
        "{}",
        "2027-01-02",
    ]
)
KEYS = st.sampled_from(
    [*re.findall(r"^\w+", GOOD, re.M), "ca_file", "providers", "models", "endpoints", "name", "rest"]
)


@given(st.integers(1, 20), st.builds("{} = {}".format, KEYS, VALUES) | st.text(max_size=20))
def test_any_line_gives_a_working_catalog_or_an_error_with_a_line(number, line):
    try:
        config = parse_config(with_line(number, line), env=ENV)
    except SetupError as error:
        assert re.match(r"guarita\.toml, line \d+: ", str(error))
    else:
        assert config.catalog.require("acme/small").endpoints
