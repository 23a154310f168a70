"""Where JSON Schema, in any draft, keeps schemas inside a schema."""

from collections.abc import Iterator
from typing import Any

Node = dict[str, Any]

REFERENCES = ("$ref", "$dynamicRef")
DEFINITIONS = frozenset({"$defs", "definitions"})
COMBINATORS = ("anyOf", "oneOf", "allOf")
# These apply to the very value that their schema applies to.
IN_PLACE = frozenset({*COMBINATORS, "not", "if", "then", "else", "dependentSchemas", "dependencies"})
FOR_MEMBERS = frozenset({"properties", "patternProperties", "additionalProperties", "unevaluatedProperties"})
FOR_ITEMS = frozenset({"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"})
APPLICATORS = IN_PLACE | FOR_MEMBERS | FOR_ITEMS | {"propertyNames"}
HOLDERS = APPLICATORS | DEFINITIONS
# These hold schemas by name. The others hold one, or a list.
BY_NAME = DEFINITIONS | {"properties", "patternProperties", "dependentSchemas", "dependencies"}
IDENTIFIERS = frozenset({"$schema", "$id", "$anchor", "$dynamicAnchor"})
ASSERTIONS = frozenset(
    {"type", "enum", "const", "required", "dependentRequired", "minProperties", "maxProperties"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"minLength", "maxLength", "pattern", "format"}
    | {"minItems", "maxItems", "uniqueItems", "minContains", "maxContains"}
)
EXCLUSIVE_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
CONSTRAINTS = ASSERTIONS | APPLICATORS | set(REFERENCES)


def subschemas(node: Node, keywords: frozenset[str]) -> Iterator[Node]:
    """The schemas directly under these keywords, in the order written. `true` and `false` are left out."""
    for keyword, held in node.items():
        if keyword in keywords:
            if type(held) is not dict:
                members = held if type(held) is list else ()
            else:
                members = held.values() if keyword in BY_NAME else (held,)  # type: ignore[assignment]
            for member in members:
                if type(member) is dict:
                    yield member


def types_of(node: Node) -> list[str]:
    named = node.get("type", [])
    return [named] if type(named) is str else named
