"""The replies that the routes write as plain dictionaries, for speed. Tests hold real replies to these."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from guarita.api.replies import Report
from guarita.wire.changes import Change, Verdict
from guarita.wire.errors import Kind
from guarita.wire.events import FinishReason
from guarita.wire.messages import ReasoningDetail, ToolCall

Usd = Annotated[float, Meta(description="US dollars, exact to twelve decimals. Read it as a decimal.")]
Rate = Annotated[str, Meta(description="US dollars for one token.")]
Milliseconds = Annotated[int, Meta(description="Milliseconds.")]


class PromptDetails(Struct):
    cached_tokens: int
    cache_write_tokens: int


class CompletionDetails(Struct):
    reasoning_tokens: int


class Usage(Struct):
    """Of all the attempts. `cost` is null where the price is unknown."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: PromptDetails
    completion_tokens_details: CompletionDetails
    cost: Usd | None
    estimated: bool = False


class ErrorMetadata(Struct):
    error_type: Kind
    generation_id: str | UnsetType = UNSET
    usage: Usage | UnsetType = UNSET
    provider_name: str | UnsetType = UNSET
    provider_status: int | None = None
    provider_code: str | None = None
    excluded: list[dict[str, str]] | UnsetType = UNSET
    limit_remaining: Usd | UnsetType = UNSET


class Error(Struct):
    code: int
    type: Kind
    message: str
    param: str | None
    metadata: ErrorMetadata


class ErrorReply(Struct):
    error: Error


class AssistantMessage(Struct):
    role: Literal["assistant"]
    content: str | None
    refusal: str | None
    tool_calls: list[ToolCall] | UnsetType = UNSET
    reasoning: str | UnsetType = UNSET
    reasoning_details: list[ReasoningDetail] | UnsetType = UNSET


class Choice(Struct):
    index: int
    message: AssistantMessage
    logprobs: None
    finish_reason: FinishReason
    native_finish_reason: str | None


class Heading(Struct):
    id: str
    created: int
    model: str
    provider: str


class ChatCompletion(Heading):
    object: Literal["chat.completion"]
    choices: list[Choice]
    usage: Usage
    guarita: Report


class FunctionFragment(Struct):
    arguments: str
    name: str | UnsetType = UNSET


class CallFragment(Struct):
    """Join fragments by `index`. Only a call's first has its `id` and `name`."""

    index: int
    function: FunctionFragment
    id: str | UnsetType = UNSET
    type: Literal["function"] | UnsetType = UNSET


class Delta(Struct):
    role: Literal["assistant"] | UnsetType = UNSET
    content: str | UnsetType = UNSET
    refusal: str | UnsetType = UNSET
    reasoning: str | UnsetType = UNSET
    reasoning_details: list[ReasoningDetail] | UnsetType = UNSET
    tool_calls: list[CallFragment] | UnsetType = UNSET


class ChunkChoice(Struct):
    index: int
    delta: Delta
    finish_reason: FinishReason | None
    native_finish_reason: str | None = None
    logprobs: None = None


class ChatCompletionChunk(Heading):
    """The `data` of one event. A whole stream ends in `usage` and then `[DONE]`; a broken one, in `error` alone."""

    object: Literal["chat.completion.chunk"]
    choices: list[ChunkChoice]
    usage: Usage | UnsetType = UNSET
    guarita: Report | UnsetType = UNSET
    error: Error | UnsetType = UNSET


class Pricing(Struct):
    """An unknown price is null."""

    prompt: Rate | None
    completion: Rate | None
    input_cache_read: Rate | UnsetType = UNSET
    input_cache_write: Rate | UnsetType = UNSET
    input_cache_write_1h: Rate | UnsetType = UNSET
    internal_reasoning: Rate | UnsetType = UNSET
    overrides: list[dict[str, Any]] | UnsetType = UNSET


class Capabilities(Struct):
    tools: bool


class Offer(Struct):
    name: str
    context_length: int | None
    pricing: Pricing
    supported_parameters: list[str]
    capabilities: Capabilities
    usable: bool
    expiration_date: str | None
    price_page: str | None


class Model(Offer):
    """It also has the other fields that OpenRouter's clients require."""

    id: str
    object: Literal["model"]
    owned_by: str
    created: int
    providers: list[str]
    reasoning: dict[str, Any] | None
    catalog_date: str


class Links(Struct):
    next: str | None


class ModelList(Struct):
    object: Literal["list"]
    data: list[Model]
    total_count: int
    links: Links


class ModelReply(Model):
    data: Model


class Measured(Struct):
    """The recent figures of the worker that answered."""

    attempts: int
    uptime: float | None
    resting: bool
    latency_ms: float | None
    tokens_per_second: float | None
    tool_calls: int
    valid_call_share: float | None
    suspect: bool


class Endpoint(Offer):
    """It also has the other fields that OpenRouter's clients require."""

    tag: str
    model_id: str
    model_name: str
    provider_name: str
    dialect: str
    max_completion_tokens: int | None
    supports_tool_choice: dict[str, bool]
    collects_data: bool
    zdr: bool
    measured: Measured


class ModelEndpoints(Struct):
    id: str
    name: str
    endpoints: list[Endpoint]


class EndpointsReply(Struct):
    data: ModelEndpoints


class Work(Struct):
    provider_name: str | None
    error_type: Kind | None
    estimated: bool
    latency: Milliseconds | None
    generation_time: Milliseconds
    tokens_prompt: int
    tokens_completion: int


class Attempt(Work):
    id: str | None
    endpoint_id: str
    model_permaslug: str
    status: int | None
    cost: Usd | None
    verdicts: list[Verdict]


class Generation(Work):
    """`status` is 499 where the caller left."""

    id: str
    upstream_id: str | None
    model: str
    created_at: datetime
    status: int
    total_cost: Usd | None
    usage: Usd | None
    streamed: bool
    cancelled: bool
    finish_reason: FinishReason | None
    native_finish_reason: str | None
    native_tokens_prompt: int
    native_tokens_completion: int
    native_tokens_reasoning: int
    native_tokens_cached: int
    native_tokens_cache_write: int
    changes: list[Change]
    provider_responses: list[Attempt]


class GenerationReply(Struct):
    data: Generation


class Key(Struct):
    id: str
    hash: str
    name: str
    label: str
    status: Literal["active", "expired", "revoked"]
    disabled: bool
    limit: Usd | None
    limit_reset: Literal["daily", "monthly"] | None
    limit_remaining: Usd | None
    usage: Usd
    usage_daily: Usd
    usage_weekly: Usd
    usage_monthly: Usd
    requests_per_minute: int | None
    models: list[str] | None
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class KeyReply(Struct):
    data: Key


class KeyList(Struct):
    data: list[Key]


class CreatedKey(KeyReply):
    key: Annotated[str, Meta(description="Shown only here.")]


class RevokedKey(KeyReply):
    deleted: bool


class Health(Struct):
    status: Literal["ok", "database unavailable"]
