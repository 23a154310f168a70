"""A caller's JSON Schema: untrusted until it has been read here, within stated limits."""

from functools import cached_property

import jsonschema_rs
from jsonschema_rs import Draft202012Validator, ValidationError, Validator

from guarita.router.toolset import exact
from guarita.router.toolset.drafts import OLD_KEYWORDS, modernize
from guarita.router.toolset.keywords import ASSERTIONS, HOLDERS, REFERENCES, Node, subschemas
from guarita.router.toolset.patterns import LINEAR, MAX_COST, Pattern, pattern_for
from guarita.router.toolset.references import BadSchema, References
from guarita.router.toolset.watched import WATCHED_KEYWORDS

MAX_BYTES = 512 << 10
MAX_NODES = 5000
MAX_PATTERN_LENGTH = 10_000

_LINKS = frozenset({*REFERENCES, "$id"})
_COUNTS = {f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")}
# With only these, a schema that the meta-schema takes is sure to compile.
_ORDINARY = (ASSERTIONS | HOLDERS | {"$schema", "title", "description", "default", "examples", "deprecated"}) - {
    "dependencies"
}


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
        self._collect_nodes()
        for node in self.nodes if "$schema" in self.keywords else ():
            node.pop("$schema", None)
        # Whether `text` is already in Draft 2020-12, as `root` is about to be.
        self.modern = self.keywords.isdisjoint(OLD_KEYWORDS) and _meta_error(root) is None
        if not self.modern:
            for node in self.nodes:
                modernize(node)
            self._collect_nodes()
            _require_valid(root)
        self.targets: dict[int, Node | bool] = {}
        self.recursive = False
        self.patterns: dict[str, Pattern] = {}
        if not self.keywords.isdisjoint(_LINKS):
            self._follow_references()
        if "pattern" in self.keywords or "patternProperties" in self.keywords:
            self._read_patterns()
        # Compiling can wait for a call, unless there is something that only compiling would find wrong.
        counts = (node.get(keyword, 0) for keyword in self.keywords & _COUNTS for node in self.nodes)
        if not self.keywords <= _ORDINARY or any(type(count) is not int for count in counts):
            _ = self.validator

    @cached_property
    def validator(self) -> Validator:
        watched = {"uniqueItems"} if self.light else WATCHED_KEYWORDS
        try:
            return Draft202012Validator(
                self.root,
                offline=True,
                validate_formats=False,  # As the draft says. Libraries disagree on what each format admits.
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
    def property_names(self) -> set[str]:
        return {name for node in self.nodes for name in node.get("properties", ())}

    def _collect_nodes(self) -> None:
        self.nodes = [self.root]
        for node in self.nodes:
            if not HOLDERS.isdisjoint(node):
                self.nodes += subschemas(node, HOLDERS)
        self._limit_nodes()
        self.keywords: set[str] = set().union(*self.nodes)

    def _limit_nodes(self) -> None:
        if len(self.nodes) > MAX_NODES:
            raise BadSchema(f"has more than {MAX_NODES:,} subschemas")

    def _follow_references(self) -> None:
        references = References(self.root)
        self.nodes, self.targets, self.recursive = references.nodes, references.targets, references.recursive
        self._limit_nodes()
        self.keywords.update(*references.nodes)
        if references.outlying:
            _require_valid({"allOf": references.outlying})
            if not self.keywords.isdisjoint(OLD_KEYWORDS):
                raise BadSchema("has an older draft's keywords outside `$defs` and `definitions`")

    def _read_patterns(self) -> None:
        cost = 0
        of_names = [source for node in self.nodes for source in node.get("patternProperties", ())]
        for source in [node["pattern"] for node in self.nodes if "pattern" in node] + of_names:
            if source not in self.patterns:
                if len(source) > MAX_PATTERN_LENGTH:
                    raise BadSchema(f"has a pattern of more than {MAX_PATTERN_LENGTH:,} characters")
                pattern = self.patterns[source] = pattern_for(source)
                cost += pattern.cost
                if cost > MAX_COST:
                    raise BadSchema("has too many patterns, or too large ones. Use `maxLength` for long repeats")
        for source in of_names:
            if not self.patterns[source].light:
                raise BadSchema(
                    f"has {source[:200]!r} in `patternProperties`, where only short patterns with no lookaround or "
                    "backreference are run. Use `propertyNames`"
                )


def _meta_error(root: Node) -> str | None:
    try:
        jsonschema_rs.meta.validate(root)
    except ValueError as error:
        return _reason(error)
    return None


def _require_valid(root: Node) -> None:
    if error := _meta_error(root):
        raise BadSchema(f"is not valid: {error}")


def _reason(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)[:300]
    place = "/".join(map(str, error.instance_path))[:200]
    if error.instance_path[-1:] == ["type"]:
        names = "object, array, string, number, integer, boolean or null"
        return f"`{place}` is {exact.write(error.instance)[:100]}, but a type is {names}"
    return f"at `{place}`, {error.message[:300]}" if place else error.message[:300]
