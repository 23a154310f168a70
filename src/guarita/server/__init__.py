"""Puts the API and the console together, and runs them."""

from guarita.server.app import create_app
from guarita.server.running import serve, serving

__all__ = ["create_app", "serve", "serving"]
