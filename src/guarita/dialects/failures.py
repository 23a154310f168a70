"""Providers' errors. Their shapes overlap, and gateways wrap one in another, so one reading serves every dialect."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from guarita.dialects.base import Failure
from guarita.wire.errors import Kind

STALE_REASONING = "stale_reasoning"  # A `Failure.code`: the request may pass without its reasoning state.

_MAX_MESSAGE = 2000

_BAD_REQUESTS = (
    *("invalid_request_error", "invalid_prompt", "invalid_encrypted_content", "context_length_exceeded"),
    *("data_inspection_failed", "bio_policy", "misalignment_policy_violation", "image_content_policy_violation"),
    *("invalid_image", "invalid_image_url", "invalid_image_format", "invalid_image_mode", "invalid_base64_image"),
    *("image_too_large", "image_too_small", "image_file_too_large", "image_parse_error", "empty_image_file"),
    *("unsupported_image_media_type", "failed_to_download_image", "image_file_not_found"),
)
# For an error under HTTP 200 that names its type but no status.
_STATUSES = {
    **dict.fromkeys(_BAD_REQUESTS, 400),
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "conflict_error": 409,
    "request_too_large": 413,
    "insufficient_quota": 429,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "api_error": 500,
    "server_error": 500,
    "server_is_overloaded": 503,
    "timeout_error": 504,
    "overloaded_error": 529,
}

# Gemini's ordinary rate limit also speaks of "quota" and "billing", so those words alone prove nothing.
_UNPAID = re.compile(
    r"insufficient_quota|billing_(error|hard_limit|not_active)|arrearage|credit balance is too low"
    r"|insufficient (balance|credits)|credits are depleted|used all available credits|specified API usage limits",
    re.I,
)
# Alibaba gives its limit on tokens a minute the code that OpenAI keeps for an unpaid account.
_THROTTLED = re.compile(r"#token-limit|allocated quota exceeded", re.I)
_STALE = re.compile(
    r"bound to a different conversation|invalid .?(signature|data).? in .?(redacted_)?thinking"
    r"|thinking.? blocks .{0,60}cannot be (moved or )?modified|must start with a thinking block"
    r"|thought.?signature|invalid_encrypted_content"
    r"|encrypted.content .{0,200}could not be|provided without its required|item with id .rs_",
    re.I,
)
_REFUSALS: dict[Kind, re.Pattern[str]] = {
    "invalid_tool_call": re.compile(r"tool_use_failed|invalid_tool_call\b"),
    "provider_authentication": re.compile(
        r"api_key_invalid|invalid_api_key|api key (not valid|expired)|(incorrect|invalid) api.key", re.I
    ),
    "context_length_exceeded": re.compile(
        r"context_length_exceeded|exceed_context_size|prompt is too long|maximum (context|prompt) length"
        r"|exceeds? (the )?(available )?context (window|size|limit)|input token count .{0,40}exceeds"
        r"|range of input length|reduce the length of the messages",
        re.I,
    ),
    "content_policy_violation": re.compile(
        r"(content|misalignment)_policy_violation|bio_policy|content_filter|data_?inspection_?failed"
        r"|content exists risk|content (management|filtering) policy|violating our usage policy|requires moderation",
        re.I,
    ),
}


def read_error(status: int, headers: Mapping[str, str], body: bytes) -> Failure:
    failure = read_failure(body, status)
    hints = {name.lower(): value for name, value in headers.items()}
    wait = _seconds(hints.get("retry-after-ms"), per_second=1000)
    if wait is None and "retry-after" in hints:
        wait = _retry_after(hints["retry-after"])
    if wait is not None:
        failure.retry_after = wait
    if failure.retry is None:
        failure.retry = {"true": True, "false": False}.get(hints.get("x-should-retry", ""))
    return failure


def read_failure(body: bytes | msgspec.Raw, status: int | None = None) -> Failure:
    """An error object, wrapped or bare. Without `status` it came under HTTP 200, and the object has to tell."""
    error = _unwrap(body)
    metadata = _object(error.get("metadata"))
    details = [_object(detail) for detail in error["details"]] if isinstance(error.get("details"), list) else []
    labels = [error.get("code"), metadata.get("error_type"), error.get("status"), error.get("type")]
    names = [label for label in labels + [detail.get("reason") for detail in details] if isinstance(label, str)]
    if status is None:
        numbers = [error.get("status_code"), error.get("code"), *map(_STATUSES.get, names)]
        status = next((number for number in numbers if isinstance(number, int) and 400 <= number < 600), 502)

    # OpenRouter says only "Provider returned error", and keeps the reason in `raw`.
    reasons = [error.get("message") or error.get("detail"), metadata.get("raw")]
    message = ": ".join(_text(reason) for reason in reasons if reason)[:_MAX_MESSAGE]
    failure = Failure(status, message or "The provider gave no reason.", names[0][:100] if names else None)
    for detail in details:
        if isinstance(delay := detail.get("retryDelay"), str):
            failure.retry_after = _seconds(delay.removesuffix("s"))
    _classify(failure, " ".join([*names, message]))
    return failure


def _classify(failure: Failure, words: str) -> None:
    if failure.status == 402 or (_UNPAID.search(words) and not _THROTTLED.search(words)):
        failure.kind, failure.retry = "provider_authentication", False
    elif failure.status == 400 and _STALE.search(words):
        failure.code = STALE_REASONING
    elif failure.status != 429:
        failure.kind = next((kind for kind, pattern in _REFUSALS.items() if pattern.search(words)), None)


def _unwrap(body: bytes | msgspec.Raw) -> dict[str, Any]:
    try:
        value = msgspec.json.decode(body)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return {"message": " ".join(bytes(body)[:500].decode(errors="replace").split())}
    if isinstance(value, list) and value:  # Google's streaming endpoints
        value = value[0]
    if not isinstance(value, dict):
        return {"message": value}
    inner = value.get("error")
    return inner if isinstance(inner, dict) else {"message": inner, **value}


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _seconds(text: str | None, per_second: int = 1) -> float | None:
    with suppress(ValueError):
        if text and 0 <= (number := float(text)) < float("inf"):
            return number / per_second
    return None


def _retry_after(text: str) -> float | None:
    """Seconds, or an HTTP date."""
    if (seconds := _seconds(text)) is not None:
        return seconds
    from email.utils import parsedate_to_datetime  # Slow to import, and rarely needed.

    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    return None
