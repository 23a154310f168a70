"""The `[providers.X]` tables, and the keys that switch providers on."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from guarita.catalog.listings import builtin_providers
from guarita.catalog.models import Provider
from guarita.catalog.rules import DialectName
from guarita.config.addresses import clean_base_url
from guarita.config.tables import Place, closest, may_be_secret, unknown
from guarita.wire.errors import SetupError

UNFIT_KEY = "holds whitespace or another character that no key has. Set it to the key alone."


class _Table(Struct):
    dialect: DialectName | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    like: str | None = None
    name: str | None = None
    collects_data: bool | None = None
    zdr: bool = False


def fits_header(key: str) -> bool:
    return bool(re.fullmatch(r"[!-~]+", key))


def read_providers(tables: Place, env: Mapping[str, str], *, require_keys: bool) -> dict[str, Provider]:
    providers = dict(builtin_providers())
    for slug in tables.value or ():
        providers[slug] = _read(slug, tables[slug])
        named = tables[slug]["api_key_env"]
        if named.value is not None:
            _check_variable(named, env, require_keys)
    for slug, provider in providers.items():
        key = env.get(provider.api_key_env) if provider.api_key_env else None
        if key and fits_header(key):
            providers[slug] = replace(provider, api_key=key, usable=True)
        elif key and require_keys:
            raise SetupError(f"The variable {provider.api_key_env} {UNFIT_KEY}")
    return providers


def switch_on_keyless(providers: dict[str, Provider], named: Iterable[str]) -> None:
    for slug in named:
        if providers[slug].api_key_env is None:
            providers[slug] = replace(providers[slug], usable=True)


def check_misspelt(tables: Place, used: Collection[str]) -> None:
    """`[providers.antropic]` would pass as a provider of your own, and leave requests going to the usual address."""
    for slug in tables.value or ():
        if slug not in used and slug not in builtin_providers() and (close := closest(slug, builtin_providers(), 0.8)):
            raise tables[slug].error(
                f"no model uses this provider. Did you mean {close!r}? If not, declare its models."
            )


def _read(slug: str, place: Place) -> Provider:
    builtins = builtin_providers()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", slug):
        raise place.error("name a provider with lower-case letters, digits, `-` and `_`.")
    if place["api_key"].value is not None:
        raise place["api_key"].error(
            "keep keys out of this file. Put it in a variable, and name that in `api_key_env`."
        )
    table = place.read(_Table)
    changes: dict[str, Any] = place.fields(_Table)
    if table.like is not None and table.like not in builtins:
        raise place["like"].error(unknown("built-in provider", table.like, builtins))
    if table.base_url is not None:
        try:
            changes["base_url"] = clean_base_url(table.base_url)
        except ValueError as error:
            raise place["base_url"].error(str(error)) from None
    if table.zdr:
        if table.collects_data:
            raise place["zdr"].error("a provider that keeps no data cannot also have `collects_data = true`.")
        changes["collects_data"] = False
    changes["fixed_dialect"] = table.dialect is not None
    if slug in builtins:
        return replace(builtins[slug], **changes)
    if table.base_url is None:
        raise place.error(f"{unknown('provider', slug, builtins)} One of your own needs a `base_url`.")
    dialect = builtins[table.like].dialect if table.like else "openai-chat"
    return Provider(slug=slug, usable=False, **{"name": slug, "dialect": dialect, **changes})


def _check_variable(place: Place, env: Mapping[str, str], require_keys: bool) -> None:
    name = place.value
    if name not in env and (not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or may_be_secret(name)):
        raise place.error("expected the name of a variable that is set, such as MY_API_KEY: no `$`, and not the key.")
    if require_keys and not env.get(name):
        # Only capitals tell a name from a short key for certain.
        shown = f"the variable {name}" if name.isupper() else "the variable that it names"
        raise place.error(f"{shown} is not set. Set it to the provider's key, or remove this line.")
    if require_keys and not fits_header(env[name]):
        raise place.error(f"the variable {name} {UNFIT_KEY}")
