"""What the router gives a dialect, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol

from msgspec import Raw, Struct

from guarita.catalog.models import Endpoint
from guarita.catalog.rules import Rules
from guarita.wire.errors import Kind
from guarita.wire.events import Event, FinishReason
from guarita.wire.messages import CacheControl, Message
from guarita.wire.money import Picos
from guarita.wire.request import Effort, ResponseFormat
from guarita.wire.tokens import Tokens
from guarita.wire.tools import Tool


class Thinking(Struct, gc=False):
    """Both measures are filled in and within the model's range, so a dialect writes whichever its API takes."""

    effort: Effort  # "none" turns it off. Otherwise one of `rules.efforts`.
    budget: int
    summary: str | None = None


class Prompt(Struct, gc=False, kw_only=True):
    """A request already fitted to one endpoint. A dialect writes all of it and decides nothing.

    In `messages`:
    - results directly follow their calls, one each and in call order, with `name` set to the tool's;
    - call ids are unique, ids and names fit the rules, and `arguments` is the text of a JSON object;
    - roles and images stand only where the rules allow them, and there is no `RefusalPart` and no blank `TextPart`;
    - only a tool result, or an assistant message with calls (its content is then None), may lack content;
    - `reasoning_details` holds only what this endpoint issued, and the other reasoning fields mean nothing.
    """

    messages: list[Message]
    stream: bool = False
    tools: Raw | None = None  # From `write_tools`.
    strict: bool = False  # Some tool in `tools` is marked strict.
    choice: Literal["auto", "none", "required", "named"] = "auto"
    chosen: str | None = None  # The tool's name, when `choice` is "named".
    parallel: bool | None = None
    max_tokens: int | None = None
    thinking: Thinking | None = None  # None leaves the model's own default.
    response_format: ResponseFormat | None = None
    cache_control: CacheControl | None = None
    settings: dict[str, Any] = {}  # Sampling and the like, under `ChatRequest`'s names. `stop` is a list.


class Failure(Struct, gc=False):
    """A provider's refusal or breakdown, in its own words."""

    status: int  # For a failure under HTTP 200, the status that it would have had.
    message: str
    code: str | None = None
    kind: Kind | None = None  # Where the status alone would mislead, as for a bad key that comes as a 400.
    retry_after: float | None = None
    retry: bool | None = None  # The provider's own word on whether to try again.


class Reader(ABC):
    """Turns one reply into events. It never raises on what a provider sent: it sets `failure` and stops."""

    def __init__(self) -> None:
        self.id: str | None = None
        self.tokens: Tokens | None = None  # The latest counts. Until `finish` is set, they may be partial.
        self.reported_cost: Picos | None = None
        self.finish: FinishReason | None = None  # `stop` also when there are calls: the router decides on `tool_calls`.
        self.native_finish: str | None = None
        self.failure: Failure | None = None

    @abstractmethod
    def read(self, body: bytes) -> list[Event]:
        """A whole plain reply. Afterwards `finish` or `failure` is set."""

    @abstractmethod
    def feed(self, piece: bytes) -> list[Event]:
        """The next bytes of a stream, cut anywhere."""

    @abstractmethod
    def close(self) -> list[Event]:
        """The stream has ended. Afterwards `finish` is set or, if it was cut, `failure`."""


class Dialect(Protocol):
    def url(self, endpoint: Endpoint, stream: bool) -> str: ...

    def headers(self, endpoint: Endpoint) -> dict[str, str]: ...

    def write_tools(self, tools: Sequence[Tool], rules: Rules) -> Raw:
        """Fitted tools, each with an object schema, as the value of the body's `tools` field."""

    def write(self, prompt: Prompt, endpoint: Endpoint) -> bytes:
        """The request body. Raises `GatewayError` (400) for what this API cannot express."""

    def reader(self, endpoint: Endpoint) -> Reader: ...

    def read_error(self, status: int, headers: Mapping[str, str], body: bytes) -> Failure: ...
