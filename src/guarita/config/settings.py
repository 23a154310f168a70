"""The `[routing]`, `[limits]` and `[retention]` tables of `guarita.toml`. Times are in seconds unless named."""

from typing import Annotated

from msgspec import Meta, Struct

Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Positive = Annotated[int, Meta(ge=1)]
Retries = Annotated[int, Meta(ge=0, le=10)]


class Routing(Struct, frozen=True, forbid_unknown_fields=True):
    retries: Retries = 2  # Beyond one try of each endpoint.
    corrections: Retries = 2  # Of a reply that breaks `strict`, `tool_choice` or `parallel_tool_calls`.
    retry_deadline: Seconds = 30  # The most that one request waits between tries, in all.
    connect_timeout: Seconds = 10
    stall_timeout: Seconds = 120  # Silence in a stream. Some hosts send nothing while they write a long call.
    thinking_timeout: Seconds = 900  # Silence from a model that is thinking, and the wait for a plain reply.
    rest: Seconds = 10  # How long a failing endpoint is passed over before it is probed.


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    body_bytes: Positive = 64 * 2**20  # A million tokens are about 4 MB; the rest is for images.
    reply_bytes: Positive = 128 * 2**20  # A stream spends some 300 bytes on each token.
    open_requests: Positive = 10_000  # For each worker.
    open_bytes: Positive = 2**30  # Of their bodies together. Each is held, in a few forms, until its reply ends.
    client_timeout: Seconds = 60  # For a client to send its body, or to take the next part of a stream.
    drain_timeout: Seconds = 300  # For open requests to finish after SIGTERM.


class Retention(Struct, frozen=True, forbid_unknown_fields=True):
    reasoning_hours: Annotated[float, Meta(gt=0, le=8760)] = 72
    ledger_days: Positive | None = None  # None keeps every row.
