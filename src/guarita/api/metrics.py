"""Prometheus metrics.

Each worker adds up plain numbers and leaves a copy in a folder that all share; a scrape sums the copies. The client
library's own multiprocess mode takes a lock and a system call for every number.
"""

import asyncio
import os
import secrets
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from guarita.router.generation import Generation
from guarita.wire.money import PICOS_PER_USD

if TYPE_CHECKING:
    from prometheus_client import Metric

_SHARE_SECONDS = 0.25
_BUCKETS_MS = (25, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, 300_000)
_COUNTERS = {
    "requests": ("Requests that reached a provider.", ("model", "provider", "status")),
    "refusals": ("API requests refused before any provider was asked.", ("status",)),
    "failed_attempts": ("Attempts that failed.", ("model", "provider", "error")),
    "tool_calls": ("Tool calls that models made.", ("model", "provider", "verdict")),
    "tokens": ("Tokens billed.", ("model", "provider", "kind")),
    "cost_usd": ("Cost in US dollars.", ("model", "provider")),
}

Series = tuple[str | int, ...]  # A name, then its labels.


class Metrics:
    def __init__(self, folder: Path | None) -> None:
        self.open = 0
        self._folder = folder
        self._name = f"{os.getpid()}-{secrets.token_hex(4)}"  # A later worker may get the same process id.
        self._shared = b""
        self._totals: defaultdict[Series, int] = defaultdict(int)

    def refused(self, status: int) -> None:
        self._totals["refusals", status] += 1

    def count(self, generation: Generation) -> None:
        totals, model = self._totals, generation.model
        totals["requests", model, generation.provider, generation.status] += 1
        totals["duration", model, bisect_left(_BUCKETS_MS, generation.duration_ms)] += 1
        totals["duration_ms", model] += generation.duration_ms
        for attempt in generation.attempts:
            model, provider = attempt.model, attempt.provider
            totals["tokens", model, provider, "prompt"] += attempt.tokens.prompt
            totals["tokens", model, provider, "completion"] += attempt.tokens.completion
            totals["cost_usd", model, provider] += attempt.cost or 0
            if attempt.error:
                totals["failed_attempts", model, provider, attempt.error] += 1
            for verdict in attempt.verdicts:
                totals["tool_calls", model, provider, verdict] += 1

    async def keep_shared(self) -> None:
        while self._folder:
            await asyncio.sleep(_SHARE_SECONDS)
            self.share()

    def share(self) -> None:
        if self._folder and (current := msgspec.json.encode(list(self._own().items()))) != self._shared:
            draft = self._folder / f"{self._name}.part"
            with suppress(OSError):  # A full disk leaves the figures stale until it has room.
                draft.write_bytes(current)
                draft.replace(draft.with_suffix(".json"))
                self._shared = current

    async def scrape(self) -> bytes:
        from prometheus_client import generate_latest

        if self._folder:
            await asyncio.sleep(2 * _SHARE_SECONDS)  # So that it includes all that ended before the scrape began.
            self.share()  # What is shown once must never fall, even if this worker is killed next.
        return generate_latest(self)

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

        totals = self._everyones()
        for name, (description, labels) in _COUNTERS.items():
            family = CounterMetricFamily(f"guarita_{name}", description, labels=labels)
            for (kind, *values), total in totals.items():
                if kind == name:
                    family.add_metric(list(map(str, values)), total / PICOS_PER_USD if name == "cost_usd" else total)
            yield family
        durations = HistogramMetricFamily("guarita_request_duration_seconds", "Whole requests.", labels=["model"])
        bounds = [*(str(bound / 1000) for bound in _BUCKETS_MS), "+Inf"]
        for model in [series[1] for series in totals if series[0] == "duration_ms"]:
            counts = accumulate(totals.get(("duration", model, bucket), 0) for bucket in range(len(bounds)))
            buckets = list(zip(bounds, counts, strict=True))
            durations.add_metric([str(model)], buckets, totals["duration_ms", model] / 1000)
        yield durations
        yield GaugeMetricFamily("guarita_open_requests", "Completions in progress.", totals["open",])

    def _own(self) -> dict[Series, int]:
        return {**self._totals, ("open",): self.open}

    def _everyones(self) -> dict[Series, int]:
        """A worker that died keeps its counts, which may never fall, but has nothing open."""
        totals = defaultdict(int, self._own())
        for path in self._folder.glob("*.json") if self._folder else ():
            if path.stem != self._name:
                pid = int(path.stem.partition("-")[0])
                for series, total in msgspec.json.decode(path.read_bytes(), type=list[tuple[Series, int]]):
                    totals[series] += 0 if series == ("open",) and not _alive(pid) else total
        return totals


def _alive(pid: int) -> bool:
    try:
        if os.name == "posix":  # Elsewhere, signal 0 is not a mere question.
            os.kill(pid, 0)
    except OSError:
        return False
    return True
