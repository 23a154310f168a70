"""JSON read with no guesses (duplicate keys, NaN) and no rounding."""

import json
import re
from collections import Counter
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw

CONTAINERS = (dict, list)
MAX_DEPTH = 100
MAX_EXTREME_NUMBERS = 16

_decode = msgspec.json.Decoder(float_hook=Decimal).decode
encode = msgspec.json.Encoder(decimal_format="number").encode
_SHAPES = bytes.maketrans(b"123456789E", b"000000000e")
_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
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
    _limit_depth(text)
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


def read_spelled(text: str, *, lenient: bool = False) -> Any:
    """The value to edit and `write` back. Numbers are `Raw`, so each keeps its spelling.

    With `lenient`, control characters inside strings are let through.
    """
    try:
        value = _spelled[lenient].decode(text)
    except RecursionError:
        raise BadJson(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise BadJson(str(error)) from None
    _limit_depth(text)
    return value


def write(value: Any) -> str:
    try:
        return encode(value).decode()
    except UnicodeError:
        raise BadJson("a string holds half of a surrogate pair") from None


def kind_of(value: Any) -> str:
    """The JSON type of a value from either reader. Integers are numbers."""
    return _KINDS.get(type(value), "number")


def _limit_depth(text: str) -> None:
    """`text` is well formed. Peeling its brackets is many times faster than walking its value."""
    if text.count("{") + text.count("[") <= MAX_DEPTH:
        return
    unescaped = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(MAX_DEPTH):
        if not (brackets := brackets.replace(b"[]", b"")):
            return
    raise BadJson(_TOO_DEEP)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise BadJson(f"the key {key[:100]!r} appears twice")
    return members


def _constant(word: str) -> Any:
    raise BadJson(f"{word} is not a JSON number")


_KINDS = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
_spelled = [
    json.JSONDecoder(object_pairs_hook=_object, parse_float=Raw, parse_int=Raw, parse_constant=_constant, strict=strict)
    for strict in (True, False)
]
