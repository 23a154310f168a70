import json

import jsonschema_rs
from hypothesis import given, settings
from hypothesis import strategies as st

from guarita.testing.refusals import schemas as refusals
from guarita.wire.errors import GatewayError
from tests.support.toolsets import fit, obj, shown

STYLES = ["openai", "anthropic", "google", "qwen"]
NAMES = st.sampled_from(["a", "b", "value", "ç", "c", "x y", "$ref", "properties", "n" * 70])
NUMBERS = st.sampled_from(["0.10", "1e400", "-0", "1E+2", "123456789012345678901234567890", "7"])
# Each is a schema and the text of a value that fits it.
LEAVES = st.one_of(
    st.tuples(st.just({"type": "number"}), NUMBERS),
    st.tuples(st.just({"type": "string", "maxLength": 9}), st.sampled_from(['"12"', '"[1]"', '"null"', '"ç:"'])),
    st.tuples(st.just({"type": ["boolean", "null"], "default": None}), st.sampled_from(["true", "null"])),
    st.sampled_from([({"const": "k"}, '"k"'), ({"enum": [1, 2]}, "2"), ({}, '{"ç":null}')]),
)


def as_object(members):
    schema = obj([name for name, (_, use) in members.items() if use == "required"])
    schema["properties"] = {name: member for name, ((member, _), _) in members.items()}
    written = (f'"{name}":{text}' for name, ((_, text), use) in members.items() if use != "absent")
    return schema, "{" + ",".join(written) + "}"


def extend(inner):
    uses = st.sampled_from(["required", "present", "absent"])
    return st.one_of(
        st.dictionaries(NAMES, st.tuples(inner, uses), min_size=1, max_size=3).map(as_object),
        inner.map(lambda each: ({"type": "array", "items": each[0]}, f"[{each[1]}]")),
        inner.map(lambda each: ({"type": "object", "additionalProperties": each[0]}, f'{{"ç":{each[1]}}}')),
        st.tuples(inner, inner).map(lambda two: ({"anyOf": [two[0][0], two[1][0]]}, two[1][1])),
    )


def with_references(schema):
    definitions = {}

    def hoist(node):
        if "properties" in node:
            node = node | {"properties": {name: hoist(member) for name, member in node["properties"].items()}}
        definitions[f"é{len(definitions)}"] = node
        return {"$ref": f"#/$defs/é{len(definitions) - 1}"}

    return hoist(schema) | {"$defs": definitions}


def spelled(text):
    return json.loads(text, parse_float=lambda digits: ("n", digits), parse_int=lambda digits: ("n", digits))


CALLS = extend(st.recursive(LEAVES, extend, max_leaves=6))


@settings(max_examples=400)
@given(CALLS, st.sampled_from(STYLES), st.booleans(), st.booleans())
def test_fit_then_restore_is_the_identity_and_a_valid_call_is_never_repaired(call, target, strict, referring):
    schema, text = call
    fitted = fit(with_references(schema) if referring else schema, target, strict)
    if not text.startswith("{") and not fitted.wraps("t"):
        return
    checked = fitted.check("t", fitted.fit_arguments("t", text), repair=True)
    assert (checked.verdict, checked.changes) == ("valid", ())
    assert spelled(checked.arguments) == spelled(text)
    if not fitted.must_hold("t"):
        assert checked.arguments == text

    refusals.object_root(shown(fitted), "t")
    if target == "anthropic":
        refusals.anthropic_input(shown(fitted), "t")
    if fitted.strict and target in ("openai", "anthropic"):
        getattr(refusals, f"{target}_strict")(shown(fitted), "t")


KEYWORDS = st.sampled_from(
    "type properties items prefixItems required anyOf oneOf allOf not $ref $defs definitions $id $schema enum const "  # noqa: SIM905
    "additionalProperties pattern patternProperties minimum exclusiveMinimum minLength multipleOf format default "
    "description dependencies dependentRequired uniqueItems if $anchor additionalItems propertyNames a ç".split()
)
WORDS = st.sampled_from(["object", "array", "string", "#", "#/$defs/a", "#/properties/a", "#a", "a", "ç", "(?=a)"])
JUNK = st.recursive(
    WORDS | st.sampled_from([None, True, False, 0, 1, 1.5, 10**30, {}]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=500)
@given(st.dictionaries(KEYWORDS, JUNK, max_size=3), JUNK, st.booleans())
def test_any_schema_is_refused_or_served_and_any_call_gets_a_verdict(schema, value, strict):
    try:
        fits = [fit(schema, target, strict) for target in STYLES]
    except GatewayError as error:
        assert error.status == 400
        return
    for fitted in fits:
        assert shown(fitted)["type"] == "object"
        checked = fitted.check("t", fitted.fit_arguments("t", json.dumps(value)), repair=True)
        assert (checked.problem is None) == (checked.verdict in ("valid", "repaired"))
    assert jsonschema_rs.meta.is_valid(shown(fits[1]) | {"$schema": "https://json-schema.org/draft/2020-12/schema"})
