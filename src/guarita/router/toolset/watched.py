"""Two keywords whose cost the validator does not bound, written so that it is."""

from contextvars import ContextVar
from decimal import Decimal
from time import thread_time
from typing import Any

from guarita.router.toolset.patterns import pattern_for

_PATTERN_SECONDS = 0.1


class Watch:
    """The time left for patterns in one call, and whether any went unchecked."""

    def __init__(self) -> None:
        self.deadline = thread_time() + _PATTERN_SECONDS
        self.unchecked = False


watch: ContextVar[Watch] = ContextVar("watch")


class _Pattern:
    def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: list[str | int]) -> None:
        self._pattern = pattern_for(value)

    def validate(self, instance: Any) -> None:
        if type(instance) is not str:
            return
        current = watch.get()
        matches = self._pattern.matches(instance) if thread_time() < current.deadline else None
        if matches is None:
            current.unchecked = True
        elif not matches:
            raise ValueError(f'"{instance[:100]}" does not match "{self._pattern.source}"')


class _UniqueItems:
    """The validator's own compares every pair of numbers that round to the same float, which can take minutes."""

    def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: list[str | int]) -> None:
        self._asked = value is True

    def validate(self, instance: Any) -> None:
        if self._asked and type(instance) is list:
            identity = hex if set(map(type, instance)) == {int} else _identity
            if len(set(map(identity, instance))) < len(instance):
                raise ValueError("the list has an item more than once")


def _identity(value: Any) -> Any:
    if type(value) is dict:
        return frozenset((key, _identity(member)) for key, member in value.items())
    if type(value) is list:
        return tuple(map(_identity, value))
    if type(value) in (int, float, Decimal):
        number = Decimal(value)
        digits = str(number).partition("E")[0].replace(".", "").lstrip("-").strip("0")
        # As bytes: no JSON string equals them, and unlike a number's their hash cannot be chosen.
        return f"{number.is_signed()} {digits} {number.adjusted()}".encode() if digits else b"0"
    return value


WATCHED_KEYWORDS: dict[str, Any] = {"pattern": _Pattern, "uniqueItems": _UniqueItems}
