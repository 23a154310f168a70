import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from guarita.router.toolset import fit_response_schema
from guarita.wire.errors import GatewayError
from tests.support.toolsets import TARGETS, endpoint, fit, load, obj, shown, tool

TEXT = {"type": "string"}
NAMES = ["files.read", "files_read", "ação", "acao", "search", "9lives", "x" * 200 + "a", "x" * 200 + "b", "天気"]


@given(st.permutations(NAMES), st.text(), st.sampled_from(list(TARGETS)))
def test_aliases_are_reversible_and_depend_on_no_other_tool(names, undeclared, target):
    at = endpoint(target)
    fitted = load(*map(tool, names)).fit(at)
    aliases = {name: fitted.alias(name) for name in [*names, undeclared]}
    assert len(set(aliases.values())) == len(aliases)
    assert all(re.fullmatch(at.rules.tool_name_pattern, alias) for alias in aliases.values())
    assert not set(aliases.values()) & set(at.rules.reserved_tool_names)
    assert [fitted.original(aliases[name]) for name in names] == names
    assert aliases == {name: load().fit(at).alias(name) for name in aliases}


def test_a_name_that_equals_anothers_alias_stays_apart():
    alone = load(tool("files.read")).fit(endpoint("openai"))
    alias = alone.alias("files.read")
    both = load(tool("files.read"), tool(alias)).fit(endpoint("openai"))
    assert alone.alias(alias) != alias
    assert both.alias(alias) == alias != both.alias("files.read")


@pytest.mark.parametrize("target", TARGETS)
def test_an_ordinary_schema_goes_byte_for_byte(target):
    schema = obj(["b"], b={"type": ["string", "null"]}, a={"type": "integer", "enum": [1, 2]})
    fitted = fit(schema, target)
    arguments = '{ "b": "x" }'
    assert json.dumps(schema).encode() in bytes(fitted.wire)
    assert (fitted.changes, fitted.must_hold("t")) == ((), False)
    assert fitted.fit_arguments("t", arguments) is arguments


def test_what_must_be_held():
    assert fit(obj(ç=TEXT), "anthropic").must_hold("t")
    assert fit(obj(a=TEXT), "deepseek", strict=True).must_hold("t")
    assert fit(obj(a=TEXT), needs_repairs=True).must_hold("t")
    assert not fit(obj(a={"const": 1}), "google").must_hold("t")


def test_a_lost_constraint_is_described_reported_and_still_checked():
    fitted = fit(obj(n={"type": "integer", "maximum": 5, "description": "How many"}), "anthropic", strict=True)
    assert shown(fitted)["properties"]["n"] == {"type": "integer", "description": "How many (maximum: 5)"}
    assert ("lost_constraint", "t.n") in [(change.kind, change.where) for change in fitted.changes]
    assert fitted.check("t", '{"n": 6}', repair=True).verdict == "schema_mismatch"


@pytest.mark.parametrize(
    "schema",
    [
        obj(a={"type": "object"}),
        obj(a={"type": "object", "additionalProperties": TEXT}),
        obj(a={}),
        obj(a={"type": "array"}),
        obj([], a={"type": ["string", "null"]}),
        obj(u={"anyOf": [obj([], a=TEXT), obj(a={"type": "null"})]}),
        {"type": "object"},
    ],
)
def test_enforcement_is_not_bought_by_narrowing_what_can_be_said(schema):
    fitted = fit(schema, "openai", strict=True)
    assert not fitted.strict
    assert fitted.must_hold("t")
    assert fitted.changes[0].kind == "emulated_parameter"


def test_strict_tools_past_the_caps_go_unenforced():
    many = obj([], **{f"p{n}": TEXT for n in range(13)})
    fitted = load(*(tool(name, s, strict=True) for name, s in zip("abc", [many, many, obj(x=TEXT)], strict=True))).fit(
        endpoint("anthropic")
    )
    assert [each.get("strict", False) for each in json.loads(bytes(fitted.wire))] == [True, False, True]


def test_a_free_form_key_is_not_taken_for_a_renamed_property():
    fitted = fit(obj(ç=TEXT, free={"type": "object"}), "anthropic")
    (alias,) = set(shown(fitted)["properties"]) - {"free"}
    written = json.dumps({alias: "a", "free": {alias: 1, "ç": 2}})
    assert json.loads(fitted.check("t", written, repair=True).arguments) == {"ç": "a", "free": {alias: 1, "ç": 2}}


def response(schema, target, strict):
    text, strict, changes = fit_response_schema(Raw(json.dumps(schema)), endpoint(target).rules, strict)
    return text and json.loads(bytes(text)), strict, [change.kind for change in changes]


def test_a_response_schema_gets_no_rewrite_that_needs_restoring():
    closed = obj(ç=TEXT) | {"additionalProperties": False}
    listed = {"type": "array", "items": TEXT}
    assert response(closed, "openai", True) == (closed, True, [])
    assert response(obj(ç=TEXT), "anthropic", False) == (closed, False, ["rewritten_schema"])
    assert response(obj([], a=TEXT), "openai", True) == (obj([], a=TEXT), False, ["dropped_parameter"])
    assert response(listed, "google", True) == (listed, True, [])
    with pytest.raises(GatewayError, match="outside") as caught:
        response({"$ref": "other.json"}, "google", False)
    assert caught.value.param == "response_format.json_schema.schema"


@pytest.mark.parametrize(
    "odd",
    [
        {"const": 1, "properties": {"a": {}}},
        {"const": 1, "required": ["a"]},
        {"const": "b", "enum": [1]},
        {"oneOf": [obj(b={"type": "string"})], "required": ["a"]},
    ],
)
def test_an_odd_mix_of_keywords_goes_unenforced(odd):
    fitted = fit(obj(a=odd), "openai", strict=True)
    assert not fitted.strict
    assert shown(fitted) == obj(a=odd)


@pytest.mark.parametrize("unused", [{"$ref": ""}, {"type": "array"}])
def test_an_unused_definition_that_would_be_refused_is_left_out(unused):
    schema = obj(a={"$ref": "#/$defs/a"}) | {"$defs": {"a": {"type": "string"}, "b": unused}}
    assert shown(fit(schema, "openai"))["$defs"] == {"a": {"type": "string"}}
