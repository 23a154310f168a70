"""The tool loop against a real model, through a real gateway. It runs only where GUARITA_LIVE_URL is set."""

import json
import os

import pytest

from tests.support.gateway import calls, function, running, user

URL = os.environ.get("GUARITA_LIVE_URL")
LIMIT = int(os.environ.get("GUARITA_LIVE_MAX_TOKENS", "2000"))
STATUS = function("get_order_status", "Look up an order by its number.", order_id={"type": "string"})
# A synthetic earlier turn. It shows a small model what to do, and gives any provider a history that it did not write.
CALL = {"id": "c1", "type": "function", "function": {"name": "get_order_status", "arguments": '{"order_id": "1001"}'}}
EARLIER = [
    user("What is the status of order 1001?"),
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": '{"status": "packed"}'},
    {"role": "assistant", "content": "Order 1001 is packed."},
]

pytestmark = pytest.mark.skipif(not URL, reason="set GUARITA_LIVE_URL and GUARITA_LIVE_MODEL to try a real model")


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    key, like = os.environ.get("GUARITA_LIVE_API_KEY"), os.environ.get("GUARITA_LIVE_LIKE")
    provider = {"base_url": URL, "dialect": os.environ.get("GUARITA_LIVE_DIALECT", "openai-chat")}
    provider |= ({"api_key_env": "LIVE_KEY"} if key else {}) | ({"like": like} if like else {})
    endpoint = {
        "provider": "live",
        "model": os.environ["GUARITA_LIVE_MODEL"],
        "supported_parameters": ["tools", "tool_choice", "max_tokens", "temperature"],
    }
    lines = []
    for heading, table in (("[providers.live]", provider), ('[[models."live/model".endpoints]]', endpoint)):
        lines += [heading, *(f"{name} = {json.dumps(value)}" for name, value in table.items())]
    with running(tmp_path_factory.mktemp("live"), "\n".join(lines), {"LIVE_KEY": key or ""}) as gateway:
        gateway.client = gateway.client.with_options(timeout=240)
        yield gateway


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
def test_the_model_calls_the_tool_and_answers_from_its_result(gateway, stream):
    messages = [*EARLIER, user("What is the status of order 4521?")]
    print(f"\nuser: {messages[-1]['content']}")
    made = []
    for step in range(5):
        # A small model may go on calling for ever, so the last step asks for the answer.
        choice = "auto" if step < 4 else "none"
        reply = gateway.ask(
            "live/model", messages, tools=[STATUS], tool_choice=choice, temperature=0, max_tokens=LIMIT, stream=stream
        )
        message, finish = reply.choices[0].message, reply.choices[0].finish_reason
        tokens = f"{reply.usage.prompt_tokens}+{reply.usage.completion_tokens} tokens"
        print(f"assistant ({finish}, {tokens}): {message.content or ''} {calls(reply) or ''}")
        if finish != "tool_calls":
            break
        made += calls(reply)
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": '{"status": "shipped"}'})
            print(f"tool: {messages[-1]['content']}")
    assert ("get_order_status", {"order_id": "4521"}) in made
    assert finish == "stop" and "shipped" in message.content.lower()
