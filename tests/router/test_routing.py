import time
from collections import Counter

import openai
import pytest

from guarita.router.generation import Attempt
from guarita.router.health import Health
from guarita.testing import Call, Turn, each_question, faults
from guarita.wire.tokens import Tokens
from tests.router.conftest import HOSTS
from tests.support.gateway import echo, function, running, user

HELLO = [user("Hello")]
STATUS = [function("status", order={"type": "integer"})]


def asked(gateway):
    return [request.provider for request in gateway.fake.requests]


def by_host(cheap, dear="from dear"):
    return lambda conversation: cheap if conversation.model.startswith("cheap") else dear


@pytest.mark.parametrize(
    ("options", "host"),
    [
        ({}, "cheap"),
        ({"provider": {"order": ["dear"]}}, "dear"),
        ({"provider": {"only": ["dear"]}}, "dear"),
        ({"provider": {"ignore": ["cheap"]}}, "dear"),
        ({"provider": {"zdr": True}}, "dear"),
        ({"provider": {"data_collection": "deny"}}, "dear"),
        ({"provider": {"order": ["dear"], "max_price": {"prompt": 1}}}, "cheap"),
        ({"provider": {"order": ["dear"], "max_price": {"completion": "15"}}}, "dear"),
        ({"provider": {"sort": "price"}}, "cheap"),
        ({"top_k": 5}, "cheap"),
        ({"top_k": 5, "provider": {"require_parameters": True}}, "dear"),
    ],
)
def test_preferences_pick_the_endpoint(gateway, options, host):
    gateway.fake.play(["Hi"])
    gateway.ask("acme/two", HELLO, **options)
    assert asked(gateway) == [host]


def test_nitro_takes_the_faster_endpoint_and_floor_the_cheaper(fresh):
    fresh.fake.play(by_host(faults.slow("Hi", wait=0.2), faults.slow(Turn("Hi", tokens=Tokens(1, 5000)), wait=0.01)))
    for model in ("acme/two:nitro", "acme/two:nitro", "acme/two:nitro", "acme/two:floor"):
        fresh.ask(model, HELLO)
    fresh.ask("acme/two", HELLO, provider={"sort": "latency"})
    assert asked(fresh) == ["cheap", "dear", "dear", "cheap", "dear"]


def test_sorting_across_models(gateway):
    gateway.fake.play(["Hi"])
    sort = {"by": "price", "partition": "none"}
    assert gateway.ask("acme/one", HELLO, models=["acme/toolless"], provider={"sort": sort}).model == "acme/toolless"


def test_the_404_says_which_rule_removed_each_endpoint(gateway):
    gateway.fake.play([])
    with pytest.raises(openai.NotFoundError) as caught:
        gateway.ask("acme/two", HELLO, provider={"zdr": True, "max_price": {"prompt": 2}})
    removed = {one["endpoint"]: one["rule"] for one in caught.value.body["metadata"]["excluded"]}
    assert removed == {"acme/two@cheap": "zdr", "acme/two@dear": "max_price"}
    assert not gateway.fake.requests


def test_tools_never_go_to_an_endpoint_without_them(gateway):
    gateway.fake.play(["Hi"])
    with pytest.raises(openai.NotFoundError, match="No endpoints found that support tool use"):
        gateway.ask("acme/toolless", HELLO, tools=STATUS)
    assert gateway.ask("acme/toolless", HELLO, tools=STATUS, models=["acme/one"]).model == "acme/one"
    assert [request.model for request in gateway.fake.requests] == ["cheap-2"]


def test_require_parameters_covers_one_that_reasoning_rules_out(gateway):
    options = {"temperature": 0.5, "reasoning_effort": "low", "provider": {"require_parameters": True}}
    with pytest.raises(openai.NotFoundError, match="temperature"):
        gateway.ask("anthropic/claude-sonnet-4.5", HELLO, **options)


def test_a_preference_that_cannot_be_honoured_is_refused(gateway):
    with pytest.raises(openai.BadRequestError, match=r"provider\.quantizations"):
        gateway.ask("acme/two", HELLO, provider={"quantizations": ["fp8"]})


