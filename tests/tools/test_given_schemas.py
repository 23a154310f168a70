"""Tools whose parameters are a JSON Schema."""

import pytest

from guarita import DefinitionError, Toolbox, anyone, tool
from tests.support.refunds import ANA, calls

LINE = {"type": "object", "properties": {"sku": {"type": "string"}, "count": {"type": "integer", "default": 1}}}
REF = {"$ref": "#/$defs/Line"}


async def received(schema, arguments):
    """What the function got, or None where it did not run."""
    got = []
    echo = tool.read(authorize=anyone, name="echo", parameters=schema)(lambda **given: got.append(given))
    [call] = (await Toolbox([echo]).flow(principal=ANA).run(calls(("echo", arguments)))).calls
    assert call.outcome == ("ok" if got else "invalid_arguments")
    return got[0] if got else None


def holding(value):
    return {"properties": {"it": value}, "$defs": {"Line": LINE}}


@pytest.mark.parametrize("kind", [{"type": "string", "default": "full"}, {"type": "string"}])
async def test_a_default_is_authorized_and_makes_no_second_action(sqlite_url, kind):
    judged, paid = [], []

    def allow(ctx, kind):
        judged.append(kind)
        return True

    @tool.write(authorize=allow, same_action=["kind"], confirm=False, parameters={"properties": {"kind": kind}})
    def credit(kind="full"):
        paid.append(kind)

    async with Toolbox([credit], database=sqlite_url) as toolbox:
        await toolbox.flow(principal=ANA).run(calls(("credit", {}), ("credit", {"kind": "full"})))
    assert (judged, paid) == (["full", "full"], ["full"])


@pytest.mark.parametrize("line", [LINE, REF, {"allOf": [REF]}, {"anyOf": [REF, {"type": "null"}]}])
async def test_nested_objects_are_closed_and_get_their_defaults(line):
    schema = holding({"type": "array", "items": line})
    assert await received(schema, {"it": [{"sku": "a"}, {"count": 2}]}) == {
        "it": [{"sku": "a", "count": 1}, {"count": 2}]
    }
    assert await received(schema, {"it": [{"sku": "a", "admin": True}]}) is None


async def test_a_default_that_breaks_its_schema_is_left_out():
    schema = {"properties": {"a": {"type": "string", "default": None}, "b": {"default": 2}}}
    assert await received(schema, {}) == {"b": 2}


@pytest.mark.parametrize(
    ("schema", "fits", "extra"),
    [
        ({"type": "object"}, {}, {"x": 1}),
        ({"required": ["a"]}, {"a": 1}, {"a": 1, "x": 1}),
        ({"allOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}, {"a": 1, "b": 1}, {"a": 1, "x": 1}),
        ({"oneOf": [{"properties": {"a": {}}, "required": ["a"]}, {"required": ["b"]}]}, {"b": 1}, {"b": 1, "x": 1}),
        ({"patternProperties": {"^a": {}}}, {"ab": 1}, {"x": 1}),
        ({"properties": {"next": {"$ref": "#"}}}, {"next": {"next": {}}}, {"next": {"next": {"x": 1}}}),
        (holding({"type": "object"}), {"it": {"free": 1}}, {"x": 1}),
        ({"additionalProperties": {"properties": {"a": {}}}}, {"any": {"a": 1}}, {"any": {"x": 1}}),
    ],
)
async def test_a_field_that_no_part_lists_is_refused(schema, fits, extra):
    assert await received(schema, fits) == fits
    assert await received(schema, extra) is None


@pytest.mark.parametrize(
    ("rule", "written", "value"),
    [
        ({"type": "integer"}, "1.0", 1),
        ({"type": "integer"}, "9007199254740993.0", 9007199254740993),
        ({"type": "integer"}, "0e999999999", 0),
        ({"type": "integer"}, "1.0000000000000000001", None),
        ({"type": "number", "multipleOf": 0.01, "maximum": 19.99}, "19.99", 19.99),
        ({"type": "number", "multipleOf": 0.01}, "19.991", None),
        ({"type": "number"}, "12345678901234567.89", None),
        ({"type": "number"}, "1e-999", None),
        ({"type": "string", "format": "date"}, '"2027-02-30"', None),
    ],
)
async def test_a_value_arrives_as_written_or_not_at_all(rule, written, value):
    got = await received(holding(rule), f'{{"it":{written}}}')
    assert repr(got) == repr(None if value is None else {"it": value})


@pytest.mark.parametrize("pattern", [r"^[\w-.]+$", r"^a\Z", r"(?i)^A$", r"^(?!\.)a$"])
async def test_patterns_are_read_as_the_gateway_reads_them(pattern):
    schema = holding({"type": "string", "pattern": pattern})
    assert await received(schema, {"it": "a"}) == {"it": "a"}
    assert await received(schema, {"it": "a!"}) is None


async def test_a_pattern_that_was_not_checked_lets_nothing_through():
    assert await received(holding({"pattern": r"^(?=a)(a+)+\1$"}), {"it": "a" * 5000 + "!"}) is None
    with pytest.raises(DefinitionError, match="not a usable JSON Schema"):
        await received(holding({"pattern": "("}), {})
