"""The rules of every bundled model, judged by the strict fake, whose knowledge was written down separately."""

import json
from itertools import product

import pytest

from guarita.catalog.listings import builtin_providers, snapshot
from guarita.dialects import DIALECTS
from guarita.testing.refusals import Received, Refusal, check
from guarita.wire.parsing import parse_request
from tests.support.toolsets import fit_request

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"], "additionalProperties": False}
OPENING = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Where is order 1?"}]
CALL = {"type": "function", "id": "call.from/elsewhere", "function": {"name": "search", "arguments": '{"id":"1"}'}}
MIDWAY = [
    *OPENING,
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": CALL["id"], "content": "Shipped"},
]
EFFORTS = [None, "none", "minimal", "medium", "xhigh", "max"]
OPTIONS = [
    {"messages": OPENING, "tool_choice": "required", "temperature": 1.8, "top_p": 0.5, "seed": 1, "stop": "x"},
    {"messages": OPENING, "tool_choice": {"type": "function", "function": {"name": "search"}}, "max_tokens": 10},
    {"messages": MIDWAY, "parallel_tool_calls": False, "stream": True, "presence_penalty": 1, "user": "u"},
    {
        "messages": [*MIDWAY, {"role": "assistant", "content": "Shipped."}, {"role": "user", "content": "Thanks"}],
        "tool_choice": "none",
        "prompt_cache_key": "k",
        "response_format": {"type": "json_schema", "json_schema": {"name": "out", "schema": SCHEMA, "strict": True}},
    },
]


@pytest.mark.parametrize("slug", ["openai", "anthropic", "google", "mistral", "deepseek", "qwen"])
def test_no_mix_of_options_is_refused(slug):
    provider = builtin_providers()[slug]
    places = [
        listing.endpoint(model.id, provider)
        for model in snapshot().models
        for listing in model.endpoints
        if listing.provider == slug and "tools" in listing.supported_parameters
    ]
    assert places
    tools = [{"type": "function", "function": {"name": "search", "parameters": SCHEMA, "strict": True}}]
    refused = []
    for place, effort, options in product(places, EFFORTS, OPTIONS):
        request = {"model": place.model_id, "tools": tools, "reasoning_effort": effort, **options}
        prompt = fit_request(parse_request(json.dumps(request).encode()), place).prompt
        dialect = DIALECTS[place.dialect]
        body = json.loads(dialect.write(prompt, place))
        try:
            check(Received(slug, place.dialect, place.model, body, prompt.stream, dialect.headers(place)))
        except Refusal as refusal:
            refused.append(f"{place.model}, effort {effort}: {refusal}")
    assert refused == []