FAULTS = {
    "500": faults.http_error(500),
    "429": faults.http_error(429, retry_after=30),
    "401": faults.http_error(401),
    "failure under 200": faults.failure(),
    "error event": faults.error_event(),
    "cut": faults.cut(),
    "dropped": faults.drop(),
    "stalled": faults.stall(),
    "not JSON": faults.bad_json(),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_clients_see_no_error_while_one_of_two_endpoints_fails(fresh, look_up, fault, stream):
    fresh.fake.play(by_host(FAULTS[fault]))
    reply = fresh.ask("acme/two", HELLO, stream=stream)
    assert reply.choices[0].message.content == "from dear"
    attempts = look_up(fresh, "/generation", id=reply.id)["provider_responses"]
    assert [attempt["provider_name"] for attempt in attempts] == asked(fresh) == ["cheap", "dear"]


def test_fallbacks_can_be_turned_off(fresh):
    fresh.fake.play(by_host(faults.http_error(500, retry_after=0)))
    with pytest.raises(openai.InternalServerError):
        fresh.ask("acme/two", HELLO, provider={"allow_fallbacks": False})
    assert asked(fresh) == ["cheap"] * 3


def test_a_failing_endpoint_rests_and_is_then_probed(fresh):
    fresh.fake.play(by_host(faults.http_error(500)))
    for _ in range(4):
        fresh.ask("acme/two", HELLO)
    assert Counter(asked(fresh))["cheap"] < 4
    time.sleep(1.1)
    fresh.fake.play(by_host("well again"))
    assert [fresh.ask("acme/two", HELLO).provider for _ in range(2)] == ["cheap", "cheap"]


def test_a_lone_endpoint_is_retried_after_its_hint(gateway, stream):
    gateway.fake.play([faults.http_error(429, retry_after=0.4), "Hi"])
    began = time.monotonic()
    assert gateway.ask("acme/one", HELLO, stream=stream).choices[0].message.content == "Hi"
    assert time.monotonic() - began >= 0.4


def test_a_hint_beyond_the_deadline_goes_to_the_caller_and_the_last_endpoint_is_still_tried(gateway):
    gateway.fake.play([faults.http_error(429, "Slow down", retry_after=120), "Hi"])
    with pytest.raises(openai.RateLimitError, match="Slow down") as caught:
        gateway.ask("acme/one", HELLO)
    assert caught.value.response.headers["retry-after"] == "120"
    assert gateway.ask("acme/one", HELLO).choices[0].message.content == "Hi"


def test_a_400_is_not_sent_again_but_another_model_may_take_it(gateway):
    gateway.fake.play([faults.http_error(400, "No good")] * 2 + ["Hi"])
    with pytest.raises(openai.BadRequestError, match="No good"):
        gateway.ask("acme/two", HELLO)
    assert len(gateway.fake.requests) == 1
    assert gateway.ask("acme/two", HELLO, models=["acme/one"]).model == "acme/one"


def test_a_400_also_ends_the_retries_at_the_models_other_endpoints(fresh):
    fresh.fake.play(by_host(faults.http_error(500, retry_after=0), faults.http_error(400, "No good")))
    with pytest.raises(openai.BadRequestError, match="No good"):
        fresh.ask("acme/two", HELLO)
    assert asked(fresh) == ["cheap", "dear"]


@pytest.mark.parametrize(
    ("fault", "streamed", "billed"),
    [(faults.drop("The refund was made."), False, True), (faults.cut(), True, True), (faults.drop(), False, False)],
    ids=["half a plain reply", "a stream cut before its content", "no reply"],
)
def test_a_reply_that_began_and_broke_off_is_billed(fresh, look_up, fault, streamed, billed):
    fresh.fake.play(by_host(fault))
    record = look_up(fresh, "/generation", id=fresh.ask("acme/two", HELLO, stream=streamed).id)
    assert (record["estimated"], record["provider_responses"][0]["cost"] > 0) == (billed, billed)


@pytest.mark.parametrize("fault", [faults.cut, faults.drop, faults.stall, faults.error_event, faults.bad_json])
def test_half_an_answer_ends_in_an_error_and_is_billed(fresh, look_up, fault):
    fresh.fake.play([fault("The refund was")])
    chunks = []
    with pytest.raises(openai.APIError):
        chunks += fresh.client.chat.completions.create(model="acme/two", messages=HELLO, stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "The refund was"
    assert not any(chunk.choices[0].finish_reason for chunk in chunks)
    assert len(fresh.fake.requests) == 1
    record = look_up(fresh, "/generation", id=chunks[0].id)
    assert record["estimated"] and record["total_cost"] > 0


def test_a_model_that_thinks_may_be_silent_for_longer(gateway):
    gateway.fake.play([faults.slow("Hi", wait=0.8)])
    reply = gateway.ask("acme/one", HELLO, stream=True, reasoning_effort="high")
    assert reply.choices[0].message.content == "Hi"


@pytest.mark.parametrize(
    ("model", "after", "seconds"),
    [
        ("acme/one", "Let me think.", "1.2"),
        ("acme/one", Call("status", {"order": 1}), "1.2"),
        ("acme/one", Call("status", '{"order":'), "0.3"),
        ("deepseek/deepseek-flash", "Let me think.", "0.3"),
    ],
    ids=["after text", "after a call", "inside a call", "a model that thinks aloud"],
)
def test_silence_is_taken_for_thinking_only_where_it_can_be(gateway, model, after, seconds):
    gateway.fake.play([faults.stall(after)])
    with pytest.raises(openai.APIError, match=f"nothing came for {seconds} seconds"):
        gateway.ask(model, HELLO, tools=STATUS, stream=True, reasoning_effort="high")


def test_a_hung_endpoint_is_rested_though_callers_give_up_first(tmp_path):
    with running(tmp_path, HOSTS.replace("rest = 0.5", "connect_timeout = 0.2").replace("= 1.2", "= 60")) as gateway:
        gateway.fake.play(by_host(faults.stall()))
        for _ in range(2):
            with pytest.raises(openai.APITimeoutError):
                gateway.client.with_options(timeout=1).chat.completions.create(model="acme/two", messages=HELLO)
            assert gateway.fake.requests[-1].done.wait(10)
        assert gateway.ask("acme/two", HELLO).provider == "dear"
        assert asked(gateway) == ["cheap", "cheap", "dear"]


def test_only_a_failed_probe_lengthens_a_rest(monkeypatch):
    health = Health(rest=10)
    monkeypatch.setattr(time, "monotonic", lambda: 100)
    for _ in range(50):
        health.failed(Attempt("a@b", "a", "b", duration_ms=2000))
    assert health.rest_until == 110
    monkeypatch.setattr(time, "monotonic", lambda: 115)
    health.failed(Attempt("a@b", "a", "b", duration_ms=2000))
    assert health.rest_until == 135


def test_traffic_leaves_an_endpoint_that_spoils_calls_and_returns_when_it_recovers(fresh, look_up):
    spoiled = iter([True, False, False, False] * 100)

    def careless(conversation):
        return Call("status", {"order": "one" if conversation.model == "cheap-1" and next(spoiled) else 1})

    def traffic(count):
        return [fresh.ask("acme/two", HELLO, tools=STATUS).provider for _ in range(count)]

    fresh.fake.play(careless)
    assert traffic(60)[20:].count("cheap") <= 4
    endpoints = look_up(fresh, "/models/acme/two/endpoints")["endpoints"]
    shares = {endpoint["tag"]: endpoint["measured"]["valid_call_share"] for endpoint in endpoints}
    assert shares["cheap"] < 0.95 < shares["dear"]
    assert fresh.ask("acme/two", HELLO).provider == "cheap"  # Without tools, its calls do not matter.

    fresh.fake.play(each_question(Call("status", {"order": 1})))
    assert traffic(150)[-10:] == ["cheap"] * 10


@pytest.mark.parametrize("first", [Call("status", {"order": 1}), "Which order?"], ids=["calls", "text"])
def test_a_conversation_stays_where_its_cache_is(gateway, first):
    gateway.fake.play([first, "Done", "Hi"])
    messages = [user(f"Where is my order? {first}")]
    messages += echo(gateway.ask("acme/two", messages, tools=STATUS, provider={"order": ["dear"]}))
    gateway.ask("acme/two", [*messages, user("Well?")], tools=STATUS)
    gateway.ask("acme/two", HELLO, tools=STATUS)
    assert asked(gateway) == ["dear", "dear", "cheap"]


def test_the_cost_is_exact(gateway, stream):
    gateway.fake.play([Turn("Hi", tokens=Tokens(182, 21))])
    with gateway.client.chat.completions.with_streaming_response.create(
        model="acme/one", messages=HELLO, stream=stream
    ) as response:
        assert '"cost":0.000861}' in response.text()


def test_an_unknown_price_is_not_zero(gateway):
    gateway.fake.play(["Hi"])
    assert gateway.ask("acme/choiceless", HELLO).usage.cost is None
