"""What tokens cost."""

from typing import Literal

from msgspec import Struct

from guarita.wire.money import Picos
from guarita.wire.tokens import Tokens

DAY = 86_400

CacheWrites = Literal["none", "5m", "1h"]  # The longest-lived that a request can cause.


class Price(Struct, frozen=True, omit_defaults=True, gc=False):
    """Picodollars per token. The rates here are the base ones: for a short prompt, outside any window.

    A cache rate that is not known is taken at the most that providers ask: a read as plain input, a write at 1.25
    times that, and a write for an hour at twice.
    """

    input: Picos
    output: Picos
    cache_read: Picos | None = None
    cache_write: Picos | None = None
    cache_write_1h: Picos | None = None
    thinking_output: Picos | None = None  # Qwen bills the whole of a reply that has reasoning at a rate of its own.
    overrides: "tuple[Override, ...]" = ()  # The last one that applies replaces all the rates above.

    def rates(self, prompt_tokens: int, at: float) -> "Price":
        """The rates in force for a prompt of this size at the Unix time `at`."""
        for override in self.overrides[::-1]:
            if (
                prompt_tokens >= override.min_prompt_tokens
                and (override.since is None or at >= override.since)
                and (override.window is None or override.window.holds(at))
            ):
                return override.price
        return self

    def cost(self, tokens: Tokens, at: float) -> Picos:
        """The exact cost of one attempt that began at the Unix time `at`."""
        rates = self.rates(tokens.prompt, at) if self.overrides else self
        output = rates.output if rates.thinking_output is None or not tokens.reasoning else rates.thinking_output
        total = tokens.completion * output
        plain = tokens.prompt - tokens.cache_read - tokens.cache_write
        if plain > 0:  # Counts that do not add up must never earn a refund.
            total += plain * rates.input
        if tokens.cache_read:
            total += tokens.cache_read * (rates.input if rates.cache_read is None else rates.cache_read)
        if tokens.cache_write:
            short, long = rates._writes()
            total += tokens.cache_write * short + min(tokens.cache_write_1h, tokens.cache_write) * (long - short)
        return total

    def ceiling(self, prompt_tokens: int, writes: CacheWrites = "1h") -> tuple[Picos, Picos]:
        """The most that one prompt token and one completion token can cost, at any hour."""
        prompt = max(self.input, self.cache_read or 0)
        if writes != "none":
            short, long = self._writes()
            prompt = max(prompt, short, long if writes == "1h" else 0)
        completion = max(self.output, self.thinking_output or 0)
        for override in self.overrides:
            if prompt_tokens >= override.min_prompt_tokens:
                other_prompt, other_completion = override.price.ceiling(prompt_tokens, writes)
                prompt, completion = max(prompt, other_prompt), max(completion, other_completion)
        return prompt, completion

    def _writes(self) -> tuple[Picos, Picos]:
        short = (self.input * 5 + 3) // 4 if self.cache_write is None else self.cache_write
        return short, max(self.input * 2, short) if self.cache_write_1h is None else self.cache_write_1h


class Window(Struct, frozen=True, omit_defaults=True, gc=False):
    """Part of a day in UTC, in seconds since midnight. It takes in `start` but not `end`."""

    start: int
    end: int
    weekdays: tuple[int, ...] = (1, 2, 3, 4, 5, 6, 7)  # Monday is 1.

    def holds(self, at: float) -> bool:
        day, second = divmod(int(at), DAY)
        return self.start <= second < self.end and (day + 3) % 7 + 1 in self.weekdays  # 1970 began on a Thursday.


class Override(Struct, frozen=True, omit_defaults=True, gc=False):
    """Other rates, for all the tokens of a request that meets every condition."""

    price: Price
    min_prompt_tokens: int = 0
    since: int | None = None  # Unix time.
    window: Window | None = None
