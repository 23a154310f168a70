"""Where a request goes next after a failure."""

import asyncio
import random
import time

from guarita.catalog.models import Endpoint
from guarita.config.settings import Routing
from guarita.dialects.base import Failure
from guarita.router.failures import kind_of, worth_retrying

_FIRST_BACKOFF = 0.25


class Itinerary:
    """Each endpoint is tried once. Then those whose failure may pass are tried again, the soonest ready first."""

    def __init__(self, endpoints: list[Endpoint], routing: Routing) -> None:
        self._untried = endpoints
        self._routing = routing
        self._ready_at: dict[Endpoint, float] = {}
        self._retries = 0
        self._waited = 0.0

    def failed(self, endpoint: Endpoint, failure: Failure) -> None:
        if worth_retrying(failure):
            wait = failure.retry_after
            if wait is None:
                # The jitter keeps the requests that one outage caught from all coming back at once.
                wait = _FIRST_BACKOFF * 2**self._retries * random.uniform(0.5, 1)
            self._ready_at[endpoint] = time.monotonic() + wait
        elif kind_of(failure) == "invalid_request":
            # The same model would refuse it anywhere.
            self._untried = [other for other in self._untried if other.model_id != endpoint.model_id]
            self._ready_at = {other: at for other, at in self._ready_at.items() if other.model_id != endpoint.model_id}

    async def next(self) -> Endpoint | None:
        if self._untried:
            return self._untried.pop(0)
        if not self._ready_at or self._retries >= self._routing.retries:
            return None
        endpoint = min(self._ready_at, key=self._ready_at.__getitem__)
        wait = max(0.0, self._ready_at.pop(endpoint) - time.monotonic())
        self._retries += 1
        self._waited += wait
        if self._waited > self._routing.retry_deadline:
            return None
        await asyncio.sleep(wait)
        return endpoint
