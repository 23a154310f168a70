"""Providers, models, endpoints, prices and per-model rules, as data."""

from guarita.catalog.catalog import Catalog
from guarita.catalog.models import Endpoint, Model, Provider
from guarita.catalog.prices import Price

__all__ = ["Catalog", "Endpoint", "Model", "Price", "Provider"]
