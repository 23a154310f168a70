"""What an attempt used, and what a request comes to."""

from guarita.catalog.models import Endpoint
from guarita.dialects.base import Reader
from guarita.router.generation import NO_TOKENS, Attempt, Generation
from guarita.wire.tokens import Tokens

_CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_IMAGE = 1000


def estimate(prompt_bytes: int, images: int, written: int, max_tokens: int | None) -> Tokens:
    completion = -(-written // _CHARACTERS_PER_TOKEN)
    prompt = prompt_bytes // _CHARACTERS_PER_TOKEN + images * _TOKENS_PER_IMAGE
    return Tokens(prompt, min(completion, max_tokens or completion))


def bill(attempt: Attempt, endpoint: Endpoint, reader: Reader, guess: Tokens | None, began: float) -> None:
    """`guess` is given where the provider did work but its final count never came."""
    tokens = reader.tokens or NO_TOKENS
    if guess:
        attempt.estimated = True
        tokens += Tokens(0 if tokens.prompt else guess.prompt, max(0, guess.completion - tokens.completion))
    attempt.tokens = tokens
    if endpoint.price:
        attempt.cost = endpoint.price.cost(tokens, began)
    elif tokens is not NO_TOKENS:
        attempt.cost = reader.reported_cost


def add(generation: Generation, attempt: Attempt) -> None:
    generation.tokens = generation.tokens + attempt.tokens if generation.attempts else attempt.tokens
    generation.cost = None if generation.cost is None or attempt.cost is None else generation.cost + attempt.cost
    generation.estimated |= attempt.estimated
    generation.attempts.append(attempt)
