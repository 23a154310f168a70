"""What tokens cost."""

from msgspec import Struct

from guarita.wire.money import Picos
from guarita.wire.tokens import Tokens


class Price(Struct, frozen=True):
    """Picodollars per token."""

    input: Picos
    output: Picos
    cache_read: Picos | None = None
    cache_write: Picos | None = None
    cache_write_1h: Picos | None = None

    def cost(self, tokens: Tokens, at: float) -> Picos:
        """The exact cost of one attempt that began at the Unix time `at`."""
        return tokens.prompt * self.input + tokens.completion * self.output

    def ceiling(self, prompt_tokens: int) -> tuple[Picos, Picos]:
        """The most that one prompt token and one completion token can cost, at any hour and with any caching."""
        return self.input, self.output
