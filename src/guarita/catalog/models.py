"""Providers, models and the endpoints that join them."""

from msgspec import Struct

from guarita.catalog.prices import Price
from guarita.catalog.rules import DialectName, Rules


class Provider(Struct, frozen=True, eq=False):
    slug: str
    name: str
    dialect: DialectName
    base_url: str  # Up to and including the version, with no closing slash.
    api_key_env: str | None = None
    api_key: str | None = None
    usable: bool = True  # It has its key, or needs none.
    price_page: str | None = None
    # Both are the operator's word about their own contract: unless told, assume the worst.
    collects_data: bool = True
    zdr: bool = False
    like: str | None = None  # The built-in provider whose rules it follows. None: those of each model's maker.
    fixed_dialect: bool = False  # The operator chose `dialect`, so no model's preference replaces it.

    def __repr__(self) -> str:
        return f"Provider({self.slug!r})"  # Keeps the key out of logs and tracebacks.

    @property
    def how_to_enable(self) -> str:
        return f"set {self.api_key_env}" if self.api_key_env else f"add [providers.{self.slug}] to guarita.toml"


class Endpoint(Struct, frozen=True, eq=False):
    """One model at one provider."""

    tag: str  # Unique in the catalog and stable over restarts: `anthropic/claude-sonnet-5.5@anthropic`.
    model_id: str
    provider: Provider
    model: str  # The provider's own name for it.
    dialect: DialectName
    rules: Rules
    supported_parameters: frozenset[str]
    price: Price | None = None  # None is unknown, never free.
    context_length: int | None = None
    max_output: int | None = None
    images: bool = True
    retires: str | None = None  # The shutdown date that its provider has announced, as YYYY-MM-DD.


class Model(Struct, frozen=True, eq=False):
    id: str
    name: str
    endpoints: tuple[Endpoint, ...]
