"""Declaring tools. Every mistake that can be seen here is refused here, with its fix."""

import copy
import inspect
import re
import sys
from collections.abc import Awaitable, Callable, Collection, Mapping
from decimal import Decimal
from functools import partial
from typing import Any, NoReturn, Required, TypedDict, Unpack

import msgspec
from pydantic import TypeAdapter

from guarita.tools.arguments import Parameters, TypedParameters
from guarita.tools.context import Context, DefinitionError
from guarita.tools.functions import Function, callback
from guarita.tools.schemas import Signature, read_docstring

Callback = Callable[..., Any]
Wrapper = Callable[[Callable[[], Awaitable[Any]], Context[Any], Mapping[str, Any]], Awaitable[Any]]

_NAME = re.compile(r"[^\s\x00-\x1f]{1,128}")


class Options(TypedDict, total=False):
    authorize: Required[Callback]  # Returns True where this principal may make this call.
    name: str
    description: str
    parameters: Mapping[str, Any]  # A JSON Schema, in place of the signature.
    timeout: float  # Seconds, for the tool and for each callback.
    visible: Callback  # Takes only `ctx`. Asked before every step, on the event loop, so it must not block.
    check: Callback  # Across fields: returns None, or what the model should correct.
    sensitive: Collection[str]  # Parameters that are kept out of the audit record.
    untrusted: bool  # The result holds text that a stranger wrote.
    max_result_bytes: int


class ReadOptions(Options, total=False):
    cache: float  # Seconds for which a principal's result is used again.


class WriteOptions(Options, total=False):
    same_action: Required[Collection[str]]  # The parameters that make two calls the same wish.
    propose: Callback
    confirm: bool
    confirm_above: Decimal | int  # Confirmation is needed only where the proposal's amount is larger.
    approver: str | Callback  # The role of another person who must confirm, or a callback that returns it or None.
    confirm_within: float  # Seconds, in place of `Timing.confirm_within`.
    reconcile: Callback  # Returns `Happened(result)`, `DidNotHappen()`, or None where it cannot tell.
    repeatable: bool  # Doing it again in another flow is harmless, so that needs no confirmation.
    transactional: bool  # All its effects go through `ctx.connection`.


