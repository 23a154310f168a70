import json

import pytest
from msgspec import Raw

from guarita.router.cache import SizedCache
from guarita.router.toolset import load_tools
from guarita.wire.errors import GatewayError
from tests.support.toolsets import endpoint, load, obj, tool

TEXT = {"type": "string"}


def refusal(*tools):
    with pytest.raises(GatewayError) as caught:
        load(*tools)
    assert caught.value.status == 400
    return caught.value


def chain(length, link):
    definitions = {f"d{n}": link({"$ref": f"#/$defs/d{n + 1}"}) for n in range(length)}
    return obj(a={"$ref": "#/$defs/d0"}) | {"$defs": definitions | {f"d{length}": TEXT}}


def nested(depth):
    return obj(a=nested(depth - 1)) if depth else TEXT


@pytest.mark.parametrize("text", [b"", b"null", b"[]", b"[ ]"])
def test_no_tools(text):
    toolset = load_tools(Raw(text))
    assert not toolset
    assert toolset.fit(endpoint("anthropic")).wire is None


@pytest.mark.parametrize(
    ("tools", "param", "words"),
    [
        ([tool("a"), tool("b"), tool("a")], "tools[2].function.name", "Two tools are named `a`"),
        ([tool("a"), {"type": "web_search"}], "tools[1].type", "other fees"),
        ([{"type": "function", "name": "flat"}], "tools[0].function", "`flat` must be written as"),
        ([tool("a", description=3)], "tools[0].function.description", "tool `a`"),
        (["a"], "tools[0]", "Expected `object`"),
        ([tool(" ")], "tools[0].function.name", "1 to 256"),
        ([tool(f"t{n}") for n in range(1025)], "tools", "limit is 1024"),
        ([tool("a", description="x" * (4 << 20))], "tools", "4 MiB"),
        ([tool(f"t{n}", {"anyOf": [{}] * 4000}) for n in range(6)], "tools[4]", "With `t4`"),
    ],
)
def test_a_bad_list_is_refused_with_its_place(tools, param, words):
    error = refusal(*tools)
    assert error.param == param
    assert words in error.message


BAD_SCHEMAS = {
    "but a type is object": obj(a={"type": "dict"}),
    "must be a JSON object": "{}",
    "at `minLength`": {"minLength": 1.5},
    "at `required`": {"required": "a"},
    "'http://127.0.0.1:9/a.json', which is outside": obj(a={"$ref": "http://127.0.0.1:9/a.json"}),
    "'file:///tmp/absent.json', which is outside": obj(a={"$dynamicRef": "file:///tmp/absent.json"}),
    "'other.json#/a', which is outside": {"$defs": {"unused": {"$ref": "other.json#/a"}}},
    "where it has no schema": obj(a={"$ref": "#/$defs/absent"}),
    "is not valid": obj(a={"$ref": "#/x"}) | {"x": {"properties": 3}},
    "lead only to each other": {"$defs": {"a": {"anyOf": [{"$ref": "#"}]}}, "$ref": "#/$defs/a"},
    "expands to more than": chain(200, lambda link: obj(left=link, right=link)),
    "chains more than": chain(100, lambda link: {"anyOf": [link, link]}),
    "more than 500 definitions": chain(600, lambda link: obj(a=link)),
    "levels deep": nested(51),
    "larger than 512 KiB": {"description": "x" * 600_000},
    "too many patterns": {"anyOf": [{"pattern": rf"\p{{L}}{{1,{n}}}"} for n in range(50, 100)]},
    "in `patternProperties`": {"patternProperties": {"^(?!a)": {}}},
}


@pytest.mark.parametrize("words", BAD_SCHEMAS)
def test_a_bad_schema_is_refused_naming_the_tool(words):
    error = refusal(tool("fine"), tool("culprit", BAD_SCHEMAS[words]))
    assert error.param == "tools[1].function.parameters"
    assert "`culprit`" in error.message
    assert words in error.message


def test_schemas_within_the_limits_are_not_expanded():
    schema = chain(13, lambda link: obj(left=link, right=link))
    toolset = load(tool("a", schema, strict=True), tool("b", nested(49), strict=True))
    for target in ("openai", "anthropic", "google"):
        assert len(toolset.fit(endpoint(target)).wire) < 2 * len(json.dumps([schema, nested(49)]))


def test_definitions_that_all_refer_to_each_other_are_no_blow_up():
    every = {"anyOf": [{"$ref": f"#/$defs/b{n}"} for n in range(40)]}
    blocks = {f"b{n}": obj(kind={"const": n}, children={"type": "array", "items": every}) for n in range(40)}
    assert load(tool("a", obj(block=every) | {"$defs": blocks}))


def test_an_endpoints_cap_on_tools():
    toolset = load(*(tool(f"t{n}") for n in range(129)))
    assert toolset.fit(endpoint("google"))
    with pytest.raises(GatewayError, match="at most 128 tools, and there are 129"):
        toolset.fit(endpoint("openai"))


def test_work_is_done_once():
    first, changed = load(tool("a", obj(x=TEXT)), tool("b")), load(tool("a", obj(x=TEXT)), tool("c", strict=True))
    assert load(tool("a", obj(x=TEXT)), tool("b")) is first
    assert changed.definitions[0] is first.definitions[0]
    assert first.fit(endpoint("anthropic")) is first.fit(endpoint("anthropic"))
    assert changed.subset(["c", "absent"]) is changed.subset({"c"})
    assert (changed.subset(["c"]).names, changed.strict) == (("c",), {"c"})


def test_the_cache_keeps_what_was_used_last_within_its_size():
    cache = SizedCache(10)
    cache.put("a", 1, 4), cache.put("b", 2, 4), cache.get("a"), cache.put("c", 3, 4), cache.put("huge", 4, 11)
    assert [cache.get(key) for key in ("a", "b", "c", "huge")] == [1, None, 3, None]
    assert cache.size == 8
