import pytest

from guarita.config import parse_config
from guarita.wire.errors import SetupError

PROXY = "http://proxy.test:3128"


def proxy_for(url, **env):
    return parse_config("", env=env).proxy_for(url)


def test_each_scheme_has_its_variable():
    assert proxy_for("https://api.test/v1", HTTPS_PROXY=PROXY) == PROXY
    assert proxy_for("http://api.test/v1", HTTPS_PROXY=PROXY) is None
    assert proxy_for("http://api.test/v1", http_proxy="proxy.test:3128", HTTP_PROXY="other.test") == PROXY


@pytest.mark.parametrize("host", ["localhost:8080", "LOCALHOST.", "app.localhost", "127.8.0.1", "[::1]:9"])
def test_loopback_never_goes_by_proxy(host):
    assert proxy_for(f"https://{host}/v1", HTTPS_PROXY=PROXY) is None


@pytest.mark.parametrize(
    ("no_proxy", "host", "exempt"),
    [
        ("*", "api.test", True),
        ("a.test, API.test", "api.test", True),
        (".corp.test", "llm.corp.test", True),
        ("*.corp.test", "llm.corp.test", True),
        ("corp.test", "notcorp.test", False),
        ("api.test:443", "api.test", True),
        ("api.test:8443", "api.test", False),
        ("192.0.2.0/24", "192.0.2.7:8000", True),
        ("192.0.2.0/24", "198.51.100.7", False),
        ("[2001:db8::1]:443", "[2001:db8::1]", True),
        ("", "127.0.0.1.api.test", False),
    ],
)
def test_no_proxy(no_proxy, host, exempt):
    assert proxy_for(f"https://{host}/v1", HTTPS_PROXY=PROXY, NO_PROXY=no_proxy) == (None if exempt else PROXY)


def test_an_unusable_proxy_is_refused_at_start_if_a_provider_needs_it():
    env = {"HTTPS_PROXY": "socks5://ana:hunter2@proxy.test"}
    parse_config("[providers.ollama]", env=env)
    with pytest.raises(SetupError, match="HTTPS_PROXY must be") as caught:
        parse_config("", env=env | {"OPENAI_API_KEY": "k"})
    assert "hunter2" not in str(caught.value)
