import json

import pytest

from guarita.wire.errors import GatewayError
from tests.support.toolsets import fit, obj, shown

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
ORDER = obj([], id=TEXT, n=NUMBER, on={"type": "boolean"}, to=obj(n=NUMBER), ns={"type": "array", "items": NUMBER})


def check(schema, arguments, target="qwen", strict=False):
    return fit(schema, target, strict).check("t", arguments, repair=True)


@pytest.mark.parametrize("blank", ["", " \n"])
def test_blank_arguments_are_an_empty_object(blank):
    assert (check(None, blank).verdict, check(None, blank).arguments) == ("valid", "{}")
    assert '"a" is a required property' in check(obj(a=TEXT), blank).problem


@pytest.mark.parametrize(
    "text",
    [
        '{"n": 1, "n": 1}',
        '{"to": {"n": 1, "\\u006e": 2}}',
        '{"n": 1, "n": 2, "id": "\\u003a"}',
        '```json\n{"n": 1, "n": 2}\n```',
        '{"n": NaN}',
        '{"n": -Infinity}',
        '{"n": 12',
        '{"id": "a',
        '{"id": "\\ud800"}',
        '{"id": "\ud800"}',
        '{"n": 1}{"n": 2}',
        '{"ns": [,]}',
        '{"n": 1e99999999999999999999999}',
        "```\n```",
        "no",
        pytest.param("[" * 100_000, id="deep"),
        pytest.param('{"a":' * 101 + "1" + "}" * 101, id="past the depth"),
    ],
)
def test_unreadable_arguments_stay_as_written(text):
    checked = check(ORDER, text)
    assert (checked.verdict, checked.arguments, checked.changes) == ("bad_json", text, ())


@pytest.mark.parametrize(
    ("text", "mended"),
    [
        ('```json\n{"n": 0.10}\n```', '{"n":0.10}'),
        ('"{\\"n\\": 1e400}"', '{"n":1e400}'),
        ('{"id": "12", "n": "-0", "on": "true"}', '{"id":"12","n":-0,"on":true}'),
        ('{"to": "{\\"n\\": \\"1E+2\\"}", "ns": "[100000000000000000000001]"}', None),
        ('{"id": ",}", "ns": [1,],}', '{"id":",}","ns":[1]}'),
        ('{"id": "a\nb"}', '{"id":"a\\nb"}'),
    ],
)
def test_repairs_keep_every_digit(text, mended):
    checked = check(ORDER, text)
    assert checked.verdict == "repaired"
    assert checked.arguments == (mended or '{"to":{"n":1E+2},"ns":[100000000000000000000001]}')
    assert {change.kind for change in checked.changes} == {"repaired_arguments"}
    assert fit(ORDER).check("t", text, repair=False).arguments == text


@pytest.mark.parametrize(
    "text",
    [
        '{"id": 12}',
        '{"n": "1,5"}',
        '{"n": "1.500"}',
        '{"n": "007"}',
        '{"n": "NaN"}',
        '{"n": null}',
        '{"ns": 1}',
        '{"on": 1}',
        '{"n": "1", "id": 2}',
        '{"to": "{\\"n\\": 1, \\"n\\": 2}"}',
        "[]",
        "null",
        '""',
    ],
)
def test_no_value_is_guessed(text):
    checked = check(ORDER, text)
    assert (checked.verdict, checked.arguments, checked.changes) == ("schema_mismatch", text, ())


def test_a_string_stays_where_the_schema_allows_one():
    checked = check(obj(a={"anyOf": [TEXT, NUMBER]}, b=NUMBER), '{"a": "1", "b": "2"}')
    assert checked.arguments == '{"a":"1","b":2}'


def test_a_change_quotes_no_key_that_the_model_chose():
    checked = check({"additionalProperties": NUMBER}, '{"ana@example.com": "1"}')
    assert [change.where for change in checked.changes] == ["t.*"]


def test_renames_are_undone_in_repaired_and_in_invalid_calls():
    fitted = fit(obj(to=obj(preço=NUMBER)), "anthropic")
    (alias,) = shown(fitted)["properties"]["to"]["properties"]
    repaired = fitted.check("t", json.dumps({"to": f'{{"{alias}": "0.10"}}'}), repair=True)
    wrong = fitted.check("t", json.dumps({"to": {alias: "a"}}), repair=True)
    assert (repaired.verdict, repaired.arguments) == ("repaired", '{"to":{"preço":0.10}}')
    assert (wrong.verdict, wrong.arguments) == ("schema_mismatch", '{"to":{"preço":"a"}}')
    assert alias in wrong.problem


def test_an_unknown_tool():
    checked = fit(ORDER).check("tt", '{"a": 1}', repair=True)
    assert (checked.verdict, checked.arguments) == ("unknown_tool", '{"a": 1}')
    assert "Did you mean `t`?" in checked.problem


def test_a_union_is_explained_by_the_branch_that_was_meant():
    pay = {"anyOf": [{"type": "null"}, obj(kind={"const": "pix"}), obj(kind={"const": "card"}, n=NUMBER)]}
    assert '`pay.n`: "x" is not of type "number"' in check(obj(pay=pay), '{"pay": {"kind": "card", "n": "x"}}').problem


