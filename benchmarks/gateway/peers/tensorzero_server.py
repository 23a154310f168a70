"""Serves TensorZero's Rust gateway from its wheel, and prints the port that it chose."""

import signal
from urllib.parse import urlsplit

import tensorzero

gateway = tensorzero._start_http_gateway(
    config_file="tensorzero.toml", clickhouse_url=None, postgres_url=None, valkey_url=None, async_setup=False
)
print(f"port={urlsplit(gateway.base_url).port}", flush=True)
signal.pause()
