"""Where providers are reached: their base URLs, and the proxy on the way."""

import re
from collections.abc import Mapping
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from msgspec import Struct

from guarita.wire.errors import SetupError

_OPERATION = re.compile(r"/(chat/completions|responses|messages|models)$")


def clean_base_url(url: str) -> str:
    """Raises ValueError with a reason that does not repeat the URL, which may hold a password."""
    url = url.strip().rstrip("/")
    if not _is_http(url):
        raise ValueError("expected a URL such as https://example.com/v1.")
    parts = urlsplit(url)
    if "@" in parts.netloc:
        raise ValueError("a URL must not hold a user name or password, since URLs are logged. Give the key apart.")
    if "?" in url or "#" in url:
        raise ValueError("end the URL at the version, such as /v1, with no `?` or `#` part. Give any key apart.")
    if found := _OPERATION.search(parts.path):
        raise ValueError(f"end the URL at the version, such as /v1: leave out {found[0]}.")
    return parts.geturl()


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(sound) and url.isprintable() and " " not in url


class Proxies(Struct, frozen=True):
    http: str | None = None
    https: str | None = None
    exempt: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "Proxies(...)"  # A proxy's URL may hold a password.

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> "Proxies":
        def read(name: str) -> str:
            return env.get(name, env.get(name.upper(), "")).strip()

        exempt = tuple(read("no_proxy").lower().replace(",", " ").split())
        return cls(read("http_proxy") or None, read("https_proxy") or None, exempt)

    def for_url(self, url: str) -> str | None:
        parts = urlsplit(url)
        proxy, default_port = (self.https, 443) if parts.scheme == "https" else (self.http, 80)
        if proxy is None:
            return None
        host, port = (parts.hostname or "").rstrip("."), parts.port or default_port
        if any(_covers(entry, host, port) for entry in (*_LOOPBACK, *self.exempt)):
            return None
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        if not _is_http(proxy):
            raise SetupError(
                f"{parts.scheme.upper()}_PROXY must be a URL such as http://proxy.example.com:3128; SOCKS is not "
                f"supported. Correct it, or add {host} to NO_PROXY."
            )
        return proxy


_LOOPBACK = ("localhost", "127.0.0.0/8", "::1", "::ffff:127.0.0.0/104", "0.0.0.0")


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY (`*`, a domain, an address or a network, perhaps with a port) covers a host."""
    if entry.count(":") == 1 or "]:" in entry:
        entry = entry.removesuffix(f":{port}")
    try:
        return ip_address(host) in ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return entry == "*" or f".{host}".endswith(f".{entry.lstrip('*').strip('.')}")
