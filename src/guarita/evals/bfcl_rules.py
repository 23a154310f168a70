"""Whether a call is one of a BFCL case's possible answers, by the leaderboard's rules for Python.

An answer gives each parameter a list of accepted values, in which "" means that it may be left out. The rules are
kept with their oddities, because a score is only worth comparing if it is reached the same way.
"""

from collections.abc import Mapping, Sequence
from typing import Any

Json = Mapping[str, Any]

TYPES: dict[str, type] = {
    "string": str,
    "any": str,
    "integer": int,
    "float": float,
    "boolean": bool,
    "array": list,
    "tuple": list,
    "dict": dict,
}
_IGNORED = str.maketrans("'", '"', " ,./-_*^")


def mismatch(parameters: Json, arguments: Json, answer: Json) -> str | None:
    """Why the arguments are not the answer, if they are not."""
    declared = parameters.get("properties", {})
    for name in (*parameters.get("required", ()), *(name for name in answer if "" not in answer[name])):
        if name not in arguments:
            return f"{name} is missing"
    for name, value in arguments.items():
        if name not in declared or name not in answer:
            return f"{name} is not expected"
        if not _accepts(declared[name], value, answer[name]):
            return f"{name} is {value!r}, not one of {answer[name]!r}"
    return None


def _accepts(schema: Json, value: Any, accepted: Sequence[Any]) -> bool:
    kind: Any = TYPES[schema["type"]]
    inner = TYPES.get(schema.get("items", {}).get("type")) if kind is list else None
    if kind is float and type(value) is int and abs(value) < 10**300:
        value = float(value)
    # An answer of another type than the schema's stands for a variable's name, and is compared exactly.
    published = _type_of(accepted)
    if type(value) is not kind:
        return type(value) is published and value in accepted
    if inner is not None and not any(_items_fit(value, inner, each) for each in accepted):
        return False
    if published not in (None, kind):
        return value in accepted
    if kind is str:
        return _loose(value) in map(_loose, accepted)
    if kind is dict:
        return any(_same_dict(value, each) for each in accepted)
    if kind is list:
        lists = [each for each in accepted if isinstance(each, list | str) and len(each) == len(value)]
        if inner is dict:
            return any(all(map(_same_dict, value, each)) for each in lists)
        return any(list(map(_loose, value)) == list(map(_loose, each)) for each in lists)
    return value in accepted


def _type_of(accepted: Sequence[Any]) -> type | None:
    return next((type(each) for each in accepted if each != ""), None)


def _items_fit(items: Any, inner: type, accepted: Any) -> bool:
    return not isinstance(accepted, list) or all(type(item) in (inner, _type_of(accepted)) for item in items)


def _same_dict(value: Any, accepted: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(accepted, dict):
        return False
    choices = {key: each if isinstance(each, list | str) else [each] for key, each in accepted.items()}
    given = all(key in choices and _loose(item) in map(_loose, choices[key]) for key, item in value.items())
    return given and all(key in value or "" in choices[key] for key in choices)


def _loose(value: Any) -> Any:
    """Case, spaces and some punctuation don't count in text."""
    return value.translate(_IGNORED).lower() if isinstance(value, str) else value
