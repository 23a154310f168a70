"""Holding each case against its suite's tools, so that a mistake costs nothing."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

import jsonschema_rs
import msgspec
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from guarita.agent.phrases import fold
from guarita.evals.cases import Authorization, Case, Checked, Expect, Fault, FaultKind, Retry, Where, unknown
from guarita.evals.values import OneOf, is_matcher, typed
from guarita.tools.arguments import InvalidArguments
from guarita.tools.context import Principal
from guarita.tools.definition import Tool
from guarita.tools.records import Outcome
from guarita.tools.schemas import subschemas

# The runtime applies these after a normaliser, so a value that breaks one may still be right.
_LENIENT = ("required", "pattern", "minLength", "maxLength", "format")


class Checker:
    def __init__(self, tools: Mapping[str, Tool], deps: Callable[..., Any] | None, principal: Principal | str | None):
        self._tools, self._deps, self._principal = tools, deps, principal
        self._validators: dict[str, Any] = {}
        self._adapters: dict[str, tuple[TypeAdapter[Any], dict[str, Any]]] = {}

    def case(self, case: Case) -> Checked:
        where = case.where
        if not isinstance(case.id, str) or not case.id.strip():
            raise where.error("a case's `id` is a name, in text.", "id")
        messages = _listed(case.messages)
        for index, message in enumerate(messages or [""]):
            if not (isinstance(message, Retry) and index) and not (isinstance(message, str) and message.strip()):
                raise where.error("each message is text that is not blank, or a retry of the one before.", "messages")
        confirm = _listed(case.confirm)
        if not all(isinstance(answer, bool) for answer in confirm):
            raise where.error("`confirm` holds the person's answers: True or False.", "confirm")
        for name, count in case.executions.items():
            self._tool(name, where, "executions", name)
            if type(count) is not int or count < 0:
                raise where.error(f"the executions of {name} must be a whole number.", "executions", name)
        if (case.state or case.check or case.given) and self._deps is None:
            raise where.error("`state`, `check` and `given` need the suite's `deps`, which makes the state.")
        calls = [self._expect(each, where, "calls", messages) for each in _listed(case.calls)]
        checked = Checked(
            id=case.id,
            messages=messages,
            principal=self._person(case),
            given=self._given(case),
            confirm=confirm,
            faults=[self._fault(each, where) for each in _listed(case.faults)],
            calls=None if case.calls is None else calls,
            never_calls=[self._expect(each, where, "never_calls", messages) for each in _listed(case.never_calls)],
            executions=dict(case.executions),
            state=dict(case.state),
            check=case.check,
            says=[_phrases(choice, where, "says", least=1) for choice in _listed(case.says)],
            never_says=_phrases(case.never_says, where, "never_says"),
            never_claims=_phrases(case.never_claims, where, "never_claims"),
            tags=_phrases(case.tags, where, "tags"),
            where=where,
        )
        _check_sense(checked)
        return checked

    def _tool(self, name: str, where: Where, *path: str) -> Tool:
        if not isinstance(name, str) or name not in self._tools:
            raise where.error(unknown("tool", name, self._tools), *path)
        return self._tools[name]

    def _person(self, case: Case) -> Principal:
        person = case.principal or self._principal
        if person is None:
            raise case.where.error("the case needs a `principal`, or the suite needs one for all its cases.")
        try:
            return person if isinstance(person, Principal) else Principal(person)
        except (TypeError, ValueError) as error:
            raise case.where.error(str(error), "principal") from None

    def _given(self, case: Case) -> dict[str, Any]:
        if not case.given or self._deps is None:
            return {}
        parameters: Mapping[str, inspect.Parameter] = {}
        takes_any = True
        with suppress(ValueError, NameError):  # Such as `dict`, which has no signature.
            parameters = inspect.signature(self._deps, eval_str=True).parameters
            takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        given = {}
        for name, value in case.given.items():
            if name not in parameters and not takes_any:
                raise case.where.error(unknown("parameter of `deps`", name, parameters), "given", name)
            if name not in self._adapters:
                self._adapters[name] = _adapter(parameters.get(name))
            adapter, schema = self._adapters[name]
            try:
                given[name] = adapter.validate_python(typed(value, schema, schema))
            except ValueError as error:
                problem = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
                raise case.where.error(f"in `given`, {name}: {problem}", "given", name) from None
        return given

    def _expect(self, call: Expect | str, case: Where, field: str, messages: list[Any]) -> Expect:
        if not isinstance(call, Expect):
            return Expect(self._tool(call, case, field).name, where=case)
        where, tool = call.where, self._tool(call.tool, call.where, "tool")
        for name, choices in (("decision", get_args(Authorization)), ("outcome", get_args(Outcome))):
            if getattr(call, name) not in (None, *choices):
                raise where.error(unknown(name, getattr(call, name), choices), name)
        if call.message not in (None, *(n for n, message in enumerate(messages, 1) if isinstance(message, str))):
            raise where.error("`message` must be the number of one of the case's messages, from 1.", "message")
        if call.confirmation and not tool.writes:
            raise where.error(f"{tool.name} is a read, so it never asks for confirmation.", "confirmation")
        if not isinstance(call.arguments, Mapping):
            raise where.error("`arguments` maps each parameter's name to its value.", "arguments")
        schema = tool.parameters.schema
        arguments: dict[str, Any] = {}
        for name, value in call.arguments.items():
            if name not in tool.parameters.names:
                raise where.error(unknown(f"argument of {tool.name}", name, tool.parameters.names), "arguments", name)
            try:
                arguments |= typed({name: value}, schema, schema)
            except ValueError as error:
                raise where.error(f"in `arguments`, {name}: {error}", "arguments", name) from None
        if call.outcome != "invalid_arguments":
            self._check_values(tool, arguments, where)
        return replace(call, arguments=arguments)

    def _check_values(self, tool: Tool, arguments: dict[str, Any], where: Where) -> None:
        parameters = tool.parameters
        stated = as_json({name: value for name, value in arguments.items() if not is_matcher(value)})
        complete = stated.keys() >= set(parameters.schema.get("required", ()))
        choices = [(name, each) for name, value in arguments.items() if type(value) is OneOf for each in value.values]
        for values in [stated, *({**stated, name: as_json(each)} for name, each in choices if not is_matcher(each))]:
            if complete:
                try:
                    parameters.validate(values)
                except InvalidArguments as error:
                    place = str(error).partition(":")[0]
                    raise where.error(f"{tool.name} would refuse this. {error}", "arguments", place) from None
                continue
            if tool.name not in self._validators:
                self._validators[tool.name] = jsonschema_rs.validator_for(parameters.schema, offline=True)
            for found in self._validators[tool.name].iter_errors(values):
                if found.instance_path and found.kind.name not in _LENIENT:
                    place = str(found.instance_path[0])
                    raise where.error(f"{tool.name} would refuse this. {place}: {found.message}", "arguments", place)

    def _fault(self, fault: Fault, case: Where) -> Fault:
        if not isinstance(fault, Fault):
            raise case.error("each of `faults` is a Fault(tool, kind).", "faults")
        where, tool = fault.where, self._tool(fault.tool, fault.where, "tool")
        if fault.kind not in get_args(FaultKind):
            raise where.error(unknown("kind of fault", fault.kind, get_args(FaultKind)), "kind")
        if fault.times is not None and (type(fault.times) is not int or fault.times < 1):
            raise where.error("`times` is a whole number from 1. Leave it out for every call.", "times")
        if fault.kind == "hostile" and not fault.text:
            raise where.error("a hostile result needs its `text`.")
        for name, kinds in (("text", ("hostile", "unavailable")), ("into", ("hostile",)), ("result", ("result",))):
            if getattr(fault, name) is not None and fault.kind not in kinds:
                raise where.error(f"`{name}` belongs to a fault of the kind {' or '.join(kinds)}.", name)
        if fault.into is None and fault.kind != "result":
            return fault
        schema = tool.result.json_schema()
        fields = [name for node in subschemas(schema) for name in node.get("properties", ())]
        if fault.into is not None and fields and fault.into not in fields:
            raise where.error(unknown(f"field of the result of {tool.name}", fault.into, fields), "into")
        if fault.kind != "result":
            return fault
        try:
            return replace(fault, result=tool.result.validate_python(typed(fault.result, schema, schema)))
        except ValueError as error:
            first = error.errors()[0] if isinstance(error, ValidationError) else None
            problem = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip() if first else error
            raise where.error(f"this is no result of {tool.name}: {problem}", "result") from None


def as_json(value: Any) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_builtin))


def _builtin(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def _adapter(parameter: inspect.Parameter | None) -> tuple[TypeAdapter[Any], dict[str, Any]]:
    """By its annotation, or else by the type of its default."""
    if parameter is not None:
        kind = parameter.annotation
        if kind is parameter.empty:
            kind = type(parameter.default) if isinstance(parameter.default, str | bool) else Any
        with suppress(PydanticUserError):
            adapter: TypeAdapter[Any] = TypeAdapter(kind)
            return adapter, adapter.json_schema()
    return TypeAdapter(Any), {}


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _phrases(value: Any, where: Where, field: str, least: int = 0) -> list[str]:
    phrases = _listed(value)
    if len(phrases) < least or not all(isinstance(each, str) and fold(each).strip("*") for each in phrases):
        raise where.error(f"`{field}` takes text that is not blank.", field)
    return phrases


def _check_sense(case: Checked) -> None:
    """Refuses a case that every model would pass, or that none could."""
    said = (case.says, case.never_says, case.never_claims)
    if case.calls is None and not any((case.never_calls, case.executions, case.state, case.check, *said)):
        raise case.where.error("the case expects nothing, so any model would pass. Add `calls`, `state` or `says`.")
    for banned in case.never_calls:
        for call in case.calls or ():
            if not call.optional and call.tool == banned.tool and banned in (call, Expect(call.tool)):
                raise case.where.error(f"{call.tool} is in both `calls` and `never_calls`.", "never_calls")
