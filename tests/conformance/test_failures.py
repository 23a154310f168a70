"""Each provider's own ways of failing, seen from the client."""

import openai
import pytest

from guarita.testing import Call, Turn, faults
from tests.conformance.shop import ANSWER, FIRST, QUESTION, STATUS, TOOLS, every_host
from tests.support.gateway import calls, running

HALF = Turn("O pedido já", [Call(STATUS, '{"pedido":"n')])


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    """A gateway of their own, since it remembers which endpoints failed."""
    with running(tmp_path_factory.mktemp("failing")) as gateway:
        yield gateway


@every_host
@pytest.mark.parametrize("fault", [faults.cut, faults.drop, faults.error_event, faults.failure, faults.bad_json])
def test_half_an_answer_never_looks_whole(gateway, model, fault):
    gateway.fake.play([fault(HALF)])
    chunks = []
    with pytest.raises(openai.APIError) as failed:
        chunks.extend(
            gateway.client.chat.completions.create(model=model, messages=[QUESTION], tools=TOOLS, stream=True)
        )
    assert failed.value.body["code"] in (502, 503)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == HALF.text
    assert not any(chunk.choices[0].finish_reason for chunk in chunks)


@every_host
def test_a_failure_under_http_200_is_tried_again(gateway, model, stream):
    gateway.fake.play([faults.failure(), Call(*FIRST[0])])
    assert calls(gateway.ask(model, [QUESTION], tools=TOOLS, stream=stream)) == FIRST[:1]


@every_host
def test_a_long_retry_hint_is_passed_on(gateway, model):
    gateway.fake.play([faults.http_error(429, "Slow down.", retry_after=40)])
    with pytest.raises(openai.RateLimitError, match="Slow down") as limited:
        gateway.ask(model, [QUESTION])
    assert 35 <= float(limited.value.response.headers["retry-after"]) <= 40


@every_host
def test_a_providers_refusal_keeps_its_reason_and_is_not_sent_again(gateway, model, stream):
    gateway.fake.play([faults.http_error(400, "That will never work."), ANSWER])
    with pytest.raises(openai.BadRequestError, match="That will never work"):
        gateway.ask(model, [QUESTION], stream=stream)
    assert len(gateway.fake.requests) == 1


@every_host
def test_a_client_that_leaves_cancels_the_provider(gateway, model):
    gateway.fake.play([faults.stall("O pedido já")])
    with gateway.client.chat.completions.create(model=model, messages=[QUESTION], stream=True) as chunks:
        next(chunk for chunk in chunks if chunk.choices[0].delta.content)
    [request] = gateway.fake.requests
    assert request.done.wait(10) and request.hung_up
