"""Saying what is wrong with a value, in words that let a model correct it."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from jsonschema_rs import ValidationError

from guarita.router.toolset.keywords import FOR_ITEMS, IN_PLACE, subschemas
from guarita.router.toolset.schema import Schema

_MAX_STEPS = 10_000
_MAX_ERRORS = 5
_UNNAMED = frozenset({"patternProperties", "additionalProperties", "unevaluatedProperties"})


def describe(schema: Schema, value: Any, text_length: int, aliases: Mapping[str, str]) -> str:
    """`aliases` are the names under which the model knows the properties."""
    # Deciding validity remembers what it has tried. Listing errors does not, and copies the value into each one.
    if _affordable(schema, value, min(_MAX_STEPS, 20_000_000 // (text_length + 1))):
        errors = list(islice(_causes(schema.validator.iter_errors(value)), _MAX_ERRORS))
    elif schema.keywords.isdisjoint(IN_PLACE):
        try:
            schema.validator.validate(value)
            errors = []
        except ValidationError as error:
            errors = [error]
    else:
        errors = []
    lines = dict.fromkeys(_line(error, aliases) for error in errors)
    return "; ".join(lines) or "they do not fit the tool's schema"


def _affordable(schema: Schema, value: Any, steps: int) -> bool:
    """Whether trying every branch of the schema on `value` takes no more than `steps`."""
    queue = [(schema.root, value)]
    for node, held in queue:
        queue += [(each, held) for each in subschemas(node, IN_PLACE)]
        if type(target := schema.targets.get(id(node))) is dict:
            queue.append((target, held))
        if type(held) is dict:
            named = node.get("properties", {})
            queue += [(named[key], held[key]) for key in named if key in held and type(named[key]) is dict]
            queue += islice(((each, member) for each in subschemas(node, _UNNAMED) for member in held.values()), steps)
        elif type(held) is list:
            queue += islice(((each, item) for each in subschemas(node, FOR_ITEMS) for item in held), steps)
        steps -= len(node.get("required", ())) + len(node.get("enum", ())) // 100  # Errors copy these too.
        if len(queue) > steps:
            return False
    return True


def _causes(errors: Iterator[ValidationError]) -> Iterator[ValidationError]:
    """A failed union is explained by the branch that the value was most plainly meant for."""
    for error in errors:
        branches = [branch for branch in getattr(error.kind, "context", ()) if branch]
        if branches and len(branches) == len(getattr(error.kind, "context", ())):
            depth = len(error.instance_path)
            yield from _causes(iter(min(branches, key=lambda branch: _distance(branch, depth))))
        else:
            yield error


def _distance(branch: list[ValidationError], depth: int) -> tuple[bool, bool, int]:
    failed = {(error.schema_path[-1], len(error.instance_path) - depth) for error in branch if error.schema_path}
    return ("type", 0) in failed, ("const", 1) in failed, len(branch)


def _line(error: ValidationError, aliases: Mapping[str, str]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.instance_path)
    place, message = "".join(steps).removeprefix(".")[:200], error.message
    if len(message) > 400:  # The value comes first and the rule last.
        message = f"{message[:100]} ... {message[-300:]}"
    named = [*error.instance_path, getattr(error.kind, "property", None)]
    message += "".join(f" (`{name}` is `{aliases[name]}`)" for name in named if type(name) is str and name in aliases)
    return f"`{place}`: {message}" if place else message
