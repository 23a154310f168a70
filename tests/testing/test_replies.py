"""OpenAI's own SDK, validating every field, reads what the fake writes."""

import ssl

import httpx
import openai
import pytest
import trustme

from guarita.testing import Call, FakeProvider, Tokens, Turn, each_question

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
TURN = Turn("Vou ver.", [Call("status", {"id": "ç1"}), Call("status")], tokens=Tokens(100, 20, 60, reasoning=5))
CALLS = [("status", '{"id":"ç1"}'), ("status", "{}")]
HELLO = [{"role": "user", "content": "Olá"}]


def client(fake, provider):
    return openai.OpenAI(
        base_url=fake.base_url(provider), api_key=fake.api_key(provider), _strict_response_validation=True
    )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("provider", "model"), [("openai", "gpt-4o"), ("deepseek", "deepseek-flash"), ("qwen", "qwen3-max"), ("lab", "x")]
)
def test_chat_completions(fake, provider, model, stream):
    fake.play([TURN])
    sdk = client(fake, provider)
    request = {"model": model, "messages": HELLO, "tools": [{"type": "function", "function": {"name": "status"}}]}
    if stream:
        with sdk.chat.completions.stream(**request, stream_options={"include_usage": True}) as events:
            reply = events.get_final_completion()
    else:
        reply = sdk.chat.completions.create(**request)
    message = reply.choices[0].message
    assert [(call.function.name, call.function.arguments) for call in message.tool_calls] == CALLS
    assert (message.content, reply.usage.prompt_tokens_details.cached_tokens) == ("Vou ver.", 60)
    assert bool(getattr(message, "reasoning_content", None)) == (provider == "deepseek")


@pytest.mark.parametrize("stream", [False, True])
def test_responses_takes_back_its_own_reasoning(fake, stream):
    fake.play([TURN, "Pronto."])
    sdk = client(fake, "openai")
    request = {"model": "gpt-5.5", "tools": [{"type": "function", "name": "status", "parameters": SCHEMA}]}
    request |= {"store": False, "reasoning": {"summary": "auto"}}
    if stream:
        reply = list(sdk.responses.create(**request, input=HELLO, stream=True))[-1].response
    else:
        reply = sdk.responses.create(**request, input=HELLO)
    calls = reply.output[2:]
    assert [(call.name, call.arguments) for call in calls] == CALLS
    results = [{"type": "function_call_output", "call_id": call.call_id, "output": "ok"} for call in calls]
    assert sdk.responses.create(**request, input=[*HELLO, *reply.output, *results]).output_text == "Pronto."
    assert fake.requests[1].conversation.results == ["ok", "ok"]


def test_a_wrong_key_is_refused_and_uses_no_step(fake):
    fake.play(["Olá!"])
    sdk = client(fake, "openai")
    with pytest.raises(openai.AuthenticationError):
        sdk.with_options(api_key=fake.api_key("qwen")).chat.completions.create(model="gpt-4o", messages=HELLO)
    assert sdk.chat.completions.create(model="gpt-4o", messages=HELLO).choices[0].message.content == "Olá!"
    with pytest.raises(openai.BadRequestError, match="turn 2"):
        sdk.chat.completions.create(model="gpt-4o", messages=HELLO)


async def test_tls_from_async_code_and_a_bounded_record():
    authority, server, trusting = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(trusting)
    async with (
        FakeProvider(each_question("Olá!"), tls=server, keep=2) as fake,
        httpx.AsyncClient(verify=trusting) as http,
    ):
        for model in "abc":
            await http.post(f"{fake.base_url()}/chat/completions", json={"model": model, "messages": HELLO})
    assert fake.url.startswith("https://")
    assert [(request.model, request.status) for request in fake.requests] == [("b", 200), ("c", 200)]
