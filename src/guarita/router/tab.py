"""How the router deals with whoever pays for a request."""

from msgspec import Struct

from guarita.catalog.models import Endpoint
from guarita.catalog.prices import CacheWrites
from guarita.router.generation import Attempt, Generation


class Quote(Struct, gc=False):
    """All that bears on what an attempt can cost. The defaults are the dearest."""

    endpoint: Endpoint
    prompt_bytes: int  # Of the body, without its inline images.
    images: int
    max_tokens: int | None
    schemas: bool = True  # Tools or a response format, for which providers add instructions.
    cache_writes: CacheWrites = "1h"
    thinking: bool = True


class Tab:
    """One request's account. This one is a library user's: it allows everything and records nothing.

    The router calls `reserve` and `settle` once for each attempt, then `close` once, however the request ends,
    unless it was refused before any attempt.
    """

    # Encrypts and scopes the caller's saved reasoning state. Without one, none is saved.
    secret: bytes | None = None

    def admit(self, model_id: str) -> None:
        """Raises `GatewayError` if the caller may not use this model."""

    async def reserve(self, generation: Generation, quote: Quote) -> int | None:
        """Sets aside an attempt's worst case, or raises `GatewayError`.

        Returns the output limit to send, which differs from the quote's only where that is None and the caller cannot
        afford all that the model may write.
        """
        return quote.max_tokens

    def settle(self, attempt: Attempt) -> None:
        """Replaces the last reservation with what the attempt cost."""

    async def close(self, generation: Generation) -> None:
        """Returns once the record is durable. It is made even if the calling task is cancelled meanwhile."""
