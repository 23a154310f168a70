"""Loading and rewriting. An input is a schema, and then values to try as arguments."""

import json

import jsonschema_rs

from fuzz.mutation import parse
from guarita.router.review import review_tools
from guarita.router.toolset import fit_response_schema, load_tools
from guarita.testing.refusals import schemas as refusals
from guarita.wire.errors import GatewayError
from tests.support.toolsets import endpoint, obj, shown, tool

TARGETS = {name: endpoint(name) for name in ("openai", "anthropic", "google", "qwen")}
TEXT, REFERENCE = {"type": "string", "maxLength": 9, "title": "T"}, {"$ref": "#/$defs/é"}
TUPLE = {"type": "array", "items": [TEXT], "additionalItems": False}
SEEDS = [
    [obj(["a"], a=TEXT, ç={"type": "integer", "exclusiveMinimum": 0}), {"a": "x"}, {"a": "x", "ç": 1}],
    [
        obj([], a=REFERENCE, b={"$ref": "#"}) | {"$defs": {"é": obj([], ç={"enum": [1, None]})}},
        {"a": {"ç": 1}, "b": {}},
    ],
    [{"oneOf": [obj(["k"], k={"const": "a"}, ç=TEXT), obj(k={"const": "b"})]}, {"k": "a"}, {"k": "b"}],
    [{"type": "array", "items": obj([], ç={"type": ["string", "null"], "default": None}), "uniqueItems": True}, [{}]],
    [obj([], a=TUPLE, b={"minimum": 1, "exclusiveMinimum": True}) | {"$schema": "a", "$id": "b"}, {"a": ["x"]}],
    [{"allOf": [obj(ç=TEXT)], "patternProperties": {"^x": TEXT}, "additionalProperties": True}, {"ç": "", "x": ""}],
    [
        obj([], a={"anyOf": [{"pattern": "^(?!b)", "format": "date"}, {"not": {}}], "$anchor": "a"}, b={"$ref": "#a"}),
        {},
    ],
    [{"if": obj(a={}), "then": {"dependentRequired": {"a": ["ç"]}}, "propertyNames": TEXT, "dependencies": {}}, {}],
]


def check(data):
    if given := parse(data, dict):
        for strict in (False, True):
            try:
                _check(given[0], given[1:], strict)
            except GatewayError as error:
                assert error.status == 400


def _check(schema, values, strict):
    source = json.dumps(tool("t", schema, strict=strict)).encode()
    review_tools([source], ())
    toolset = load_tools(b"[%b]" % source)
    plain = toolset.fit(TARGETS["qwen"])
    texts = [json.dumps(value) for value in values]
    valid = [text for text in texts if toolset.definitions[0].schema.light and _is_valid(toolset, text)]
    for name, target in TARGETS.items():
        fit_response_schema(json.dumps(schema).encode(), target.rules, strict)
        fitted = toolset.fit(target)
        _check_shown(name, fitted)
        for text in texts:
            checked = fitted.check("t", fitted.fit_arguments("t", text), repair=True)
            if text in valid and (text.startswith("{") or plain.wraps("t")):
                assert (checked.verdict, json.loads(checked.arguments)) == ("valid", json.loads(text))


def _is_valid(toolset, text):
    return toolset.definitions[0].schema.validator.is_valid(json.loads(text))


def _check_shown(name, fitted):
    """The provider's rules, as the strict fake has them, and every reference still leads somewhere."""
    schema = shown(fitted)
    refusals.object_root(schema, "t", unions=name == "qwen")
    if name == "anthropic":
        refusals.anthropic_input(schema, "t")
    if fitted.strict and name in ("openai", "anthropic"):
        getattr(refusals, f"{name}_strict")(schema, "t")
    schema.pop("$schema", None)
    assert jsonschema_rs.meta.is_valid(schema)
    try:
        load_tools(json.dumps([tool("t", schema)]).encode())
    except GatewayError as error:
        raise AssertionError(error.message) from None
