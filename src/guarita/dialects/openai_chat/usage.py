"""Token counts and costs, as the various Chat services report them."""

from typing import Any

from msgspec import Struct

from guarita.dialects.reading import Count
from guarita.wire.money import PICOS_PER_USD, Picos
from guarita.wire.tokens import Tokens

_PICOS_PER_TICK = 100
_MAX_USD = 10**6


class _PromptDetails(Struct, gc=False):
    cached_tokens: Count = None
    cache_write_tokens: Count = None
    cache_creation_input_tokens: Count = None


class _CompletionDetails(Struct, gc=False):
    reasoning_tokens: Count = None


class _CostDetails(Struct, gc=False):
    upstream_inference_cost: Any = None


class Usage(Struct, gc=False):
    prompt_tokens: Count = None
    completion_tokens: Count = None
    total_tokens: Count = None
    prompt_tokens_details: _PromptDetails | None = None
    completion_tokens_details: _CompletionDetails | None = None
    prompt_cache_hit_tokens: Count = None
    num_cached_tokens: Count = None
    cost: Any = None
    cost_details: _CostDetails | None = None
    is_byok: bool | None = None
    cost_in_usd_ticks: int | None = None

    def tokens(self) -> Tokens | None:
        prompt, completion = self.prompt_tokens or 0, self.completion_tokens or 0
        if not (prompt or completion):
            return None  # A placeholder: no real request is free.
        if prompt and self.total_tokens:
            # xAI and Google count reasoning in the total but not in the completion.
            completion = max(completion, self.total_tokens - prompt)
        details = self.prompt_tokens_details or _PromptDetails()
        return Tokens(
            prompt,
            completion,
            cache_read=details.cached_tokens or self.prompt_cache_hit_tokens or self.num_cached_tokens or 0,
            cache_write=details.cache_write_tokens or details.cache_creation_input_tokens or 0,
            reasoning=(self.completion_tokens_details or _CompletionDetails()).reasoning_tokens or 0,
        )

    def reported_cost(self) -> Picos | None:
        if self.cost_in_usd_ticks is not None:
            return ticks_to_picos(self.cost_in_usd_ticks)
        cost = _picos(self.cost)
        if cost is not None and self.is_byok and self.cost_details:
            # On the operator's own key, `cost` is only the service's fee.
            cost += _picos(self.cost_details.upstream_inference_cost) or 0
        return cost


def ticks_to_picos(ticks: int) -> Picos | None:
    picos = ticks * _PICOS_PER_TICK
    return picos if 0 <= picos < _MAX_USD * PICOS_PER_USD else None


def _picos(usd: object) -> Picos | None:
    """A double holds twelve decimals exactly up to thousands of dollars, so rounding gives what was written."""
    return round(usd * PICOS_PER_USD) if isinstance(usd, int | float) and 0 <= usd < _MAX_USD else None
