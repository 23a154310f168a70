import json
import re
from decimal import Decimal

import pytest

from guarita.dialects import DIALECTS
from guarita.wire.sse import EventSplitter
from tests.dialects.harness import feed, gather, read
from tests.dialects.oracles import ORACLES, payloads
from tests.dialects.recorded import exchanges

STREAMS = exchanges(lambda exchange: isinstance(exchange.reply, str))


def fails_midway(exchange):
    return "event: error" in exchange.reply


def whole(exchange):
    if isinstance(exchange.reply, str):
        return feed(exchange.place, exchange.reply.encode())
    return read(exchange.place, json.dumps(exchange.reply, indent=2, ensure_ascii=False).encode())


def events_of(exchange):
    return re.findall(rb"(?s).+?(?:\r?\n\r?\n|$(?!\n))", exchange.reply.encode())


@pytest.mark.parametrize("exchange", exchanges(lambda exchange: exchange.status == 200 and not fails_midway(exchange)))
def test_reply_agrees_with_a_naive_reading(exchange):
    outcome = whole(exchange)
    counts = outcome.tokens
    assert (
        outcome.text,
        [(call_id, name, json.loads(arguments or "{}")) for call_id, name, arguments in outcome.calls],
        outcome.finish,
        counts and (counts.prompt, counts.completion, counts.cache_read, counts.cache_write, counts.reasoning),
    ) == ORACLES[exchange.place.dialect](exchange.reply)


@pytest.mark.parametrize(
    "exchange", exchanges(lambda exchange: re.search(r"cost(_in_usd_ticks)?['\"]:", str(exchange.reply)))
)
def test_reported_cost_is_exact(exchange):
    usage = payloads(exchange.reply)[-1]["usage"]
    if "cost_in_usd_ticks" in usage:
        usd = Decimal(usage["cost_in_usd_ticks"]) / 10**10
    else:
        upstream = usage["cost_details"]["upstream_inference_cost"] if usage.get("is_byok") else 0
        usd = Decimal(str(usage["cost"])) + Decimal(str(upstream))
    assert whole(exchange).cost == usd * 10**12


@pytest.mark.parametrize("exchange", exchanges(lambda exchange: exchange.status != 200 or fails_midway(exchange)))
def test_error_keeps_the_providers_reason(exchange):
    error = payloads(exchange.reply)[-1]["error"]
    if exchange.status == 200:
        failure = whole(exchange).failure
        assert (failure.status, failure.kind) == (error["status_code"], "invalid_tool_call")
    else:
        body = json.dumps(exchange.reply).encode()
        failure = DIALECTS[exchange.place.dialect].read_error(exchange.status, {}, body)
        assert (failure.status, failure.kind) == (exchange.status, None)
    assert error["message"] in failure.message
    assert error.get("metadata", {}).get("raw", "") in failure.message
    assert failure.retry_after == (34.4 if "details" in error else None)


@pytest.mark.parametrize("exchange", STREAMS)
def test_stream_fed_byte_by_byte_reads_the_same(exchange):
    data = exchange.reply.encode()
    assert feed(exchange.place, *(data[at : at + 1] for at in range(len(data)))) == whole(exchange)


@pytest.mark.parametrize("exchange", STREAMS)
def test_event_split_in_two_at_any_byte_is_the_same_event(exchange):
    splitter = EventSplitter()
    for event in events_of(exchange)[:-1]:
        expected = splitter.feed(event)
        for at in range(len(event)):
            assert splitter.feed(event[:at]) + splitter.feed(event[at:]) == expected


def cuts(exchange):
    """Every byte of the first event of each shape, and the edges of the others, which differ only in their text."""
    start, shapes = 0, set()
    for event in events_of(exchange):
        shape = re.sub(rb':\s*("(\\.|[^"\\])*"|\d+)', b"", event)
        yield from range(start if shape not in shapes else start + len(event) - 3, start + len(event))
        shapes.add(shape)
        start += len(event)


@pytest.mark.parametrize("exchange", STREAMS)
def test_truncated_stream_never_looks_whole_unless_it_is(exchange):
    data, expected = exchange.reply.encode(), whole(exchange)
    new_reader = DIALECTS[exchange.place.dialect].reader
    for at in cuts(exchange):
        reader = new_reader(exchange.place)
        events = reader.feed(data[:at]) + reader.close()
        if reader.failure:
            assert reader.finish is None
            assert reader.failure.code in ("cut_stream", "tool_use_failed")
        else:
            outcome = gather(reader, events)
            assert outcome.tokens in (None, expected.tokens)
            outcome.tokens, outcome.cost = expected.tokens, expected.cost
            assert outcome == expected
