"""The refusal itself, and the checks that every provider makes in its own words."""

import re
from collections.abc import Collection, Iterable

from guarita.testing.request import Json


class Refusal(Exception):
    def __init__(self, message: str, status: int = 400, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.status = status
        self.code = code
        self.param = param


class UnknownField(Refusal):
    def __init__(self, param: str) -> None:
        super().__init__(f"Unknown parameter: '{param}'.", code="unknown_parameter", param=param)


def require(condition: object, message: str, param: str | None = None) -> None:
    if not condition:
        raise Refusal(message, param=param)


def forbid(condition: object, message: str, param: str | None = None) -> None:
    require(not condition, message, param)


def only(value: Json, fields: str, where: str = "") -> None:
    """`fields` lists, with spaces between, all that `value` may hold."""
    for name in sorted(value.keys() - fields.split()):
        raise UnknownField(f"{where}.{name}" if where else name)


def one_of(value: object, allowed: Collection[object], param: str) -> None:
    require(value in allowed, f"Unsupported value for '{param}': {value!r}. Supported: {list(allowed)}.", param)


def matches(value: str, pattern: str, param: str) -> None:
    require(re.fullmatch(pattern, value), f"Invalid '{param}': {value!r} does not match '^{pattern}$'.", param)


def within(value: float | None, low: float, high: float, param: str) -> None:
    require(value is None or low <= value <= high, f"Invalid '{param}': {value} is not in {low} to {high}.", param)


def unique(values: Iterable[str], what: str) -> None:
    seen = set()
    for value in values:
        forbid(value in seen, f"{what} must be unique, and {value!r} is repeated.")
        seen.add(value)
