"""A caller's JSON Schema: untrusted until it has been read here, within stated limits."""

from functools import cached_property
from typing import Any

import jsonschema_rs
from jsonschema_rs import ValidationError, Validator

from guarita.router.toolset import exact
from guarita.router.toolset.keywords import HOLDERS, REFERENCES, Node, subschemas
from guarita.router.toolset.patterns import LINEAR, MAX_WEIGHT, Pattern, pattern_for
from guarita.router.toolset.references import BadSchema, References
from guarita.router.toolset.watched import WATCHED_KEYWORDS

MAX_BYTES = 512 << 10
MAX_NODES = 20_000
MAX_PATTERN_LENGTH = 10_000
MAX_PATTERN_WEIGHT = 500_000

_DRAFTS: dict[str, type[Validator]] = {
    "https://json-schema.org/draft/2020-12/schema": jsonschema_rs.Draft202012Validator,
    "https://json-schema.org/draft/2019-09/schema": jsonschema_rs.Draft201909Validator,
    "http://json-schema.org/draft-07/schema": jsonschema_rs.Draft7Validator,
    "http://json-schema.org/draft-06/schema": jsonschema_rs.Draft6Validator,
    "http://json-schema.org/draft-04/schema": jsonschema_rs.Draft4Validator,
}
_LATEST = next(iter(_DRAFTS))
_LINKS = frozenset({*REFERENCES, "$id", "id"})


class Schema:
    """Raises `BadSchema`. Nothing changes `root` afterwards, so its nodes are known by their `id`."""

    def __init__(self, text: bytes) -> None:
        if len(text) > MAX_BYTES:
            raise BadSchema(f"is larger than {MAX_BYTES >> 10} KiB")
        try:
            root = exact.read(text.decode())
        except (exact.BadJson, UnicodeError) as error:
            raise BadSchema(f"cannot be read: {error}") from None
        if type(root) is not dict:
            raise BadSchema('must be a JSON object, such as {"type": "object", "properties": {}}')
        self.text = text
        self.root: Node = root
        self.draft = _draft_of(root, root.get("$schema"))
        self.nodes = [root]
        for node in self.nodes:
            if not HOLDERS.isdisjoint(node):
                self.nodes += subschemas(node, HOLDERS)
        self._limit_nodes()
        self.keywords: set[str] = set().union(*self.nodes)
        self.targets: dict[int, Node | bool] = {}
        self.recursive = False
        self.patterns: dict[str, Pattern] = {}
        self.pattern_weight = 0
        if linked := not self.keywords.isdisjoint(_LINKS):
            self._follow_references()
        if "pattern" in self.keywords or "patternProperties" in self.keywords:
            self._read_patterns()
        # Compiling can wait for a call, unless there is something that only compiling would find wrong.
        if linked or self.draft != _LATEST or any("$schema" in node for node in self.nodes[1:]):
            _ = self.validator
        self.size = 12 * len(text) + 400 * len(self.nodes) + sum(each.size for each in self.patterns.values())

    @cached_property
    def validator(self) -> Validator:
        watched = {"uniqueItems"} if self.light else WATCHED_KEYWORDS
        try:
            return _DRAFTS[self.draft](
                self.root | {"$schema": self.draft},
                offline=True,
                validate_formats=False,  # As in the latest draft. Libraries disagree on what each format admits.
                pattern_options=LINEAR,
                keywords={name: WATCHED_KEYWORDS[name] for name in watched if name in self.keywords} or None,
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise BadSchema(f"is not valid: {_reason(error)}") from None

    @cached_property
    def light(self) -> bool:
        """Whether every pattern can run unwatched."""
        return all(pattern.light for pattern in self.patterns.values())

    @cached_property
    def modern(self) -> bool:
        """Whether it is valid as Draft 2020-12, whichever draft it was written for."""
        return self.draft == _LATEST or jsonschema_rs.meta.is_valid(self.root | {"$schema": _LATEST})

    @cached_property
    def property_names(self) -> set[str]:
        return {name for node in self.nodes for name in node.get("properties", ())}

    def _limit_nodes(self) -> None:
        if len(self.nodes) > MAX_NODES:
            raise BadSchema(f"has more than {MAX_NODES:,} subschemas")

    def _follow_references(self) -> None:
        references = References(self.root)
        self.nodes, self.targets, self.recursive = references.nodes, references.targets, references.recursive
        self._limit_nodes()
        self.keywords = set().union(*self.nodes)
        if references.outlying:
            _draft_of({"allOf": references.outlying}, self.draft)

    def _read_patterns(self) -> None:
        of_names = [source for node in self.nodes for source in node.get("patternProperties", ())]
        for source in [node["pattern"] for node in self.nodes if "pattern" in node] + of_names:
            if source not in self.patterns:
                if len(source) > MAX_PATTERN_LENGTH:
                    raise BadSchema(f"has a pattern of more than {MAX_PATTERN_LENGTH:,} characters")
                pattern = self.patterns[source] = pattern_for(source)
                self.pattern_weight += 250 + len(source) + (pattern.weight if pattern.weight <= MAX_WEIGHT else 0)
                if self.pattern_weight > MAX_PATTERN_WEIGHT:
                    raise BadSchema("has too many patterns, or too large ones. Use `maxLength` for long repeats")
        for source in of_names:
            if not self.patterns[source].light:
                raise BadSchema(
                    f"has {source[:200]!r} in `patternProperties`, where only short patterns with no lookaround or "
                    "backreference are run. Use `propertyNames`"
                )


def _draft_of(root: Node, declared: Any) -> str:
    """The declared draft or, as schemas often name none or the wrong one, the latest in which it is valid."""
    declared = declared.rstrip("#") if type(declared) is str else None
    drafts = [declared, *_DRAFTS] if declared in _DRAFTS else [*_DRAFTS]
    try:
        for draft in drafts:
            if jsonschema_rs.meta.is_valid(root | {"$schema": draft}):
                return draft
        jsonschema_rs.meta.validate(root | {"$schema": drafts[0]})
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise BadSchema(f"is not valid: {_reason(error)}") from None
    raise AssertionError("a schema that no draft takes has an error")


def _reason(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)[:300]
    place = "/".join(map(str, error.instance_path))[:200]
    if error.instance_path[-1:] == ["type"]:
        names = "object, array, string, number, integer, boolean or null"
        return f"`{place}` is {exact.write(error.instance)[:100]}, but a type is {names}"
    return f"at `{place}`, {error.message[:300]}" if place else error.message[:300]
