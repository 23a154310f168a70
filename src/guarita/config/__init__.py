"""`guarita.toml` and the environment, validated."""

from guarita.config.loading import Config, load_config, parse_config
from guarita.config.service import service_config

__all__ = ["Config", "load_config", "parse_config", "service_config"]
