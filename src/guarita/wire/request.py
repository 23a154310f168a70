"""The body of `POST /chat/completions`. A field that is not listed here is refused, so a typo cannot pass unseen."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from guarita.wire.messages import CacheControl, Message
from guarita.wire.tools import ToolChoice

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Count = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Penalty = Annotated[float, Meta(ge=-2, le=2)]
Dollars = Annotated[float, Meta(ge=0)] | Annotated[str, Meta(pattern=r"^[0-9]{1,12}(\.[0-9]{1,18})?$")]
SortBy = Literal["price", "throughput", "latency"]


class Reasoning(Struct, forbid_unknown_fields=True, omit_defaults=True):
    effort: Effort | None = None
    max_tokens: Annotated[int, Meta(ge=0, le=2**31 - 1)] | None = None
    enabled: bool | None = None
    exclude: bool | None = None
    summary: Literal["auto", "concise", "detailed"] | None = None


class JsonSchema(Struct, omit_defaults=True):
    name: str
    description: str | None = None
    schema: Raw = Raw()
    strict: bool | None = None


class ResponseFormat(Struct, omit_defaults=True):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class Sort(Struct, forbid_unknown_fields=True):
    by: SortBy
    partition: Literal["model", "none"] = "model"


class MaxPrice(Struct, forbid_unknown_fields=True):
    """US dollars per million tokens."""

    prompt: Dollars | None = None
    completion: Dollars | None = None


class ProviderPreferences(Struct, forbid_unknown_fields=True):
    order: list[str] | None = None
    only: list[str] | None = None
    ignore: list[str] | None = None
    allow_fallbacks: bool | None = None
    require_parameters: bool | None = None
    sort: SortBy | Sort | None = None
    max_price: MaxPrice | None = None
    data_collection: Literal["allow", "deny"] | None = None
    zdr: bool | None = None


class ChatRequest(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    messages: list[Message]
    model: str | None = None
    models: Annotated[list[str], Meta(max_length=16)] | None = None
    provider: ProviderPreferences | None = None
    session_id: str | None = None
    stream: bool | None = None

    tools: Raw = Raw()  # Left as bytes, which are the key under which work on them is cached.
    tool_choice: ToolChoice | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None
    cache_control: CacheControl | None = None

    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    reasoning: Reasoning | None = None
    reasoning_effort: Effort | None = None
    include_reasoning: bool | None = None

    # Each of these reaches an endpoint that supports it, and is reported as dropped otherwise.
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: Share | None = None
    top_k: Annotated[int, Meta(ge=0)] | None = None
    min_p: Share | None = None
    top_a: Share | None = None
    frequency_penalty: Penalty | None = None
    presence_penalty: Penalty | None = None
    repetition_penalty: Annotated[float, Meta(ge=0, le=2)] | None = None
    seed: int | None = None
    stop: str | Annotated[list[str], Meta(max_length=4)] | None = None
    logit_bias: dict[str, float] | None = None
    verbosity: Literal["low", "medium", "high"] | None = None
    user: str | None = None
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None

    # These reach no endpoint, and are reported as dropped.
    logprobs: bool | None = None
    top_logprobs: int | None = None
    prediction: Any = None
    service_tier: str | None = None
    store: bool | None = None
    metadata: Any = None
    prompt_cache_options: Any = None
    prompt_cache_retention: Any = None
    trace: Any = None

    # Usage is always sent, so these change nothing.
    stream_options: Any = None
    usage: Any = None

    # Named only so that their defaults pass, and `router.job` can say why other values are refused.
    n: Count | None = None
    modalities: list[str] | None = None
    audio: None = None
    moderation: None = None
    plugins: Any = None
    web_search_options: Any = None
    functions: Any = None
    function_call: Any = None
