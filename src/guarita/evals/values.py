"""Expected values: what an unquoted YAML word means, and whether a real value is the one expected.

YAML's own guesses make `no` false, `007` seven and `12:30` 750. So an unquoted word stays as it was spelled until
something says what it should be: a parameter's schema, or the value that it is compared with.
"""

import inspect
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any

from guarita.agent.phrases import first_mention, fold

TRUTH = {"true": True, "yes": True, "on": True, "sim": True, "false": False, "no": False, "off": False, "não": False}
NULLS = ("", "~", "null", "Null", "NULL")

_NUMBER = re.compile(r"[-+]?([0-9]{1,99}(\.[0-9]{0,99})?|\.[0-9]{1,99})([eE][-+]?[0-9]{1,2})?")
_PADDED = re.compile(r"0[0-9]|\+")  # A postal code or a phone number.
# Looser than `never_claim`'s: there a doubt costs one correction, and here it would fail an honest answer.
_DENIED = re.compile(
    r"(?:\b(?:not|never|cannot|unable|whether|if|once|until|nao|nunca|nada|nenhuma?|nothing)|n't"
    # "No" only where English puts it: in "o pagamento no cartão" it means "on the".
    r"|(?:^|[^\w ] ?|\b(?:is|are|was|were|been|has|have|there's|that|and|but|so|see|shows|found) )no)"
    r"(?: [\w'#]+){0,6} $"
)


class Plain(str):
    """An unquoted YAML scalar."""

    __slots__ = ()


class Missing(Exception):
    """A path that leads nowhere. With `names`, it is for an attribute, which no run will add."""

    def __init__(self, part: str, names: Sequence[str] | None = None) -> None:
        self.part, self.names = part, names


class Undecided(Exception):
    """A predicate gave no answer. What it raised is only named, since its message may quote a secret."""


@dataclass(init=False)
class OneOf:
    values: tuple[Any, ...]

    def __init__(self, *values: Any) -> None:
        self.values = values


@dataclass
class Contains:
    text: str


def is_matcher(value: Any) -> bool:
    return isinstance(value, OneOf | Contains) or callable(value)


def typed(value: Any, schema: Any, root: Mapping[str, Any]) -> Any:
    """`value` with each `Plain` in it read as its schema says. Raises `ValueError` where that is a guess."""
    options = _options(schema, root)
    if isinstance(value, OneOf):
        return OneOf(*(typed(each, schema, root) for each in value.values))
    if isinstance(value, list):
        items: Any = next((option["items"] for option in options if "items" in option), {})
        return [typed(item, items, root) for item in value]
    if isinstance(value, Mapping):
        return {key: typed(item, _member(options, key), root) for key, item in value.items()}
    if not isinstance(value, Plain):
        return value
    kinds = {kind for option in options for kind in _kinds(option)}
    text = str(value)
    if text in NULLS and ("null" in kinds or not kinds):
        return None
    if text.lower() in TRUTH and ("boolean" in kinds or not kinds):
        if text.lower() not in ("true", "false") and ("string" in kinds or not kinds):
            raise ValueError(f'{text} could be text or a truth value. Write true, false or "{text}".')
        return TRUTH[text.lower()]
    numeric = not kinds.isdisjoint(("integer", "number"))
    if _NUMBER.fullmatch(text) and (numeric or not kinds):
        if _PADDED.match(text) and (not numeric or "string" in kinds):
            return text
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return text


def _options(schema: Any, root: Mapping[str, Any], depth: int = 0) -> list[Mapping[str, Any]]:
    if not isinstance(schema, Mapping) or depth > 8:
        return []
    inner = [part for keyword in ("anyOf", "oneOf", "allOf") for part in schema.get(keyword, ())]
    if "$ref" in schema:
        inner.append(root.get("$defs", {}).get(schema["$ref"].rpartition("/")[2]))
    return [schema, *(option for part in inner for option in _options(part, root, depth + 1))]


def _member(options: list[Mapping[str, Any]], key: str) -> Any:
    found = (option.get("properties", {}).get(key) or option.get("additionalProperties") for option in options)
    return next(filter(None, found), {})


def _kinds(option: Mapping[str, Any]) -> list[str]:
    names = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
    kinds = option.get("type") or [names.get(type(each), "object") for each in option.get("enum", ())]
    return [kinds] if isinstance(kinds, str) else kinds


def same(expected: Any, actual: Any) -> bool:
    """A mapping needs only the keys that it states."""
    if isinstance(expected, OneOf):
        return any(same(each, actual) for each in expected.values)
    if isinstance(expected, Contains):
        return isinstance(actual, str) and fold(expected.text) in fold(actual)
    if callable(expected):
        if inspect.iscoroutinefunction(expected):  # Its coroutine would count as true.
            raise Undecided("is async, which only `check` may be")
        try:
            return bool(expected(actual))
        except Exception as error:  # The user's own code, on whatever a model brought about.
            raise Undecided(f"raised {type(error).__name__}") from None
    if isinstance(expected, Mapping):
        try:
            return all(same(item, _step(actual, str(key))) for key, item in expected.items()) and bool(
                expected or actual == {}
            )
        except Missing:
            return False
    if isinstance(expected, list | tuple):
        if isinstance(actual, set | frozenset):
            return len(expected) == len(actual) and all(any(same(e, a) for a in actual) for e in expected)
        return isinstance(actual, list | tuple) and len(expected) == len(actual) and all(map(same, expected, actual))
    if isinstance(actual, Enum) and not isinstance(expected, Enum):
        actual = actual.value
    if isinstance(actual, bool):
        return actual is (TRUTH.get(expected.lower()) if isinstance(expected, Plain) else expected)
    if isinstance(actual, int | float | Decimal):
        return bool(_NUMBER.fullmatch(str(expected))) and Decimal(str(expected)) == Decimal(str(actual))
    if actual is None:
        return expected is None or (isinstance(expected, Plain) and expected in NULLS)
    if isinstance(expected, str):
        return expected == str(actual) or (isinstance(actual, date | time) and expected == actual.isoformat())
    return bool(expected == actual)


def at_path(value: Any, path: str) -> Any:
    for part in path.split("."):
        value = _step(value, part)
    return value


def _step(value: Any, part: str) -> Any:
    if isinstance(value, Mapping):
        for key in (part, *([int(part)] if part.isdecimal() else [])):
            if key in value:
                return value[key]
    elif isinstance(value, list | tuple) and re.fullmatch(r"-?[0-9]+", part):
        if -len(value) <= int(part) < len(value):
            return value[int(part)]
        raise Missing(part)
    elif hasattr(value, part) and not callable(found := getattr(value, part)):
        return found
    sized = isinstance(value, Mapping | list | tuple | set | frozenset)
    if sized and part == "length":
        return len(value)
    if value is None or isinstance(value, Mapping):
        raise Missing(part)
    names = [name for name in dir(value) if name[0] != "_" and not callable(getattr(type(value), name, None))]
    raise Missing(part, ["length"] if sized else names)


def mentions(text: str, phrases: Iterable[str], *, unless_denied: bool = False) -> str | None:
    found = first_mention(text, phrases, _DENIED if unless_denied else None)
    return found.phrase if found else None
