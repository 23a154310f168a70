"""A request's tools as one endpoint is shown them, and the way back."""

import difflib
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
from guarita.wire.changes import Change
from guarita.wire.errors import invalid
from guarita.wire.tools import Function, Tool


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
        caps = (rules.max_strict_tools, rules.max_strict_optionals, rules.max_strict_unions)
        room = [math.inf if cap is None else cap for cap in caps]
        for name, definition in self.definitions.items():
            if name in self._aliases:
                changes.append(Change("renamed_tool", name, f"sent as `{self._aliases[name]}`"))
            form = definition.form(rules, definition.strict and rules.strict_tools)
            if form.enforced:
                left = [room[0] - 1, room[1] - form.optionals, room[2] - form.unions]
                if min(left) >= 0:
                    room = left
                else:
                    form = definition.form(rules, False)
                    changes.append(unenforced(name, "the request is over the provider's caps on strict tools"))
            elif definition.strict and not rules.strict_tools:
                changes.append(unenforced(name, "the provider does not enforce schemas"))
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
            fitted = form.translation.fit(value)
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
            close = difflib.get_close_matches(name[:200], [self.alias(each) for each in self.forms], n=1)
            problem = f"There is no tool named `{name[:200]}`." + "".join(f" Did you mean `{each}`?" for each in close)
            return Checked("unknown_tool", arguments if arguments.strip() else "{}", problem)
        if form.checker is None:
            definition = self.definitions[name]
            form.checker = Checker(name, definition.schema, definition.strict, form.translation)
        return form.checker.check(arguments, repair)
