"""A suite from YAML. Its keys are the names that `Suite`, `Case`, `Expect` and `Fault` have in Python."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from guarita.agent.limits import Limits
from guarita.evals.cases import Case, Expect, Fault, Retry, Where, unknown
from guarita.evals.importing import imported
from guarita.evals.suite import Suite
from guarita.evals.values import NULLS, TRUTH, Contains, OneOf, Plain, typed
from guarita.evals.yaml_text import Map, Seq, read_yaml
from guarita.tools.context import DefinitionError, Principal
from guarita.wire.errors import SetupError

Read = Callable[[Any, Where], Any]


def yaml_suite(text: str, path: Path) -> Suite:
    root = read_yaml(text, str(path))
    if not isinstance(root, Map):
        raise Where(str(path), getattr(root, "line", 1)).error("a suite is a mapping with `tools` and `cases`.")
    for key in [key for key in root if key.startswith("x-")]:  # A place for anchors.
        del root[key]

    def code(value: Any, where: Where) -> Any:
        try:
            return imported(_text(value, where), path.parent)
        except SetupError as error:
            raise where.error(str(error).removeprefix(str(where.error("")))) from None

    readers: dict[str, Read] = {
        "name": _text,
        "tools": _each(code),
        "deps": code,
        "options": code,
        "instructions": _text,
        "settings": _untyped,
        "limits": _untyped,
        "principal": _principal,
        "cases": _each(_case),
    }
    given, where = _record(root, Where(str(path), root.line), "a suite", readers, required=("tools", "cases"))
    options = given.get("options", {})
    if not isinstance(options, Mapping):
        raise where.error("`options` must name a dict of the agent's options.", "options")
    options = {**options, **{key: given[key] for key in ("instructions",) if key in given}}
    if "settings" in given:
        options["settings"] = {**(options.get("settings") or {}), **given["settings"]}
    if "limits" in given:
        options["limits"] = _limits(options.get("limits") or Limits(), given["limits"], where)
    tools = [tool for found in given["tools"] for tool in (found if isinstance(found, list | tuple) else [found])]
    name, principal = given.get("name", path.stem), given.get("principal")
    return Suite(name, tools, given["cases"], deps=given.get("deps"), principal=principal, options=options, where=where)


def _record(
    value: Any, at: Where, what: str, readers: Mapping[str, Read], required: Collection[str]
) -> tuple[dict[str, Any], Where]:
    if not isinstance(value, Map):
        raise at.error(f"{what} is a mapping, with {' and '.join(f'`{key}`' for key in required)}.")
    read, lines = {}, dict(value.lines)
    for key, item in value.items():
        here = Where(at.file, value.lines[key])
        if key not in readers:
            raise here.error(f"in {what}: {unknown('key', key, readers)}")
        if isinstance(item, Plain) and item in NULLS[:3] and key != "result":
            raise here.error(f"`{key}` has no value. Give it one (an empty list is []), or remove it.")
        if isinstance(item, Map):
            lines |= {f"{key}.{inner}": line for inner, line in item.lines.items()}
        read[key] = readers[key](item, here)
    where = Where(at.file, value.line, lines)
    for key in required:
        if key not in read:
            raise where.error(f"{what} needs `{key}`.")
    return read, where


def _each(read: Read) -> Read:
    """A list, or one item without the list."""

    def each(value: Any, where: Where) -> list[Any]:
        if not isinstance(value, Seq):
            return [read(value, where)]
        return [read(item, Where(where.file, line)) for item, line in zip(value, value.lines, strict=True)]

    return each


def _text(value: Any, where: Where) -> str:
    if not isinstance(value, str):
        raise where.error("expected text here. If it holds a colon or starts with a bracket, put it in quotes.")
    return str(value)


def _truth(value: Any, where: Where) -> bool:
    if not isinstance(value, str) or value.lower() not in TRUTH:
        raise where.error("expected yes or no here.")
    return TRUTH[value.lower()]


def _count(value: Any, where: Where) -> int:
    if not isinstance(value, str) or not (value.isascii() and value.isdigit() and len(value) < 10):
        raise where.error("expected a whole number here.")
    return int(value)


def _mapping(read: Read) -> Read:
    def mapping(value: Any, where: Where) -> dict[str, Any]:
        if not isinstance(value, Map):
            raise where.error("expected a mapping here, such as {name: value}, with a space after each colon.")
        return {key: read(item, Where(where.file, value.lines[key])) for key, item in value.items()}

    return mapping


def _value(value: Any, where: Where) -> Any:
    """Its words get their types later, from a schema or from what they are compared with."""
    if isinstance(value, Seq):
        return _each(_value)(value, where)
    if not isinstance(value, Map):
        return value
    if value.keys() == {"$one_of"} and value["$one_of"] != []:
        return OneOf(*_each(_value)(value["$one_of"], where))
    if value.keys() == {"$contains"}:
        return Contains(_text(value["$contains"], where))
    if any(key.startswith("$") for key in value):
        raise where.error("a matcher stands alone, and is {$one_of: [a, b]} or {$contains: text}.")
    return _mapping(_value)(value, where)


def _untyped(value: Any, where: Where) -> dict[str, Any]:
    try:
        plain: dict[str, Any] = typed(_mapping(_value)(value, where), {}, {})
    except ValueError as error:
        raise where.error(str(error)) from None
    return plain


def _limits(base: Limits, changes: dict[str, Any], where: Where) -> Limits:
    names = [field.name for field in fields(Limits)]
    for name in changes:
        if name not in names:
            raise where.error(unknown("limit", name, names), "limits", name)
    try:
        return replace(base, **changes)
    except DefinitionError as error:
        raise where.error(str(error), "limits") from None


def _principal(value: Any, where: Where) -> Principal:
    readers = {"id": _text, "tenant": _text, "roles": _each(_text), "language": _text}
    given = {"id": str(value)} if isinstance(value, str) else _record(value, where, "a principal", readers, ["id"])[0]
    try:
        return Principal(**given)
    except ValueError as error:
        raise where.error(str(error)) from None


def _messages(value: Any, where: Where) -> Any:
    bare = [each for each in value if isinstance(each, Plain)] if isinstance(value, Seq) and value.inline else []
    if len(bare) > 1 and any(" " in each for each in bare):
        raise where.error("inside [ ], a comma starts another message. Put each message in quotes.")
    return _each(_message)(value, where)


def _message(value: Any, where: Where) -> str | Retry:
    if isinstance(value, Map) and value.keys() == {"retry"} and _truth(value["retry"], where):
        return Retry()
    return _text(value, where)


def _expect(value: Any, at: Where) -> Expect:
    if isinstance(value, str):
        return Expect(str(value), where=at)
    readers = {"tool": _text, "arguments": _mapping(_value), "decision": _text, "outcome": _text}
    readers |= {"confirmation": _truth, "optional": _truth, "message": _count}
    given, where = _record(value, at, "a call", readers, ["tool"])
    return Expect(**given, where=where)


def _fault(value: Any, at: Where) -> Fault:
    readers: dict[str, Read] = {"tool": _text, "kind": _text, "times": _count, "text": _text, "into": _text}
    given, where = _record(value, at, "a fault", {**readers, "result": _value}, ["tool", "kind"])
    return Fault(**given, where=where)


_CASE: dict[str, Read] = {
    "id": _text,
    "messages": _messages,
    "principal": _principal,
    "given": _mapping(_value),
    "confirm": _each(_truth),
    "faults": _each(_fault),
    "calls": _each(_expect),
    "never_calls": _each(_expect),
    "executions": _mapping(_count),
    "state": _mapping(_value),
    "says": _each(_each(_text)),
    "never_says": _each(_text),
    "never_claims": _each(_text),
    "tags": _each(_text),
}


def _case(value: Any, at: Where) -> Case:
    given, where = _record(value, at, "a case", _CASE, ["id", "messages"])
    return Case(**given, where=where)
