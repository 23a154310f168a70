"""Each stated limit, from just inside and just past."""

import json

import pytest

from guarita.wire.errors import GatewayError
from tests.support.toolsets import endpoint, fit, load, obj, tool

TEXT = {"type": "string"}


def sized(size, make):
    return make("x" * (size - len(json.dumps(make("")))))


def wide(nodes):
    return obj([], **{f"p{n}": TEXT for n in range(nodes - 1)})


def linked(links):
    definitions = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(1, links - 1)}
    return obj(a={"$ref": "#/$defs/d1"}) | {"$defs": definitions | {f"d{links - 1}": TEXT}}


def referring(targets):
    definitions = {f"d{n}": {"const": n} for n in range(targets)}
    return obj(**{name: {"$ref": f"#/$defs/{name}"} for name in definitions}) | {"$defs": definitions}


def expanding(nodes):
    links, rest = divmod(nodes - 1, 1001)
    members = {f"r{n}": {"$ref": "#/$defs/d"} for n in range(links)} | wide(rest + 1)["properties"]
    return obj(**members) | {"$defs": {"d": wide(1000)}}


def nest(levels):
    return [nest(levels - 1)] if levels else '"]}\\'


def patterned(sources):
    return [tool(f"t{n}", obj(a={"pattern": source})) for n, source in enumerate(sources)]


LIMITS = {
    "limit is 1024": (1024, lambda n: [tool(f"t{each}") for each in range(n)]),
    "4 MiB": (4 << 20, lambda n: sized(n, lambda text: [tool(description=text)])),
    "20,000 subschemas": (20_000, lambda n: [*(tool(t, wide(4500)) for t in "abcd"), tool("e", wide(n - 18_000))]),
    "200,000 JSON values": (200_000, lambda n: [tool(description="," * (n - 7))]),
    "256 characters": (256, lambda n: [tool("x" * n)]),
    "512 KiB": (512 << 10, lambda n: [tool("t", sized(n, lambda text: {"description": text}))]),
    "5,000 subschemas": (5000, lambda n: [tool("t", wide(n), strict=True)]),
    "100 levels": (100, lambda n: [tool("t", {"default": nest(n - 1)})]),
    "500 definitions": (500, lambda n: [tool("t", referring(n))]),
    "expands to more than 100,000": (100_000, lambda n: [tool("t", expanding(n))]),
    "32 references": (32, lambda n: [tool("t", linked(n))]),
    "10,000 characters": (10_000, lambda n: patterned(["a" * n])),
    "too many patterns": (2, lambda n: patterned(rf"^\p{{Lu}}\p{{L}}{{1,{100 + each}}}$" for each in range(n))),
}


@pytest.mark.parametrize("words", LIMITS)
def test_a_limit_is_where_it_is_said_to_be(words):
    limit, make = LIMITS[words]
    toolset = load(*make(limit))
    for target in ("openai", "anthropic", "google"):
        assert toolset.fit(endpoint(target, max_tools=None)).wire
    with pytest.raises(GatewayError, match=words):
        load(*make(limit + 1))


@pytest.mark.parametrize(
    ("limit", "make"), [(100, lambda n: json.dumps(nest(n - 1))), (16, lambda n: f"[{','.join(['1e100'] * n)}]")]
)
def test_limits_on_arguments(limit, make):
    verdicts = [fit(obj(a={})).check("t", f'{{"a":{make(n)}}}', repair=True).verdict for n in (limit, limit + 1)]
    assert verdicts == ["valid", "bad_json"]


@pytest.mark.parametrize(
    "source", [r"^\p{L}{1,255}$", r"^\p{Lu}\p{L}{1,140}$", r"^(?!\s).{1,1000}$", r"(?i)^\p{L}+$", r"^[\w-.]{1,6400}$"]
)
def test_large_patterns_in_real_use_are_checked(source):
    fitted = fit(obj(a={"pattern": source}), strict=True)
    verdicts = [fitted.check("t", json.dumps({"a": text}), repair=False).verdict for text in ("Ana", " ")]
    assert verdicts == ["valid", "schema_mismatch"]


@pytest.mark.parametrize(
    "repeat",
    [
        "[ab]{1, 2000}",
        "[ab]{00000002000}",
        "[ab]{45}?{45}",
        "(?x)([ab]{45}) {45}",
        "(?x)[ab]{2 0 0 0}",
        "([ab]{45}[])ab]){45}",
        "([ab]{45}[[:alpha:])]){45}",
    ],
)
def test_a_costly_repeat_is_weighed_however_it_is_spelt(repeat):
    fitted = fit(obj(a={"pattern": f"[ab]*a{repeat}c"}))
    short, long = (fitted.check("t", json.dumps({"a": "ab" * times}), repair=False) for times in (10, 50_000))
    assert short.verdict == "schema_mismatch"
    assert [change.kind for change in long.changes] == ["lost_constraint"]


def test_a_pattern_that_would_take_seconds_to_ignore_case_is_not_compiled():
    with pytest.raises(GatewayError, match="too large to run"):
        fit(obj(a={"pattern": "(?i)" + r"[\x00-\x{10ffff}]" * 500}), strict=True)


def test_strict_tools_past_the_cap_are_held_by_the_check_alone():
    fitted = load(*(tool(name, wide(2000), strict=True) for name in "abc")).fit(endpoint("openai"))
    assert [form.enforced for form in fitted.forms.values()] == [True, True, False]
    assert fitted.must_hold("c")
    assert fitted.check("c", '{"p0":1}', repair=True).verdict == "schema_mismatch"


def test_nulls_do_not_multiply_the_size_of_a_past_call():
    fitted = fit(obj(rows={"type": "array", "items": wide(1000)}), "openai", strict=True)
    arguments = json.dumps({"rows": [{}] * 1000}, separators=(",", ":"))
    shown = fitted.fit_arguments("t", arguments)
    assert len(shown) < 10 * len(arguments)
    assert fitted.check("t", shown, repair=False).arguments == arguments
