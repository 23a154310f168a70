"""JSON read with no guesses (duplicate keys, NaN) and no rounding."""

import json
import re
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw

MAX_DEPTH = 100
MAX_EXTREME_NUMBERS = 16

_decode = msgspec.json.Decoder(float_hook=Decimal).decode
encode = msgspec.json.Encoder(decimal_format="number").encode
_SHAPES = bytes.maketrans(b"123456789E", b"000000000e")
_STRING_OR_EXTREME = re.compile(r'"(?:[^"\\]++|\\.)*+"|([eE][+-]?\d{3,}|\d{60,})|\d+')
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


class BadJson(ValueError):
    """The message completes "not valid JSON: ..."."""


def read(text: str) -> Any:
    """The value to validate. Fractions are `Decimal`."""
    try:
        value = _decode(text)
    except RecursionError:
        raise BadJson(_TOO_DEEP) from None
    except ArithmeticError:
        raise BadJson("a number is out of range") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadJson(str(error).removeprefix("JSON is malformed: ")) from None
    if len(text) > 2 * MAX_DEPTH and text.count("{") + text.count("[") > MAX_DEPTH:
        _limit_depth(value)
    # A repeated key takes its colon with it, and only an escaped colon could make up the count.
    if text.count(":") != encode(value).count(b":") or "\\u003a" in text or "\\u003A" in text:
        read_spelled(text)
    return value


def read_arguments(text: str) -> Any:
    """As `read`, with a limit on numbers such as 7e-9999, each of which takes milliseconds to validate exactly."""
    value = read(text)
    if len(text) < 6 * MAX_EXTREME_NUMBERS:
        return value
    shapes = text.encode().translate(_SHAPES, b"+-")
    suspect = b"0e000" in shapes or b"0" * 60 in shapes
    if suspect and sum(map(bool, _STRING_OR_EXTREME.findall(text))) > MAX_EXTREME_NUMBERS:
        raise BadJson(f"it has more than {MAX_EXTREME_NUMBERS} numbers of 60 digits or with a three-digit exponent")
    return value


def read_spelled(text: str) -> Any:
    """The value to edit and `write` back. Numbers are `Raw`, so each keeps its spelling.

    Line breaks inside strings are let through: `read` is the judge of what is valid.
    """
    try:
        value = _spelled.decode(text)
    except RecursionError:
        raise BadJson(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise BadJson(str(error)) from None
    if text.count("{") + text.count("[") > MAX_DEPTH:
        _limit_depth(value)
    return value


def write(value: Any) -> str:
    try:
        return encode(value).decode()
    except UnicodeError:
        raise BadJson("a string holds half of a surrogate pair") from None


def kind_of(value: Any) -> str:
    """The JSON type of a value from either reader. Integers are numbers."""
    return _KINDS.get(type(value), "number")


def _limit_depth(value: Any) -> None:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        members = (held.values() if type(held) is dict else held for held in level)
        level = [member for group in members for member in group if type(member) in (dict, list)]
        if not level:
            return
    raise BadJson(_TOO_DEEP)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise BadJson(f"the key {key[:100]!r} appears twice")
        members[key] = value
    return members


def _constant(word: str) -> Any:
    raise BadJson(f"{word} is not a JSON number")


_KINDS = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
_spelled = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=Raw, parse_int=Raw, parse_constant=_constant, strict=False
)
