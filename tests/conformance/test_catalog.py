"""Every model in the catalog, and every real-world schema, against the strict fake."""

import json

import openai
import pytest

from guarita.config import parse_config
from guarita.testing import Call, each_question
from tests.conformance.shop import ANSWER, FIRST, QUESTION, SCRIPT, SECOND, TOOLS, every_generation, every_host
from tests.support.gateway import calls
from tests.support.shared import shared_path

MODELS = [
    model.id
    for model in parse_config("", env={}).catalog
    if any("tools" in endpoint.supported_parameters for endpoint in model.endpoints)
]
SAMPLING = {"temperature": 1.8, "top_p": 0.5, "top_k": 20, "presence_penalty": 0.5, "seed": 1, "stop": ["FIM"]}
OPTIONS = [
    SAMPLING | {"max_tokens": 5, "user": "ana"},
    SAMPLING | {"reasoning_effort": "none", "max_completion_tokens": 100},
    SAMPLING | {"reasoning_effort": "minimal", "max_tokens": 500},
    {"reasoning_effort": "medium", "tool_choice": "required"},
    {"reasoning_effort": "xhigh", "parallel_tool_calls": False},
    {"reasoning_effort": "max", "max_tokens": 1_000_000},
    {"reasoning": {"max_tokens": 100}},
]


@pytest.mark.parametrize("model", MODELS)
def test_a_model_completes_the_loop(gateway, model):
    gateway.fake.play(SCRIPT)
    assert [calls(reply) for reply in gateway.loop(model, [QUESTION], tools=TOOLS, bare=True)] == [FIRST, SECOND, []]


@every_generation
def test_a_model_takes_any_setting(gateway, model):
    gateway.fake.play(each_question(Call(*FIRST[0])))
    failed = []
    for options in OPTIONS:
        try:
            assert calls(gateway.ask(model, [QUESTION], tools=TOOLS, **options)) == FIRST[:1]
        except openai.APIStatusError as error:
            failed.append(f"{options}: {error.body['message']}")
    assert failed == []


@every_host
@pytest.mark.parametrize("strict", [False, True], ids=["loose", "strict"])
def test_githubs_117_tools_are_accepted(gateway, model, strict):
    tools = json.loads(shared_path("schemas/github-mcp-tools.json").read_text())
    tools = [tool | {"function": tool["function"] | {"strict": strict}} for tool in tools]
    gateway.fake.play([Call("get_me"), ANSWER])
    assert [calls(reply) for reply in gateway.loop(model, [QUESTION], tools=tools)] == [[("get_me", {})], []]
    assert len(gateway.fake.requests[0].conversation.tools) == 117
