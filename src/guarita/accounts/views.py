"""Keys and generations as the API and the commands show them. Names follow OpenRouter's where it has one."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from guarita.accounts.keys import Key
from guarita.accounts.reports import Spent
from guarita.catalog.catalog import Catalog
from guarita.router.generation import Generation
from guarita.wire.money import Picos, to_usd


def key_view(key: Key, spent: Spent) -> dict[str, Any]:
    return {
        "id": key.id,
        "hash": key.hash,
        "name": key.name,
        "label": key.label,
        "status": key.status,
        "disabled": key.revoked is not None,
        "limit": _usd(key.budget),
        "limit_reset": None if key.period == "total" or key.budget is None else key.period,
        "limit_remaining": _usd(spent.left(key)),
        "usage": _usd(spent.total),
        "usage_daily": _usd(spent.daily),
        "usage_weekly": _usd(spent.weekly),
        "usage_monthly": _usd(spent.monthly),
        "requests_per_minute": key.rate_limit,
        "models": key.models,
        "created_at": _moment(key.created),
        "expires_at": _moment(key.expires),
        "revoked_at": _moment(key.revoked),
        "is_free_tier": False,
        "is_management_key": False,
    }


def generation_view(generation: Generation, catalog: Catalog) -> dict[str, Any]:
    def name(slug: str) -> str | None:
        return catalog.providers[slug].name if slug in catalog.providers else slug or None

    tokens = generation.tokens
    return {
        "id": generation.id,
        "upstream_id": generation.attempts[-1].upstream_id if generation.attempts else None,
        "model": generation.model,
        "provider_name": name(generation.provider),
        "created_at": _moment(generation.created),
        "status": generation.status,
        "error_type": generation.error,
        "total_cost": _usd(generation.cost),
        "usage": _usd(generation.cost),
        "estimated": generation.estimated,
        "streamed": generation.streamed,
        "cancelled": generation.cancelled,
        "latency": generation.latency_ms,
        "generation_time": generation.duration_ms,
        "finish_reason": generation.finish_reason,
        "native_finish_reason": generation.native_finish_reason,
        "tokens_prompt": tokens.prompt,
        "tokens_completion": tokens.completion,
        "native_tokens_prompt": tokens.prompt,
        "native_tokens_completion": tokens.completion,
        "native_tokens_reasoning": tokens.reasoning,
        "native_tokens_cached": tokens.cache_read,
        "native_tokens_cache_write": tokens.cache_write,
        "changes": generation.changes,
        "provider_responses": [
            {
                "id": attempt.upstream_id,
                "endpoint_id": attempt.endpoint,
                "model_permaslug": attempt.model,
                "provider_name": name(attempt.provider),
                "status": attempt.status or None,
                "error_type": attempt.error,
                "latency": attempt.latency_ms,
                "generation_time": attempt.duration_ms,
                "tokens_prompt": attempt.tokens.prompt,
                "tokens_completion": attempt.tokens.completion,
                "cost": _usd(attempt.cost),
                "estimated": attempt.estimated,
                "verdicts": attempt.verdicts,
            }
            for attempt in generation.attempts
        ],
    }


def _usd(picos: Picos | None) -> Decimal | None:
    return None if picos is None else to_usd(picos)


def _moment(at: float | None) -> str | None:
    return None if at is None else f"{datetime.fromtimestamp(at, UTC).isoformat(timespec='milliseconds')[:-6]}Z"
