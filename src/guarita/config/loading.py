"""From `guarita.toml` and the environment to a `Config`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from guarita.catalog import Catalog
from guarita.catalog.listings import snapshot
from guarita.config.addresses import Proxies
from guarita.config.models import read_models
from guarita.config.providers import check_misspelt, read_providers, switch_on_keyless
from guarita.config.settings import Limits, Retention, Routing
from guarita.config.tables import Place
from guarita.wire.errors import SetupError

DEFAULT_FILE = "guarita.toml"
DEFAULT_DATABASE = "sqlite:///guarita.db"

_DATABASE_FORMS = "expected sqlite:///relative.db, sqlite:////absolute/path.db or postgresql://user@host/name."


class Config(Struct, frozen=True, eq=False):
    catalog: Catalog
    database: str = DEFAULT_DATABASE
    routing: Routing = Routing()
    limits: Limits = Limits()
    retention: Retention = Retention()
    ca_file: str | None = None
    proxies: Proxies = Proxies()

    def __repr__(self) -> str:
        return "Config(...)"  # The database's URL may hold a password.

    def proxy_for(self, url: str) -> str | None:
        return self.proxies.for_url(url)


class _File(Struct):
    database: str | None = None
    ca_file: str | None = None
    providers: dict[str, Any] | None = None
    models: dict[str, Any] | None = None
    routing: dict[str, Any] | None = None
    limits: dict[str, Any] | None = None
    retention: dict[str, Any] | None = None


def load_config(
    path: Path | str | None = None, *, env: Mapping[str, str] = os.environ, require_keys: bool = True
) -> Config:
    """Without `path`, ./guarita.toml if there is one, and else the defaults.

    A command that calls no provider passes `require_keys=False`, so that it runs in a shell without their keys.
    """
    if path is None and not os.path.lexists(DEFAULT_FILE):
        return parse_config("", env=env, require_keys=require_keys)
    path = Path(DEFAULT_FILE if path is None else path)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SetupError(f"Cannot read the configuration file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return parse_config(text, env=env, path=path, require_keys=require_keys)


def parse_config(
    text: str, *, env: Mapping[str, str] = os.environ, path: Path = Path(DEFAULT_FILE), require_keys: bool = True
) -> Config:
    """`path` names the text in errors. Relative paths start at its folder, so that commands agree wherever they run."""
    root = Place.parse(text, str(path))
    file = root.read(_File)
    folder = path.absolute().parent
    providers = read_providers(root["providers"], env, require_keys=require_keys)
    bundled = snapshot()
    models = read_models(root["models"], providers, bundled.models)
    used = {listing.provider for model in models for listing in model.endpoints}
    check_misspelt(root["providers"], used)
    switch_on_keyless(providers, used.union(file.providers or ()))
    config = Config(
        catalog=Catalog(providers, models, bundled.date, bundled.retired),
        database=_database(root["database"], env, folder),
        routing=root["routing"].read(Routing),
        limits=root["limits"].read(Limits),
        retention=root["retention"].read(Retention),
        ca_file=None if file.ca_file is None else _ca_file(root["ca_file"], folder),
        proxies=Proxies.from_env(env),
    )
    for provider in providers.values():
        if provider.usable and require_keys:
            config.proxy_for(provider.base_url)  # A bad proxy is reported now, not by the first request.
    return config


def _database(place: Place, env: Mapping[str, str], folder: Path) -> str:
    from_env = env.get("GUARITA_DATABASE", "").strip()
    url: str = from_env or (DEFAULT_DATABASE if place.value is None else place.value.strip())
    if re.match(r"postgres(ql)?(\+\w+)?://", url):
        return url
    found = re.fullmatch(r"sqlite:///([^?]+)(\?.*)?", url)
    if not found or found[1] == ":memory:":
        raise SetupError(f"GUARITA_DATABASE: {_DATABASE_FORMS}") if from_env else place.error(_DATABASE_FORMS)
    start = Path(str(folder).replace("%", "%25").replace("?", "%3F"))  # The folder's name becomes part of a URL.
    return f"sqlite:///{start / os.path.expanduser(found[1])}{found[2] or ''}"  # noqa: PTH111


def _ca_file(place: Place, folder: Path) -> str:
    import ssl

    path = folder / os.path.expanduser(place.value)  # noqa: PTH111
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except (OSError, ValueError):
        problem = "holds no certificate in PEM form" if os.path.isfile(path) else "was not found"  # noqa: PTH113
        raise place.error(f"the file {problem}. A relative path starts at {folder}.") from None
    return str(path)