class Tool:
    """A function that a model may ask to run. Calling it directly calls the plain function, with no checks."""

    def __init__(self, function: Callback, writes: bool, options: Mapping[str, Any], scope: Mapping[str, Any]) -> None:
        self.name: str = options.get("name") or getattr(function, "__name__", "")
        if not _NAME.fullmatch(self.name) or self.name == "<lambda>":
            raise DefinitionError(f"A tool needs a name of 1 to 128 characters with no spaces, not {self.name!r}.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise DefinitionError(f"`{self.name}` must return its result, not yield it.")
        self.writes = writes
        description, described = read_docstring(function)
        self.description: str = options.get("description", description)
        signature = Signature(function, self.name, scope)
        self.parameters = self._parameters(signature, described, options.get("parameters"))
        self.result: TypeAdapter[Any] = signature.result()
        self.function = Function(function, signature.takes_context, None)
        self.wrappers: tuple[Wrapper, ...] = ()

        def read_callback(option: str, offered: Collection[str] = self.parameters.names) -> Function | None:
            target = options.get(option)
            return None if target is None else callback(target, f"`{option}` of `{self.name}`", offered)

        self.authorize = callback(options["authorize"], f"`authorize` of `{self.name}`", self.parameters.names)
        self.visible = read_callback("visible", ())
        self.check = read_callback("check")
        self.sensitive = self._names(options, "sensitive")
        self.takes_secrets = bool(self.sensitive) or self.parameters.has_secrets
        self.untrusted = bool(options.get("untrusted"))
        self.untrusted_definition = False  # A stranger wrote its description or schema, which the model reads.
        self.timeout: float = options.get("timeout", 30.0)
        self.max_result_bytes: int = options.get("max_result_bytes", 32_000)
        self.cache: float | None = options.get("cache")

        self.same_action = self._names(options, "same_action")
        self.propose = read_callback("propose")
        self.confirm: bool = writes and options.get("confirm", True)
        self.confirm_above = Decimal(str(options["confirm_above"])) if "confirm_above" in options else None
        self.confirm_within: float | None = options.get("confirm_within")
        approver = options.get("approver")
        self.approver = approver if isinstance(approver, str) else read_callback("approver")
        self.reconcile = read_callback("reconcile")
        self.repeatable = bool(options.get("repeatable"))
        self.transactional = bool(options.get("transactional"))
        if self.transactional and self.function.is_async:
            raise DefinitionError(
                f"`{self.name}` is transactional, and `ctx.connection` blocks: make it a plain `def`."
            )

        shown = {"name": self.name, "description": self.description, "parameters": self.parameters.schema}
        self.definition = msgspec.json.encode({"type": "function", "function": shown})  # An item of `tools`.

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function.target(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<{'write' if self.writes else 'read'} tool {self.name}>"

    def wrap(self, wrapper: Wrapper) -> "Tool":
        """A copy whose body is `await wrapper(proceed, ctx, arguments)`, where `await proceed()` runs this one's.

        Every check stays in front of it. It suits metrics, and faults injected by a test.
        """
        wrapped = copy.copy(self)
        wrapped.wrappers = (*self.wrappers, wrapper)
        return wrapped

    def through_wrappers(
        self, body: Callable[[], Awaitable[Any]], ctx: Context[Any], arguments: Mapping[str, Any]
    ) -> Awaitable[Any]:
        for wrapper in self.wrappers:
            body = partial(wrapper, body, ctx, arguments)
        return body()

    def _parameters(self, signature: Signature, described: Mapping[str, str], given: Any) -> Parameters:
        if given is None:
            adapter, schema = signature.arguments(described)
            return TypedParameters(schema, adapter, signature.names)
        from guarita.tools.given_schemas import GivenParameters  # It brings the gateway's reader with it.

        try:
            return GivenParameters(given, signature.plain_defaults())
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            problem = str(error).partition("\n")[0]
            raise DefinitionError(f"`parameters` of `{self.name}` is not a usable JSON Schema: {problem}") from None

    def _names(self, options: Mapping[str, Any], option: str) -> tuple[str, ...]:
        names = options.get(option, ())
        if isinstance(names, str):
            raise DefinitionError(f"`{option}` of `{self.name}` is a list: write {option}=[{names!r}].")
        for name in names:
            if name not in self.parameters.names:
                known = ", ".join(self.parameters.names) or "none"
                raise DefinitionError(f"`{option}` of `{self.name}` names `{name}`. Its parameters are: {known}.")
        return tuple(names)


class _Decorators:
    """`@tool.read(...)` declares a tool that changes nothing, and `@tool.write(...)` one that has an effect."""

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise DefinitionError("Say what the tool does: `@tool.read(authorize=...)` or `@tool.write(authorize=...)`.")

    def read(self, *bare: NoReturn, **options: Unpack[ReadOptions]) -> Callable[[Callback], Tool]:
        _check_options("read", options, ReadOptions.__annotations__, bool(bare))
        return lambda function: Tool(function, False, options, sys._getframe(1).f_locals)

    def write(self, *bare: NoReturn, **options: Unpack[WriteOptions]) -> Callable[[Callback], Tool]:
        _check_options("write", options, WriteOptions.__annotations__, bool(bare))
        _check_write(options)
        return lambda function: Tool(function, True, options, sys._getframe(1).f_locals)


def _check_options(kind: str, options: Mapping[str, Any], known: Collection[str], bare: bool) -> None:
    for option in options:
        if option not in known:
            raise DefinitionError(f"`tool.{kind}` has no option `{option}`. It takes: {', '.join(known)}.")
    if bare or options.get("authorize") is None:
        raise DefinitionError(
            f"`tool.{kind}` needs `authorize=`: a function of `ctx` and any of the tool's parameters that returns "
            "True where the call is allowed. If everyone may make every call, write `authorize=anyone`."
        )
    for option, least in (("timeout", 0), ("cache", 0), ("confirm_within", 0), ("max_result_bytes", 255)):
        value = options.get(option, 256)
        if isinstance(value, bool) or not isinstance(value, int | float) or not least < value < float("inf"):
            raise DefinitionError(f"`{option}` must be a number above {least}, not {value!r}.")


def _check_write(options: Mapping[str, Any]) -> None:
    if options.get("same_action") is None:
        raise DefinitionError(
            "`tool.write` needs `same_action=`: the parameters that make two calls the same action, such as "
            '`same_action=["order_id"]`. Leave out free text, which a model rewords.'
        )
    confirm = options.get("confirm", True)
    if not isinstance(confirm, bool):
        raise DefinitionError("`confirm` is True or False. For a threshold, use `confirm_above=`.")
    if confirm and options.get("propose") is None:
        raise DefinitionError(
            "`tool.write` needs `propose=`: a function that returns the `Proposal` which the person confirms. "
            "If this write needs no confirmation, write `confirm=False`."
        )
    if not confirm and options.keys() & {"confirm_above", "approver"}:
        raise DefinitionError("`confirm=False` contradicts `confirm_above` and `approver`. Remove one of them.")
    if options.get("approver") == "":
        raise DefinitionError('`approver` names a role, such as `approver="supervisor"`.')


tool = _Decorators()
