"""How the router deals with whoever pays for a request."""

from guarita.catalog.models import Endpoint
from guarita.router.generation import Attempt, Generation


class Tab:
    """One request's account. This one is a library user's: it allows everything and records nothing.

    The router calls `reserve` and `settle` once for each attempt, then `close` once, however the request ends,
    unless it was refused before any attempt.
    """

    # Encrypts and scopes the caller's saved reasoning state. Without one, none is saved.
    secret: bytes | None = None

    def admit(self, model_id: str) -> None:
        """Raises `GatewayError` if the caller may not use this model."""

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
