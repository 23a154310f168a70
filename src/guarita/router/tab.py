"""How the router deals with whoever pays for a request."""

from collections.abc import Callable

from msgspec import Struct

from guarita.catalog.models import Endpoint
from guarita.catalog.prices import CacheWrites
from guarita.router.generation import Attempt, Generation


class Extras(Struct, frozen=True, gc=False):
    """What an attempt can be billed for beyond its size. The defaults are the dearest."""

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

    def foresee(self, extras: Callable[[], Extras]) -> None:
        """Comes before each `reserve`. Finding the extras takes a pass over the body, so a tab asks only if it must."""

    async def reserve(
        self, generation: Generation, endpoint: Endpoint, prompt_bytes: int, images: int, max_tokens: int | None
    ) -> int | None:
        """Sets aside an attempt's worst case, or raises `GatewayError`.

        `prompt_bytes` is the size of the body without its inline images. Returns the output limit to send, which
        differs from `max_tokens` only where that is None and the caller cannot afford all that the model may write.
        """
        return max_tokens

    def settle(self, attempt: Attempt) -> None:
        """Replaces the last reservation with what the attempt cost."""

    async def close(self, generation: Generation) -> None:
        """Returns once the record is durable. It is made even if the calling task is cancelled meanwhile."""
