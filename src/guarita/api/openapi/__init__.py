"""The API's OpenAPI description. `python -m guarita.api.openapi > docs/openapi.json` renews the copy in the docs."""

from guarita.api.openapi.description import document

__all__ = ["document"]
