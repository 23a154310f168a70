"""Which endpoints may serve a request, and why the others may not."""

import time
from decimal import Decimal

from guarita.catalog.models import Endpoint
from guarita.router.fit.settings import LISTED
from guarita.router.job import Job
from guarita.wire.errors import GatewayError
from guarita.wire.money import to_picos
from guarita.wire.request import ChatRequest, MaxPrice, ProviderPreferences

# A rule's name and its reason.
Exclusion = tuple[str, str]

# What `require_parameters` asks after.
_PARAMETERS = (
    *LISTED,
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "max_tokens",
    "max_completion_tokens",
    "reasoning",
    "reasoning_effort",
    "logprobs",
    "top_logprobs",
    "prediction",
)
_SYNONYMS = {
    "max_tokens": "max_completion_tokens",
    "max_completion_tokens": "max_tokens",
    "reasoning": "reasoning_effort",
    "reasoning_effort": "reasoning",
    "response_format": "structured_outputs",
}


def exclusion(endpoint: Endpoint, job: Job) -> Exclusion | None:
    if job.tools and "tools" not in endpoint.supported_parameters:
        return "tools", "does not support tools"
    if job.images and not endpoint.images:
        return "images", "does not take images"
    if job.request.provider and (found := _against(job.request.provider, endpoint, job)):
        return found
    if not endpoint.provider.usable:
        return "provider_key", f"is not set up on this gateway ({endpoint.provider.how_to_enable})"
    return None


def nothing_left(excluded: list[tuple[Endpoint, Exclusion]]) -> GatewayError:
    rules = list(dict.fromkeys(rule for _, (rule, _) in excluded))
    wish = {"tools": "support tool use", "images": "support image input"}.get("+".join(rules), "can serve this request")
    reasons = "; ".join(f"{endpoint.tag} {reason}" for endpoint, (_, reason) in excluded)
    removed = [{"endpoint": endpoint.tag, "rule": rule, "reason": reason} for endpoint, (rule, reason) in excluded]
    return GatewayError(404, "not_found", f"No endpoints found that {wish}: {reasons}.", metadata={"excluded": removed})


def _against(wishes: ProviderPreferences, endpoint: Endpoint, job: Job) -> Exclusion | None:
    provider = endpoint.provider
    if wishes.only is not None and provider.slug not in slugs(wishes.only):
        return "only", "is not in provider.only"
    if wishes.ignore and provider.slug in slugs(wishes.ignore):
        return "ignore", "is in provider.ignore"
    if wishes.order and wishes.allow_fallbacks is False and provider.slug not in slugs(wishes.order):
        return "allow_fallbacks", "is not in provider.order, and allow_fallbacks is false"
    if wishes.data_collection == "deny" and provider.collects_data:
        return "data_collection", "may collect data, which provider.data_collection denies"
    if wishes.zdr and not provider.zdr:
        return "zdr", "is not known to keep no data, which provider.zdr demands"
    if wishes.max_price and (reason := _too_dear(wishes.max_price, endpoint, job)):
        return "max_price", reason
    return lacks(_unlisted(job.request, endpoint)) if wishes.require_parameters else None


def lacks(parameters: list[str]) -> Exclusion | None:
    """Labels such as `user` do not count: they change no answer."""
    names = ", ".join(name for name in parameters if name in _PARAMETERS)
    return ("require_parameters", f"lacks {names}, which provider.require_parameters demands") if names else None


def slugs(names: list[str]) -> list[str]:
    return [name.lower() for name in names]


def _too_dear(cap: MaxPrice, endpoint: Endpoint, job: Job) -> str | None:
    if endpoint.price is None:
        return "has no known price to hold against provider.max_price"
    # Long prompts cost more at some endpoints. Two characters to a token errs towards the dearer tier.
    characters = len(job.request.tools) + sum(len(message.text) for message in job.messages)
    rates = endpoint.price.rates(characters // 2, time.time())
    for name, most, price in (("prompt", cap.prompt, rates.input), ("completion", cap.completion, rates.output)):
        if most is not None and price * 1_000_000 > to_picos(Decimal(str(most))):
            return f"costs more than provider.max_price.{name}"
    return None


def _unlisted(request: ChatRequest, endpoint: Endpoint) -> list[str]:
    supported = endpoint.supported_parameters
    sent = [name for name in _PARAMETERS if getattr(request, name) is not None]
    return [name for name in sent if name not in supported and _SYNONYMS.get(name) not in supported]
