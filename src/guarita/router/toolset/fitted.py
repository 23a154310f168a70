"""A request's tools as one endpoint is shown them, and the way back."""

import difflib
import heapq
import math
import re
from collections.abc import Sequence
from functools import cached_property

from msgspec import Raw

from guarita.catalog.rules import DialectName, Rules
from guarita.dialects import DIALECTS
from guarita.router.toolset import exact
from guarita.router.toolset.aliases import alias_of, aliases_for
from guarita.router.toolset.calls import Checked, Checker
from guarita.router.toolset.definitions import Definition, Form, unenforced
from guarita.router.toolset.enforced import ENFORCED
from guarita.wire.changes import Change
from guarita.wire.errors import invalid
from guarita.wire.tools import Function, Tool

MAX_ENFORCED_NODES = 5000  # In a request. Rewriting them for enforcement is the dearest step of fitting.
_OVER_CAPS = "the request is over the caps on strict tools"
_NO_ENFORCEMENT = "the provider does not enforce schemas"


class FittedTools:
    """Every method takes the caller's own name for a tool, except `original`."""

    def __init__(self, definitions: Sequence[Definition], dialect: DialectName, rules: Rules) -> None:
        if rules.max_tools is not None and len(definitions) > rules.max_tools:
            raise invalid(
                f"This model takes at most {rules.max_tools} tools, and there are {len(definitions)}. "
                "Send only those that the conversation needs.",
                "tools",
            )
        self._dialect = dialect
        self._rules = rules
        self.definitions = {definition.name: definition for definition in definitions}
        self._aliases = aliases_for(self.definitions, rules.tool_name_pattern, rules.reserved_tool_names)
        self._originals = {alias: name for name, alias in self._aliases.items()}
        self.forms: dict[str, Form] = {}
        changes = []
        caps = (rules.max_strict_tools, MAX_ENFORCED_NODES, rules.max_strict_optionals, rules.max_strict_unions)
        tools, nodes, optionals, unions = (math.inf if cap is None else cap for cap in caps)
        for name, definition in self.definitions.items():
            if name in self._aliases:
                changes.append(Change("renamed_tool", name, f"sent as `{self._aliases[name]}`"))
            form, size = None, len(definition.schema.nodes) if rules.schema_style in ENFORCED else 0
            if definition.strict and rules.strict_tools and tools >= 1 and size <= nodes:
                form, nodes = definition.form(rules, True), nodes - size
                if form.optionals > optionals or form.unions > unions:
                    form = None
                elif form.enforced:
                    tools, optionals, unions = tools - 1, optionals - form.optionals, unions - form.unions
            if form is None:
                form = definition.form(rules, False)
                if definition.strict:
                    changes.append(unenforced(name, _OVER_CAPS if rules.strict_tools else _NO_ENFORCEMENT))
            self.forms[name] = form
            changes += form.changes
        self.changes: tuple[Change, ...] = tuple(changes)
        self.strict = any(form.enforced for form in self.forms.values())

    @cached_property
    def wire(self) -> Raw | None:
        """The value of the upstream body's `tools` field."""
        tools = [
            Tool(
                Function(self._aliases.get(name, name), each.description, form.parameters, form.enforced or None),
                each.cache_control,
            )
            for (name, each), form in zip(self.definitions.items(), self.forms.values(), strict=True)
        ]
        return DIALECTS[self._dialect].write_tools(tools, self._rules) if tools else None

    def alias(self, name: str) -> str:
        """Also for a name in the history that is no longer declared."""
        if name in self.forms:
            return self._aliases.get(name, name)
        pattern, reserved = self._rules.tool_name_pattern, self._rules.reserved_tool_names
        if re.fullmatch(pattern, name) and name not in reserved and name not in self._originals:
            return name
        return alias_of(name, pattern, {*self.forms, *self._originals, *reserved})

    def original(self, alias: str) -> str:
        return self._originals.get(alias, alias)

    def fit_arguments(self, name: str, arguments: str) -> str:
        """A past call's arguments, as the model would have written them for this endpoint."""
        form = self.forms.get(name)
        if form is None or form.translation is None:
            return arguments
        try:
            value = exact.read_spelled(arguments)
            fitted = form.translation.fit(value, 100 + len(arguments) // 2)
            return arguments if fitted == value else exact.write(fitted)
        except exact.BadJson:
            return arguments

    def wraps(self, name: str) -> bool:
        """Whether the tool's own arguments may be any JSON value, of which `fit_arguments` makes an object."""
        form = self.forms.get(name)
        return form is not None and form.translation is not None and form.translation.wrapped

    def must_hold(self, name: str) -> bool:
        """Whether a streamed call has to be whole, and checked, before the client sees its arguments."""
        form = self.forms.get(name)
        return self._rules.needs_repairs or (
            form is not None and (form.translation is not None or self.definitions[name].strict)
        )

    def check(self, name: str, arguments: str, *, repair: bool) -> Checked:
        """The verdict on a call that ended normally."""
        form = self.forms.get(name)
        if form is None:
            problem = f"There is no tool named `{name[:200]}`.{self._hint(name[:200])}"
            return Checked("unknown_tool", arguments if arguments.strip() else "{}", problem)
        if form.checker is None:
            definition = self.definitions[name]
            form.checker = Checker(name, definition.schema, definition.strict, form.translation)
        return form.checker.check(arguments, repair)

    def _hint(self, name: str) -> str:
        """`difflib` is slow, so it sees only the names that share the most words."""
        words = set(name.split("_"))
        near = heapq.nlargest(20, map(self.alias, self.forms), lambda each: len(words.intersection(each.split("_"))))
        return "".join(f" Did you mean `{each}`?" for each in difflib.get_close_matches(name, near, n=1))