def test_a_union_that_doubles_at_each_level_is_checked_to_the_greatest_depth():
    again = {"type": "array", "items": {"$ref": "#/$defs/a0"}}
    links = {f"a{n}": {"$ref": f"#/$defs/a{n + 1}"} for n in range(28)}
    schema = obj(a={"$ref": "#/$defs/a0"}) | {"$defs": links | {"a28": {"anyOf": [again, again | {"maxItems": 5}]}}}
    assert check(schema, '{"a":' + "[" * 99 + "]" * 99 + "}").verdict == "valid"
    assert check(schema, '{"a":' + "[" * 99 + "1" + "]" * 99 + "}").verdict == "schema_mismatch"


@pytest.mark.parametrize(
    ("items", "verdict"),
    [
        pytest.param(json.dumps([10**50 + n for n in range(20_000)]), "valid", id="huge"),
        ('[1, true, "1", 10, 0.1, -1, [1], {"a": 1}, 0, false]', "valid"),
        ("[100, 1e2]", "schema_mismatch"),
        ("[0, -0.0]", "schema_mismatch"),
        ("[0.10000000000000000000001, 0.1]", "valid"),
        ('[{"a": 0.10, "b": 2}, {"b": 2, "a": 0.1}]', "schema_mismatch"),
    ],
)
def test_unique_items(items, verdict):
    assert check(obj(a={"uniqueItems": True}), f'{{"a": {items}}}').verdict == verdict


def matching(pattern, text, strict=False):
    return check(obj(a={"type": "string", "pattern": pattern}), json.dumps({"a": text}), strict=strict)


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([a-z]+\.)+[a-z]{2,}$", "a.b@c.de", "a..b@c.de"),
        (r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$", "10.50", "."),
        (r"^(?:(?!foo).)*$", "bar fo", "a foo"),
        (r"^(a)\1$", "aa", "ab"),
        (r"^[\w-\.]+$", "a-b.c", "a b"),
        (r"\Aab\Z", "ab", "abc"),
        (r"^\p{L}{1,100}$", "ação", "a1"),
        pytest.param(r"^(?!\s*$).+", "word " * 2000, " ", id="long"),
        pytest.param(r"^.{1,10000}$", "a" * 10_000, "a" * 10_001, id="counted"),
        pytest.param(r"^(a+)+$", "a" * 5000, "a" * 5000 + "!", id="catastrophic"),
    ],
)
def test_patterns(pattern, good, bad):
    assert (matching(pattern, good, True).verdict, matching(pattern, good).changes) == ("valid", ())
    assert matching(pattern, bad).verdict == "schema_mismatch"


@pytest.mark.parametrize("pattern", [r"^(a|a?)+\1(?=b)", r"(?=.*x)a", r"[ab]*a[ab]{20000}c"])
def test_a_pattern_that_would_stall_is_reported_and_fails_a_strict_call(pattern):
    loose = matching(pattern, "a" * 200_000)
    assert (loose.verdict, [change.kind for change in loose.changes]) == ("valid", ["lost_constraint"])
    assert matching(pattern, "a" * 200_000, strict=True).verdict == "schema_mismatch"


@pytest.mark.parametrize("pattern", ["[", "(a{1000}){1000}"])
def test_a_pattern_that_cannot_run_is_reported_and_refused_under_strict(pattern):
    schema = obj(a={"pattern": pattern})
    assert [change.kind for change in fit(schema).changes] == ["lost_constraint"]
    with pytest.raises(GatewayError, match="`strict` cannot be kept"):
        fit(schema, strict=True)


@pytest.mark.parametrize(
    ("member", "good", "bad"),
    [
        ({"items": [NUMBER, {"$ref": "#/properties/a/items/0"}], "additionalItems": False}, "[1, 2]", '[1, "b"]'),
        ({"items": [NUMBER], "additionalItems": False}, "[1]", "[1, 2]"),
        ({"minimum": 0, "exclusiveMinimum": True}, "1", "0"),
        ({"dependencies": {"x": ["y"]}}, '{"x": 1, "y": 1}', '{"x": 1}'),
        ({"$id": "#list", "type": "array", "items": {"$ref": "#list"}}, "[[]]", "[1]"),
        ({"$ref": "#/properties/a/definitions/n", "definitions": {"n": NUMBER}, "maximum": 1}, "1", "2"),
    ],
)
def test_older_drafts_lose_no_constraint(member, good, bad):
    schema = obj(a=member) | {"$schema": "http://json-schema.org/draft-04/schema#"}
    assert check(schema, f'{{"a": {good}}}').verdict == "valid"
    assert check(schema, f'{{"a": {bad}}}').verdict == "schema_mismatch"


def test_numbers_that_are_slow_to_divide_are_limited():
    schema = obj(a={"items": {"multipleOf": 0.7}}, b=TEXT)
    assert check(schema, '{"b": "%s", "a": [0.7, 7e400]}' % ("1e999 " * 99)).verdict == "valid"
    assert "more than 16 numbers" in check(schema, '{"a": [%s7]}' % ("7e-9999," * 17)).problem
