"""The most that an attempt can cost, and the output limit that a budget allows it."""

from msgspec import Struct

from guarita.catalog.prices import Price
from guarita.router.tab import Quote
from guarita.wire.money import PICOS_PER_USD, Picos

# A token is never less than a byte, but providers add text of their own. This much more explains tools or a format.
SCHEMA_TOKENS = 600
# An image is some thousands of tokens. Cheap models count up to 50,000, so as to charge what dearer ones do.
IMAGE_TOKENS, MOST_IMAGE_TOKENS, IMAGE_COST = 12_000, 50_000, PICOS_PER_USD // 100
# For an endpoint that states no limit: more than any model writes, and a limit that any will accept.
LONGEST_REPLY, SAFE_LIMIT = 1_000_000, 8192
# A request without `max_tokens` takes at most this part of what is left, so that others can run beside it...
SHARE = 8
# ...but gets room for an ordinary answer while the money lasts, and is refused when there is room for none.
USUAL_REPLY, SHORTEST_REPLY = 4096, 16


class WorstCase(Struct, gc=False):
    prompt: Picos  # With all else that no output limit can lower.
    per_token: Picos  # Of output.
    longest: int  # The most tokens that the reply can have, as it was asked for.
    max_tokens: int | None
    highest_cap: int

    @property
    def least(self) -> Picos:
        """The least money with which the attempt can be made."""
        return self.prompt + self.per_token * (self.longest if self.max_tokens else min(self.longest, SHORTEST_REPLY))

    def fit(self, left: Picos, unreserved: Picos) -> tuple[Picos, int | None]:
        """The amount to reserve and the output limit to send. `left` is unspent, and at least `self.least`."""
        output = self.per_token * self.longest
        if self.max_tokens or output * SHARE <= unreserved - self.prompt or not output:
            return self.prompt + output, self.max_tokens
        affordable = (left - self.prompt) // self.per_token
        cap = max((unreserved - self.prompt) // self.per_token // SHARE, min(affordable, USUAL_REPLY))
        if cap >= self.longest:
            return self.prompt + output, None
        if cap > USUAL_REPLY:
            # A thinking budget follows the cap, and one that differs from turn to turn empties the prompt cache.
            cap = 1 << cap.bit_length() - 1
        cap = min(cap, self.highest_cap)
        return self.prompt + self.per_token * cap, cap


def worst_case(quote: Quote, price: Price) -> WorstCase:
    endpoint, images, max_tokens = quote.endpoint, quote.images, quote.max_tokens
    rules = endpoint.rules
    tokens = quote.prompt_bytes + rules.added_tokens + (SCHEMA_TOKENS if quote.schemas else 0)
    if images:
        tokens += images * max(IMAGE_TOKENS, min(MOST_IMAGE_TOKENS, IMAGE_COST // (price.input or 1)))
    context = endpoint.context_length
    if context and tokens > context:
        tokens = context
    per_prompt_token, per_token = price.ceiling(tokens, quote.cache_writes)
    prompt = tokens * per_prompt_token
    longest = endpoint.max_output or context or LONGEST_REPLY
    if max_tokens and max_tokens < longest:
        longest = max_tokens
    if rules.thinking_beyond_limit and quote.thinking:
        if rules.thinking_switch == "enable_thinking":  # Any output limit is sent with a thinking budget below it.
            per_token *= 2
            longest = longest if max_tokens else max(longest, rules.thinking_beyond_limit)
        else:
            prompt += per_token * rules.thinking_beyond_limit
    return WorstCase(prompt, per_token, longest, max_tokens, endpoint.max_output or SAFE_LIMIT)
