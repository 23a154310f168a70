"""The schemas that providers refuse."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

from guarita.testing.refusals.base import Refusal, forbid, matches, only, require
from guarita.testing.request import Json

_MAPS = ("properties", "$defs", "definitions", "patternProperties")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLES = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
_NEVER_STRICT = {
    *("oneOf", "not", "if", "patternProperties", "propertyNames", "minProperties", "maxProperties", "uniqueItems"),
    *("contains", "unevaluatedProperties", "unevaluatedItems", "dependentRequired", "dependentSchemas"),
}
_BOUNDS = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "maxItems"),
}
_OPENAPI = (
    "type nullable title description format enum default example anyOf items minItems maxItems properties required "
    "propertyOrdering minProperties maxProperties minLength maxLength pattern minimum maximum"
)


def nodes(schema: Any, depth: int = 1) -> Iterator[tuple[Json, int]]:
    """Each subschema, with the number of objects that it is nested in."""
    if not isinstance(schema, dict):
        return
    yield schema, depth
    for key in _MAPS:
        for child in schema.get(key, {}).values():
            yield from nodes(child, depth + (key == "properties"))
    for child in [child for key in _LISTS for child in schema.get(key, ())] + [schema.get(key) for key in _SINGLES]:
        yield from nodes(child, depth)


def object_root(schema: Json, where: str, *, unions: bool = False) -> None:
    require(schema.get("type") == "object", f"{where}: the schema must have type 'object' at its root.")
    union = schema.keys() & {"oneOf", "anyOf", "allOf"}
    forbid(union and not unions, f"{where}: oneOf, allOf and anyOf are not supported at the top level.")
    for node, _ in nodes(schema):
        if "$ref" in node:
            _resolve(schema, node["$ref"], where)


def openai_strict(schema: Json, where: str) -> None:
    object_root(schema, where)
    count = 0
    for node, depth in nodes(schema):
        _strict_node(node, where, _NEVER_STRICT | {"allOf"}, _FORMATS)
        properties = node.get("properties", {})
        count += len(properties)
        forbid(properties and depth > 10, f"{where}: more than 10 levels of nesting.")
        require(set(node.get("required", ())) == set(properties), f"{where}: 'required' must list every property.")
        forbid(_has_type(node, "array") and "items" not in node, f"{where}: array schema missing items.")
        forbid(re.search(r"\(\?<?[=!]", node.get("pattern", "")), f"{where}: regex lookaround is not supported.")
        if "$ref" in node:
            forbid(node.keys() - {"$ref"}, f"{where}: $ref cannot have keywords beside it.")
            matches(node["$ref"], r"#(/(\$defs|definitions)/[^/]+)?", f"{where}.$ref")
    forbid(count > 5000, f"{where}: more than 5000 properties.")


def anthropic_input(schema: Json, where: str) -> None:
    object_root(schema, where)
    # Without `$schema` the library takes it for draft 2020-12, as Anthropic does whatever it says.
    valid = jsonschema_rs.meta.is_valid({key: value for key, value in schema.items() if key != "$schema"})
    require(valid, f"{where}: JSON schema is invalid. It must match JSON Schema draft 2020-12.")
    for node, _ in nodes(schema):
        for name in node.get("properties", ()):
            matches(name, "[a-zA-Z0-9_.-]{1,64}", f"{where}.properties")


def anthropic_strict(schema: Json, where: str) -> tuple[int, int]:
    """Returns how many parameters are optional and how many are unions, which are limited for each request."""
    optional = unions = 0
    for node, _ in nodes(schema):
        _strict_node(node, where, _NEVER_STRICT | _BOUNDS, _FORMATS | {"uri"})
        forbid(node.get("minItems", 0) > 1, f"{where}: 'minItems' values other than 0 or 1 are not supported.")
        properties = node.get("properties", {})
        optional += len(properties.keys() - node.get("required", ()))
        unions += sum("anyOf" in child or isinstance(child.get("type"), list) for child in properties.values())
    _no_recursion(schema, schema, (), set(), where)
    return optional, unions


def openapi(schema: Json, where: str) -> None:
    """The subset that Gemini's `parameters` and `responseSchema` take."""
    for node, _ in nodes(schema):
        only(node, _OPENAPI, where)
        require(isinstance(node.get("type", ""), str), f"{where}.type: Proto field is not repeating.")
        require(all(isinstance(value, str) for value in node.get("enum", ())), f"{where}.enum: only strings.")


def _strict_node(node: Json, where: str, banned: set[str], formats: set[str]) -> None:
    forbid(node.keys() & banned, f"{where}: {sorted(node.keys() & banned)} is not permitted in strict mode.")
    require(node.keys() & {"type", "$ref", "anyOf", "allOf", "enum", "const"}, f"{where}: schema must have a type.")
    require(node.get("format") in {None, *formats}, f"{where}: {node.get('format')!r} is not a valid format.")
    if _has_type(node, "object"):
        require(node.get("additionalProperties") is False, f"{where}: 'additionalProperties' must be false.")


def _has_type(node: Json, name: str) -> bool:
    types = node.get("type")
    return name in types if isinstance(types, list) else types == name


def _resolve(root: Json, reference: str, where: str) -> Any:
    require(reference.startswith("#"), f"{where}: reference {reference!r} is not local.")
    target: Any = root
    try:
        for step in unquote(reference).split("/")[1:]:
            target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, ValueError):
        raise Refusal(f"{where}: reference {reference!r} was not found in the schema.") from None
    return target


def _no_recursion(root: Json, schema: Json, path: tuple[str, ...], clear: set[str], where: str) -> None:
    for node, _ in nodes(schema):
        reference = node.get("$ref")
        if reference is not None and reference not in clear:
            forbid(reference in path, f"{where}: recursive schemas are not supported in strict mode.")
            _no_recursion(root, _resolve(root, reference, where), (*path, reference), clear, where)
            clear.add(reference)
