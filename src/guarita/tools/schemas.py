"""The JSON Schema that a model is shown, from a function's signature and docstring."""

import inspect
import re
import typing
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Annotated, Any

from pydantic import Field, PydanticUserError, TypeAdapter
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from guarita.tools.context import DefinitionError

Schema = dict[str, Any]

_SECTION = re.compile(r"^\s*(Args:|Arguments:|Parameters:?|Params:|Returns:?|Raises:?|:param .*)\s*$", re.MULTILINE)
_COMBINERS = ("allOf", "anyOf", "oneOf")


def subschemas(schema: Any, *, combined: bool = True) -> Iterator[Schema]:
    """A schema and those within it, but not the data in its `default`, `enum` or `examples`."""
    if not isinstance(schema, dict):
        return
    yield schema
    children = [schema.get("items"), schema.get("additionalProperties"), *schema.get("prefixItems", ())]
    for keyword in ("properties", "patternProperties", "$defs") if combined else ("properties",):
        children += schema.get(keyword, {}).values()
    for keyword in _COMBINERS if combined else ():
        children += schema.get(keyword, ())
    for child in children:
        yield from subschemas(child, combined=combined)


def close(schema: Schema) -> None:
    """Forbids unlisted fields in someone else's schema, wherever that cannot change what its parts mean together."""
    for node in subschemas(schema, combined=False):
        if "properties" in node and not node.keys() & {*_COMBINERS, "$ref", "if", "dependentSchemas"}:
            node.setdefault("additionalProperties", False)


def read_docstring(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """The description of a tool, and of each of its parameters. Google, NumPy and Sphinx styles are read."""
    text = inspect.getdoc(function) or ""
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
        parameters = list(signature.parameters.values())
        self.takes_context = bool(parameters) and _is_context(parameters[0])
        self._parameters = parameters[self.takes_context :]
        self.names = [parameter.name for parameter in self._parameters]

    def arguments(self, described: Mapping[str, str]) -> tuple[TypeAdapter[dict[str, Any]], Schema]:
        fields = {parameter.name: self._field(parameter, described) for parameter in self._parameters}
        try:
            adapter: TypeAdapter[dict[str, Any]] = TypeAdapter(TypedDict("Arguments", fields))  # type: ignore[operator]
            schema = adapter.json_schema()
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
        if _is_context(parameter):
            raise DefinitionError(f"{where} must come first, or the model would be asked for it.")
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise DefinitionError(f"{where} cannot be passed by name. List each parameter, or give `parameters=`.")
        if parameter.annotation is parameter.empty:
            raise DefinitionError(f"{where} needs a type, such as `{parameter.name}: str`.")
        field = self._resolve(parameter.annotation)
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


def _is_context(parameter: inspect.Parameter) -> bool:
    if parameter.annotation is parameter.empty:
        return parameter.name in ("ctx", "context", "_ctx", "_")
    origin = typing.get_origin(parameter.annotation) or parameter.annotation
    name = origin.partition("[")[0].rpartition(".")[2] if isinstance(origin, str) else getattr(origin, "__name__", "")
    ours = isinstance(origin, str) or getattr(origin, "__module__", "").startswith("guarita.")
    return parameter.name == "ctx" or (name == "Context" and ours)
