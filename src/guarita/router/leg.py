"""One attempt: one body sent to one endpoint, and its reply on the way through the gate."""

import time

from msgspec.structs import replace

from guarita.catalog.models import Endpoint
from guarita.catalog.prices import CacheWrites
from guarita.config.settings import Routing
from guarita.dialects import DIALECTS
from guarita.dialects.base import Failure
from guarita.router import billing
from guarita.router.failures import kind_of
from guarita.router.fit import Fitted
from guarita.router.gate import Breach, Draft, Gate
from guarita.router.generation import Attempt
from guarita.router.job import Job
from guarita.router.reply import Emit
from guarita.router.tab import Quote
from guarita.router.transport import Transport
from guarita.wire.events import ArgumentsDelta, Event

_THINK_ALOUD = ("reasoning_content", "thinking_chunks")  # These stream the reasoning itself, token by token.


class Leg:
    def __init__(
        self, job: Job, endpoint: Endpoint, fitted: Fitted, draft: Draft, emit: Emit | None, *, correcting: bool
    ) -> None:
        self.job, self.endpoint, self.fitted, self._emit = job, endpoint, fitted, emit
        dialect = DIALECTS[endpoint.dialect]
        self.body = dialect.write(fitted.prompt, endpoint)
        self.prompt_bytes = len(self.body)
        for url in job.images:
            self.prompt_bytes -= max(0, len(url) - 100) if url.startswith("data:") else 0
        # A Chat endpoint counts cache writes without saying how long they last.
        self._caches_for_an_hour = endpoint.rules.cache_control and job.caching == "1h"
        self.reader = dialect.reader(endpoint)
        self.gate = Gate(job, endpoint, fitted, draft, correcting=correcting)
        self.attempt = Attempt(endpoint.tag, endpoint.model_id, endpoint.provider.slug)
        self.emitted = False
        self._began = self._thinking_timeout = self._stall_timeout = 0.0

    def quote(self) -> Quote:
        job, endpoint, fitted = self.job, self.endpoint, self.fitted
        unasked: CacheWrites = "1h" if self._caches_for_an_hour else "5m"  # Only Anthropic's API waits to be asked.
        writes = job.caching if endpoint.dialect == "anthropic" else unasked
        schemas = bool(fitted.prompt.tools or fitted.prompt.response_format)
        return Quote(endpoint, self.prompt_bytes, len(job.images), fitted.max_tokens, schemas, writes, fitted.thinking)

    async def travel(self, transport: Transport, routing: Routing) -> list[Event] | Breach | Failure:
        """Returns the events that were held back, if all is well. `attempt` is filled in however this ends."""
        attempt, reader, stream = self.attempt, self.reader, self.fitted.prompt.stream
        patience = routing.stall_timeout if stream and not self.fitted.thinking else routing.thinking_timeout
        self._thinking_timeout, self._stall_timeout = routing.thinking_timeout, routing.stall_timeout
        began, self._began = time.time(), time.monotonic()
        body, self.body = self.body, b""
        failure = None
        try:
            failure = await transport.send(self.endpoint, body, reader, self._take, stream=stream, patience=patience)
            if failure:
                attempt.status, attempt.error = failure.status, kind_of(failure)
                return failure
            assert reader.finish
            attempt.status = 200
            outcome = self.gate.close(reader.finish)
            attempt.verdicts = self.gate.verdicts
            if isinstance(outcome, Breach):
                attempt.error = "invalid_tool_call"
            return outcome
        finally:
            attempt.duration_ms = self._elapsed()
            attempt.upstream_id = reader.id and reader.id[:200]
            if self._caches_for_an_hour and reader.tokens and not reader.tokens.cache_write_1h:
                reader.tokens = replace(reader.tokens, cache_write_1h=reader.tokens.cache_write)
            guess = None
            if self._uncounted(failure):
                limit = self.fitted.prompt.max_tokens
                guess = billing.estimate(self.prompt_bytes, len(self.job.images), self.gate.written, limit)
            billing.bill(attempt, self.endpoint, reader, guess, began)

    async def _take(self, events: list[Event]) -> float:
        """Returns how long the provider may now be silent."""
        if self.attempt.latency_ms is None:
            self.attempt.latency_ms = self._elapsed()
        if (passed := self.gate.take(events)) and self._emit:
            self.emitted = True
            await self._emit(passed)
        if self.fitted.thinking and events and self._may_think_after(events[-1]):
            return self._thinking_timeout
        return self._stall_timeout

    def _may_think_after(self, event: Event) -> bool:
        """In silence. Some models do so again after text or a call, but none inside a call's arguments."""
        if self.endpoint.rules.reasoning_echo in _THINK_ALOUD:
            return False
        return type(event) is not ArgumentsDelta or event.text.rstrip()[-1:] in ("}", "")

    def _uncounted(self, failure: Failure | None) -> bool:
        """Whether the provider did work for which its own final count never came."""
        if failure is None:  # It answered, or the caller left.
            return self.reader.tokens is None or self.attempt.status != 200
        if self.reader.tokens:
            return self.fitted.prompt.stream and self.reader.native_finish is None
        return self.gate.written > 0 or failure.code in ("stalled", "cut_stream")

    def _elapsed(self) -> int:
        return int((time.monotonic() - self._began) * 1000)
