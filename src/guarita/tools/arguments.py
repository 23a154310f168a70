"""From the text that a model wrote to values that a tool can trust.

JSON Schema checks types, and pydantic then checks values and converts them. pydantic's strict mode alone is not
enough: it takes `true` for `Literal[1]` and "0" for a date, and refuses every date behind a normaliser.
"""

import copy
import json
import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import jsonschema_rs
from pydantic import TypeAdapter, ValidationError

from guarita.tools.schemas import Schema, subschemas

# A schema that states a larger `maxLength` or `maxItems` raises these for its tool.
MAX_STRING = 10_000
MAX_ITEMS = 1_000
MAX_TEXT = 100_000
MAX_DEPTH = 32

_PROBLEMS_SHOWN = 8
_VALUE_RULES = ("pattern", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "multipleOf")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")


class InvalidArguments(Exception):
    """Its text tells the model what to correct."""


class Parameters:
    """A tool's parameters, from its signature or from a given schema."""

    _validator: jsonschema_rs.Validator

    def __init__(self, schema: Schema, names: Iterable[str], decoder: json.JSONDecoder) -> None:
        self.schema, self.names, self._decoder = schema, list(names), decoder
        nodes = list(subschemas(schema))
        self._max_string = max(MAX_STRING, *(node.get("maxLength", 0) for node in nodes))
        self._max_items = max(MAX_ITEMS, *(node.get("maxItems", 0) for node in nodes))
        self._max_text = MAX_TEXT * max(self._max_string // MAX_STRING, self._max_items // MAX_ITEMS)
        self.has_secrets = any(node.get("format") == "password" for node in nodes)  # As a `SecretStr` has.

    def parse(self, text: str) -> dict[str, Any]:
        if len(text) > self._max_text:
            raise InvalidArguments(f"The arguments are longer than {self._max_text} characters.")
        try:
            values = self._decoder.decode(text) if text and not text.isspace() else {}
        except RecursionError:
            raise InvalidArguments(f"The arguments are nested more than {MAX_DEPTH} deep.") from None
        except (ValueError, ArithmeticError) as error:
            problem = error if isinstance(error, json.JSONDecodeError) else "a number is too large"
            raise InvalidArguments(f"The arguments are not valid JSON: {problem}.") from None
        if not isinstance(values, dict):
            raise InvalidArguments("The arguments must be one JSON object.")
        self._check_size(values, ())
        return values

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def as_json(self, values: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def _check_schema(self, values: dict[str, Any]) -> None:
        if not self._validator.is_valid(values):
            errors = (cause for error in self._validator.iter_errors(values) for cause in _causes(error))
            raise invalid((error.instance_path, _explain(error)) for error in errors)

    def _check_size(self, value: Any, path: tuple[str | int, ...]) -> None:
        if isinstance(value, str):
            if len(value) > self._max_string:
                raise invalid([(path, f"is longer than {self._max_string} characters")])
            if _NOT_TEXT.search(value):
                raise invalid([(path, "holds a NUL or half a surrogate pair")])
        elif isinstance(value, Decimal):
            if value.is_finite() and abs(value.adjusted()) > 400:  # "1e999999999" is a gigabyte once written out.
                raise invalid([(path, "is out of range")])
        elif isinstance(value, dict | list | tuple | set | frozenset):
            if len(path) >= MAX_DEPTH:
                raise InvalidArguments(f"The arguments are nested more than {MAX_DEPTH} deep.")
            if len(value) > self._max_items:
                raise invalid([(path, f"has more than {self._max_items} items")])
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                self._check_size(key, path)
                self._check_size(item, (*path, key))


class TypedParameters(Parameters):
    def __init__(self, schema: Schema, adapter: TypeAdapter[dict[str, Any]], names: Iterable[str]) -> None:
        super().__init__(schema, names, _EXACT)
        self._adapter = adapter
        self._may_have_decimals = any(node.get("type") == "number" for node in subschemas(schema))
        dated = {name: lambda text: bool(_DATE.match(text)) for name in ("date", "date-time")}
        self._validator = jsonschema_rs.validator_for(
            _types_only(schema), offline=True, validate_formats=True, formats=dated
        )

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        self._check_schema(values)
        try:
            valid = self._adapter.validate_python(values, strict=False, extra="forbid")
        except ValidationError as error:
            raise invalid((item["loc"], item["msg"].removeprefix("Value error, ")) for item in error.errors()) from None
        if self._may_have_decimals:
            self._check_size(self._adapter.dump_python(valid, warnings=False), ())
        return valid

    def as_json(self, values: dict[str, Any]) -> dict[str, Any]:
        plain: dict[str, Any] = self._adapter.dump_python(values, mode="json", warnings=False)
        return plain


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) != len(pairs):
        repeated = next(key for (key, _), kept in zip(pairs, [*values, None], strict=False) if key != kept)
        raise InvalidArguments(f"The key {json.dumps(repeated[:80])} is given twice.")
    return values


def _float(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise InvalidArguments(f"{text[:40]} is not a finite number.")
    return number


def _exact(text: str) -> float | Decimal:
    """Digits that a float would lose are kept, for a `Decimal` parameter."""
    number = _float(text)
    return number if len(text) < 16 or Decimal(repr(number)) == Decimal(text) else Decimal(text)


def _plain(text: str) -> int | float:
    """The number that was written, or a refusal: never a neighbour of it."""
    number, written = _float(text), Decimal(text)
    if written == written.to_integral_value():
        return int(written) if written else 0
    if Decimal(repr(number)) != written:
        raise InvalidArguments(f"{text[:40]} cannot be held exactly. Use at most 15 significant digits.")
    return number


PLAIN = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_float, parse_float=_plain)
_EXACT = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_float, parse_float=_exact)


def _types_only(schema: Schema) -> Schema:
    """Rules about values are left to pydantic, which applies them after any normaliser."""
    schema = copy.deepcopy(schema)
    for node in list(subschemas(schema)):
        for keyword in (*_VALUE_RULES, *_BOUNDS, *(("enum", "const") if node.get("type") == "string" else ())):
            node.pop(keyword, None)
        if node.get("format") not in ("date", "date-time"):
            node.pop("format", None)
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
    return schema


def _causes(error: jsonschema_rs.ValidationError) -> list[jsonschema_rs.ValidationError]:
    """Of a union's branches, the one that came nearest."""
    branches = getattr(error.kind, "context", None)
    if not branches or not all(branches):
        return [error]
    depth = len(error.instance_path)
    nearest = min(branches, key=lambda b: (b[0].kind.name == "type" and len(b[0].instance_path) == depth, len(b)))
    return [cause for inner in nearest for cause in _causes(inner)]


def _explain(error: jsonschema_rs.ValidationError) -> str:
    """The library's message begins with the value, which may be long or sensitive."""
    shown = json.dumps(error.instance, ensure_ascii=False, separators=(",", ":"), default=str)
    return error.message.replace(shown, "the value", 1) if error.message.startswith(shown) else error.message


def invalid(problems: Iterable[tuple[Sequence[str | int], str]]) -> InvalidArguments:
    lines = []
    for _, (path, problem) in zip(range(_PROBLEMS_SHOWN), problems, strict=False):
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
        lines.append(f"{place[:100]}: {problem[:400]}" if place else problem[:400])
    return InvalidArguments("; ".join(lines))
