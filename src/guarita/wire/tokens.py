"""Token counts, in one convention for every provider."""

from msgspec import Struct


class Tokens(Struct, frozen=True, omit_defaults=True, gc=False):
    """`prompt` includes cache reads and writes, `cache_write` includes `cache_write_1h`, and `completion`
    includes `reasoning`."""

    prompt: int = 0
    completion: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    reasoning: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.prompt + other.prompt,
            self.completion + other.completion,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.cache_write_1h + other.cache_write_1h,
            self.reasoning + other.reasoning,
        )
