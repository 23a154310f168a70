"""One tool, and the forms in which endpoints are shown it."""

from msgspec import Raw, Struct

from guarita.catalog.rules import Rules
from guarita.router.toolset import exact
from guarita.router.toolset.aliases import aliases_for
from guarita.router.toolset.calls import Checker
from guarita.router.toolset.enforced import ENFORCED, Enforced, Unenforceable
from guarita.router.toolset.references import BadSchema
from guarita.router.toolset.rewriting import Rewriter
from guarita.router.toolset.schema import Schema
from guarita.router.toolset.styles import STYLES
from guarita.router.toolset.translation import Translation
from guarita.wire.changes import Change
from guarita.wire.parsing import count_values
from guarita.wire.tools import Tool

_NO_ARGUMENTS = b'{"type":"object","properties":{}}'


class Form(Struct):
    parameters: Raw
    changes: tuple[Change, ...] = ()
    translation: Translation | None = None
    enforced: bool = False
    optionals: int = 0  # These two count against a provider's caps for the request.
    unions: int = 0
    checker: Checker | None = None  # Made at the first call.


class Definition:
    """Raises `BadSchema`."""

    def __init__(self, tool: Tool, source: bytes) -> None:
        self.name = tool.function.name
        self.description = tool.function.description
        self.strict = bool(tool.function.strict)
        self.cache_control = tool.cache_control
        self.source = source
        text = bytes(tool.function.parameters)
        self.schema = Schema(_NO_ARGUMENTS if text in (b"", b"null", b"{}") else text)
        # Measured with the schema compiled and in every provider's strict form. Most tools come to less than half.
        self.size = 4000 + 12 * len(source) + 100 * count_values(source) + 2800 * len(self.schema.nodes)
        self.size += sum(pattern.size for pattern in self.schema.patterns.values())
        self._forms: dict[tuple[str, str | None, bool], Form] = {}
        self._unchecked = [source for source, pattern in self.schema.patterns.items() if not pattern.runnable]
        if self._unchecked and self.strict:
            raise BadSchema(
                f"has the pattern {self._unchecked[0][:200]!r}, which is not valid or is too large to run, so `strict` "
                "cannot be kept. Simplify the pattern, or turn `strict` off"
            )

    def form(self, rules: Rules, enforce: bool) -> Form:
        """With `enforce`, a form that the provider can enforce if there is one."""
        key = (rules.schema_style, rules.property_name_pattern, enforce)
        if (form := self._forms.get(key)) is None:
            form = self._forms[key] = self._form(rules, enforce)
        return form

    def _form(self, rules: Rules, enforce: bool) -> Form:
        pattern = rules.property_name_pattern
        aliases = aliases_for(self.schema.property_names, pattern) if pattern else {}
        changes = [Change("renamed_property", f"{self.name}.{name}", f"sent as `{aliases[name]}`") for name in aliases]
        if self._unchecked:
            changes.append(Change("lost_constraint", self.name, "a `pattern` cannot be run, so it is not checked"))
        if enforce and rules.schema_style in ENFORCED:
            try:
                return self._rewritten(ENFORCED[rules.schema_style](self.schema, self.name, aliases), changes, True)
            except Unenforceable as reason:
                changes.append(unenforced(self.name, f"the provider cannot enforce {reason}"))
                enforce = False
        style = STYLES[rules.schema_style]
        if aliases or style.may_change(self.schema):
            return self._rewritten(style(self.schema, self.name, aliases), changes, enforce)
        return Form(Raw(self.schema.text), tuple(changes), enforced=enforce)

    def _rewritten(self, rewriter: Rewriter, changes: list[Change], enforced: bool) -> Form:
        root = rewriter.rewrite()
        text = exact.encode(root) if rewriter.changes or rewriter.aliases else self.schema.text
        form = Form(Raw(text), (*changes, *rewriter.changes), enforced=enforced)
        if rewriter.aliases or rewriter.nulled or rewriter.wrapped:
            form.translation = Translation(self.schema, rewriter.aliases, rewriter.nulled, rewriter.wrapped)
        if isinstance(rewriter, Enforced):
            form.optionals, form.unions = rewriter.optionals, rewriter.unions
        return form


def unenforced(name: str, reason: str) -> Change:
    return Change("emulated_parameter", name, f"`strict` is kept by checking each call: {reason}")
