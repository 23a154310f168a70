"""The JSON Schema that a model is shown, from a function's signature and docstring."""

import inspect
import re
import typing
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, NoReturn

from pydantic import Field, PydanticUserError, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypedDict

from guarita.tools.context import Context, DefinitionError, Principal

Schema = dict[str, Any]

_SECTION = re.compile(r"^\s*(Args:|Arguments:|Parameters:?|Params:|Returns:?|Raises:?|:param .*)\s*$", re.MULTILINE)
_COMBINERS = ("allOf", "anyOf", "oneOf")


def subschemas(schema: Any) -> Iterator[Schema]:
    """A schema and those within it, but not the data in its `default`, `enum` or `examples`."""
    if not isinstance(schema, dict):
        return
    yield schema
    children = [schema.get("items"), schema.get("additionalProperties"), *schema.get("prefixItems", ())]
    for keyword in ("properties", "patternProperties", "$defs", "definitions"):
        children += schema.get(keyword, {}).values()
    for keyword in _COMBINERS:
        children += schema.get(keyword, ())
    for child in children:
        yield from subschemas(child)


def read_docstring(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """The description of a tool, and of each of its parameters. Google, NumPy and Sphinx styles are read."""
    text = inspect.getdoc(function.func if isinstance(function, partial) else function) or ""
    if not _SECTION.search(text):
        return text, {}
    import griffe  # A tenth of a second, which a one-line docstring need not pay.

    style: Any = "sphinx" if ":param " in text else "numpy" if re.search(r"^-{3,}$", text, re.MULTILINE) else "google"
    prose, described = [], {}
    for section in griffe.parse(griffe.Docstring(text), style, warnings=False):
        if isinstance(section, griffe.DocstringSectionText):
            prose.append(section.value)
        elif isinstance(section, griffe.DocstringSectionParameters):
            described.update({item.name: item.description for item in section.value})
        elif isinstance(section, griffe.DocstringSectionReturns):
            prose += (f"Returns: {item.description}" for item in section.value)
        elif isinstance(section, griffe.DocstringSectionAdmonition):
            prose.append(f"{section.title}: {section.value.description}")
    return "\n\n".join(prose), described


class Signature:
    """A tool function's parameters and return type."""

    def __init__(self, function: Callable[..., Any], name: str, scope: Mapping[str, Any]) -> None:
        self._name = name
        self._globals = getattr(inspect.unwrap(getattr(function, "func", function)), "__globals__", {})
        self._scope = scope  # Where the tool was declared, for annotations that are strings.
        signature = inspect.signature(function)
        self._returns = signature.return_annotation
        # What a partial binds is the application's, such as a key or an account: the model may not see or change it.
        bound = function.keywords if isinstance(function, partial) else {}
        parameters = [parameter for parameter in signature.parameters.values() if parameter.name not in bound]
        self.takes_context = bool(parameters) and self._is_context(parameters[0])
        self._parameters = parameters[self.takes_context :]
        self.names = [parameter.name for parameter in self._parameters]

    def plain_defaults(self) -> dict[str, Any]:
        plain = (str, int, float, list, dict)
        return {each.name: each.default for each in self._parameters if isinstance(each.default, plain)}

    def arguments(self, described: Mapping[str, str]) -> tuple[TypeAdapter[dict[str, Any]], Schema]:
        fields = {parameter.name: self._field(parameter, described) for parameter in self._parameters}
        try:
            adapter: TypeAdapter[dict[str, Any]] = TypeAdapter(TypedDict("Arguments", fields))  # type: ignore[operator]
            schema = adapter.json_schema(schema_generator=_Schemas)
        except PydanticUserError as error:
            raise DefinitionError(f"A parameter of `{self._name}` has no JSON form: {error.message}") from None
        for node in subschemas(schema):
            node.pop("title", None)  # Only a name again, paid for on every request.
            if "properties" in node:
                node["additionalProperties"] = False
        return adapter, schema

    def result(self) -> TypeAdapter[Any]:
        try:
            return TypeAdapter(Any if self._returns is inspect.Signature.empty else self._resolve(self._returns))
        except PydanticUserError as error:
            raise DefinitionError(f"The return type of `{self._name}` has no JSON form: {error.message}") from None

    def _field(self, parameter: inspect.Parameter, described: Mapping[str, str]) -> Any:
        where = f"Parameter `{parameter.name}` of `{self._name}`"
        if self._is_context(parameter):
            raise DefinitionError(f"{where} must come first, or the model would be asked for it.")
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise DefinitionError(f"{where} cannot be passed by name. List each parameter, or give `parameters=`.")
        if parameter.name in ("self", "cls") and parameter.annotation is parameter.empty:
            raise DefinitionError(f"`{self._name}` is a method. Declare it bound: `tool.read(...)(shop.{self._name})`.")
        if parameter.annotation is parameter.empty:
            raise DefinitionError(f"{where} needs a type, such as `{parameter.name}: str`.")
        field = self._resolve(parameter.annotation)
        if field is Principal:
            raise DefinitionError(f"{where} would come from the model. Take `ctx` first, and use `ctx.principal`.")
        if parameter.name in described:
            field = Annotated[field, Field(description=described[parameter.name])]
        if isinstance(parameter.default, FieldInfo):
            return Annotated[field, parameter.default]
        return field if parameter.default is parameter.empty else Annotated[field, Field(default=parameter.default)]

    def _resolve(self, annotation: Any) -> Any:
        holder = SimpleNamespace(__annotations__={"it": annotation})
        try:
            return typing.get_type_hints(holder, self._globals, self._scope, include_extras=True)["it"]
        except NameError as error:
            raise DefinitionError(
                f"In the types of `{self._name}`, {error}. Import it outside TYPE_CHECKING."
            ) from None

    def _is_context(self, parameter: inspect.Parameter) -> bool:
        written = parameter.annotation
        if written is parameter.empty or parameter.name == "ctx":
            return parameter.name in ("ctx", "context", "_ctx", "_")
        if isinstance(written, str):  # Only its head is looked up: the type of `deps` need not be importable.
            head = written.partition("[")[0]
            if head.rpartition(".")[2] == "Context":
                return True
            written = self._scope.get(head, self._globals.get(head))
        return (typing.get_origin(written) or written) is Context


class _Schemas(GenerateJsonSchema):
    def generator_schema(self, schema: Any) -> NoReturn:
        """It would be checked only as it is read, and `authorize` would leave the tool an empty one."""
        raise PydanticUserError("an `Iterable` can be read only once. Use `list`.", code=None)
