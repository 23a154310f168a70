"""The record of one request: what was tried, what it cost and what was changed. It holds no content."""

from msgspec import Struct

from guarita.wire.changes import Change, Verdict
from guarita.wire.errors import Kind
from guarita.wire.events import FinishReason
from guarita.wire.money import Picos
from guarita.wire.tokens import Tokens

NO_TOKENS = Tokens()


class Attempt(Struct, gc=False, omit_defaults=True):
    """One request to one endpoint."""

    endpoint: str  # Its tag.
    model: str
    provider: str  # Its slug.
    status: int = 0  # The provider's, or 0 where none came.
    error: Kind | None = None
    tokens: Tokens = NO_TOKENS
    cost: Picos | None = 0  # None where the price is unknown.
    estimated: bool = False  # The provider's own counts never came.
    latency_ms: int | None = None  # To its first content.
    duration_ms: int = 0
    verdicts: tuple[Verdict, ...] = ()
    upstream_id: str | None = None


class Generation(Struct, gc=False):
    id: str
    created: float  # Unix time.
    model: str  # The one that answered, or else the last one tried.
    streamed: bool
    provider: str = ""
    status: int = 200  # Of the outcome, even where a stream had begun. 499 is a caller that left.
    error: Kind | None = None
    finish_reason: FinishReason | None = None
    native_finish_reason: str | None = None
    tokens: Tokens = NO_TOKENS  # These three sum up the attempts.
    cost: Picos | None = 0
    estimated: bool = False
    latency_ms: int | None = None
    duration_ms: int = 0
    attempts: list[Attempt] = []
    changes: list[Change] = []

    @property
    def cancelled(self) -> bool:
        return self.status == 499
