"""What this process has seen of each endpoint."""

import time

from guarita.router.generation import Attempt

_SMOOTHING = 0.05  # A moving average that remembers about the last twenty.
_SUSPECT_BELOW = 0.9
_CALLS_TO_CLEAR = 16  # An endpoint that spoils one call in four passes this once in a hundred tries.
_FAILURES_TO_REST = 2
_LONGEST_REST = 8  # In multiples of `routing.rest`.
_UNUSUAL_WAIT = 4  # In multiples of the endpoint's latency.


class Health:
    def __init__(self, rest: float) -> None:
        self._rest = rest
        self._failures = 0
        self._counted_at = 0.0  # The latest failure that counted.
        self._valid_streak = 0
        self._passed_over = 0
        self.rest_until = 0.0
        self.suspect = False  # Too many of its recent calls were invalid.
        self.attempts = 0
        self.calls = 0
        self.uptime = 1.0
        self.valid_share = 1.0
        self.latency_ms: float | None = None
        self.tokens_per_second: float | None = None

    @property
    def resting(self) -> bool:
        return self.rest_until > time.monotonic()

    def began(self) -> None:
        """After a rest, one request probes the endpoint while the others still pass it over."""
        if self._failures >= _FAILURES_TO_REST:
            self.rest_until = max(self.rest_until, time.monotonic() + self._rest)

    def failed(self, attempt: Attempt, retry_after: float | None = None) -> None:
        now = time.monotonic()
        self.attempts += 1
        self.uptime -= _SMOOTHING * self.uptime
        # The requests that one outage caught in flight are one piece of news. Only a failed probe lengthens a rest.
        if self._failures < _FAILURES_TO_REST or now - attempt.duration_ms / 1000 >= self._counted_at:
            self._failures, self._counted_at = self._failures + 1, now
        rests = min(max(self._failures - _FAILURES_TO_REST + 1, 0), _LONGEST_REST)
        self.rest_until = max(self.rest_until, now + max(rests * self._rest, min(retry_after or 0, 3600)))

    def abandoned(self, attempt: Attempt, least_wait: float) -> None:
        """Callers often time out before the gateway does, and a hung endpoint would then never be seen to fail."""
        unusual = max(least_wait * 1000, _UNUSUAL_WAIT * (self.latency_ms or 0))
        if attempt.latency_ms is None and attempt.duration_ms >= unusual:
            self.failed(attempt)

    def answered(self, attempt: Attempt) -> None:
        self.attempts += 1
        self.uptime += _SMOOTHING * (1 - self.uptime)
        self._failures, self.rest_until = 0, 0.0
        self.latency_ms = _smoothed(self.latency_ms, attempt.latency_ms or attempt.duration_ms)
        if attempt.duration_ms:
            speed = attempt.tokens.completion * 1000 / attempt.duration_ms
            self.tokens_per_second = _smoothed(self.tokens_per_second, speed)
        for verdict in attempt.verdicts:
            if verdict != "cut":
                self.called(valid=verdict in ("valid", "repaired"))

    def called(self, *, valid: bool) -> None:
        self.calls += 1
        self.valid_share += _SMOOTHING * (valid - self.valid_share)
        self._valid_streak = self._valid_streak + 1 if valid else 0
        self.suspect = self._valid_streak < _CALLS_TO_CLEAR and (self.suspect or self.valid_share < _SUSPECT_BELOW)
        if self._valid_streak == _CALLS_TO_CLEAR:
            self.valid_share = max(self.valid_share, (1 + _SUSPECT_BELOW) / 2)

    def due_a_trial(self) -> bool:
        """A suspect endpoint gets a little traffic, and more as it does well, or it could never clear its name."""
        self._passed_over += 1
        if self._passed_over < (4 if self._valid_streak >= 4 else 20):
            return False
        self._passed_over = 0
        return True


def _smoothed(average: float | None, value: float) -> float:
    return value if average is None else average + 4 * _SMOOTHING * (value - average)
