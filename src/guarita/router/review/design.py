"""Signs of a weak tool design. They are guesses from wording, in English and Portuguese."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from guarita.router.review.findings import Finding
from guarita.router.toolset.definitions import Definition
from guarita.router.toolset.keywords import COMBINATORS, FOR_ITEMS, Node, subschemas, types_of
from guarita.router.toolset.schema import Schema

MANY_TOOLS = 20
MANY_REQUIRED = 5

# These match text in lower case with no accents.
_WHEN = re.compile(
    r"\b(when(ever)?|use (this|it|to|for|only|if)|useful|call (this|it)|before|after|instead|if (the|you|a)"
    r"|only (if|for)|quando|sempre que|(use|usar|utilize|chame)(-[oa])? (est[ae]|ess[ae]|isto|para|se|apenas|somente)"
    r"|util para|serve para|antes d[eoa]|depois d[eoa]|apos|em vez d[eoa]|caso [oa]|se [oa])\b"
)
_WORD = r"[\w-]{1,30}"
_QUOTED = rf"""['"`“]{_WORD}['"`”]"""
_LISTS_VALUES = re.compile(
    r"\b((allowed|valid|possible|accepted|supported) (values|options)|(options|values)( are|:)|one of(:| the following)"
    r"|valores (permitidos|validos|possiveis|aceitos)|opcoes( validas| sao|:)|uma? d[oa]s seguintes|um destes)"
    rf"|(^|[:(]|\b(be|either|of|ser)) ?{_QUOTED}(,| or| ou|, or| ?\|) ?{_QUOTED}|\w ?\| ?\w"
    # Two bare words are a list only after a cue: "(username or organization)" is not one.
    rf"|(^|[:(]) ?{_WORD}(, {_WORD})+,? (or|ou) {_WORD}(\)|\.|$)"
    rf"|(:|\b(can be|must be|either|one of|pode ser|deve ser)) {_WORD}(, {_WORD})*(,? or|,? ou|,) {_WORD}(\)|\.|$)"
)
_ONLY_EXAMPLES = re.compile(r"\b(e\.?g\b|examples?|such as|like|etc|ex[.:]|exemplos?|como)")
_RUNS = r"(run|exec|execute|eval|raw|send|make|do|call|executar?|rodar?|fazer|faz|enviar?|chamar?)"
_ANYTHING = (
    r"(sql|query|shell|bash|cmd|commands?|code|script|python|js|javascript|http|request|api|graphql"
    r"|comandos?|codigo|requisicao|requisicoes)"
)
_CATCH_ALL_NAME = re.compile(
    rf"\b{_RUNS} (\w+ )?{_ANYTHING}$|^(sql|shell|bash|eval|exec|execute|executar|fetch|curl|terminal)$"
    r"|\b(http request|api request|sql query|consulta sql|requisicao http|fetch url)$"
)
_CATCH_ALL_PARAMETERS = ({"sql"}, {"shell_command"}, {"url", "method"}, {"url", "metodo"})
_CATCH_ALL_WORDS = re.compile(rf"\b(arbitrary|any|qualquer) (consulta )?{_ANYTHING}\b")
_BOUNDS = frozenset({"maxLength", "enum", "const", "pattern", "format"})
_PARTS = frozenset(COMBINATORS)


def review_count(count: int) -> Iterator[Finding]:
    if count > MANY_TOOLS:
        advice = f"Models choose worse among more than about {MANY_TOOLS}: send those that each task needs."
        yield Finding("warning", "too_many_tools", None, f"There are {count} tools. {advice}")


def review_design(tool: Definition) -> Iterator[Finding]:
    description = _plain(tool.description or "")
    nodes = list(_nodes(tool.schema))
    top = [node for place, node, _ in nodes if not place]
    if not description.strip():
        message = "It has no description. Say what it does and when to use it."
        yield Finding("warning", "no_description", tool.name, message)
    elif not _WHEN.search(description):
        yield Finding("note", "no_when_to_use", tool.name, "The description does not say when to use it.")

    words = " ".join(re.findall("[a-z0-9]+", _plain(re.sub("(?<=[a-z])(?=[A-Z])", " ", tool.name))))
    free = {_plain(place) for place, node, _ in nodes if _is_text(node) and "enum" not in node and "const" not in node}
    named = {_plain(place) for place, _, _ in nodes}
    if (free and (_CATCH_ALL_NAME.search(words) or _CATCH_ALL_WORDS.search(description))) or any(
        names <= named and names & free for names in _CATCH_ALL_PARAMETERS
    ):
        message = "It runs whatever the model writes, so no rule can authorize it. Offer one narrow tool for each job."
        yield Finding("warning", "catch_all", tool.name, message)

    if (required := max(len(node.get("required", ())) for node in top)) > MANY_REQUIRED:
        message = f"It has {required} required parameters, and models invent those they lack. Look some up in code."
        yield Finding("warning", "many_required", tool.name, message)

    if places := _places(place or "(root)" for place, node, _ in nodes if _is_open(node)):
        message = "An object takes properties that it does not name. Name them, and set `additionalProperties: false`."
        yield Finding("note", "open_object", tool.name, message, places)
    listing = (place for place, node, told in nodes if _is_text(node) and _lists_values(node, told))
    if places := _places(listing):
        message = "The allowed values are listed only in prose, where nothing checks them. Use `enum`."
        yield Finding("warning", "values_in_prose", tool.name, message, places)
    if places := _places(place for place, node, _ in nodes if _is_text(node) and _BOUNDS.isdisjoint(node)):
        message = "A string has no bound. Give it a `maxLength`, `pattern` or `enum`."
        yield Finding("note", "unbounded_string", tool.name, message, places)


def _nodes(schema: Schema) -> Iterator[tuple[str, Node, str]]:
    """Each subschema once, with the first path that leads to it and the description nearest to it."""
    queue: list[tuple[str, Any, str]] = [("", schema.root, "")]
    seen = set()
    for place, node, told in queue:
        if type(node) is not dict or id(node) in seen:
            continue
        seen.add(id(node))
        told = node.get("description", told)
        yield place, node, told
        queue += [(place, part, told) for part in (schema.targets.get(id(node)), *subschemas(node, _PARTS))]
        queue += [(f"{place}[]", item, told) for item in subschemas(node, FOR_ITEMS)]
        members = [*node.get("properties", {}).items(), ("*", node.get("additionalProperties"))]
        queue += [(f"{place}.{name}"[:300] if place else name[:300], member, "") for name, member in members]


def _places(places: Iterator[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(places))


def _is_text(node: Node) -> bool:
    return "string" in types_of(node)


def _is_open(node: Node) -> bool:
    is_object = "properties" in node or ("object" in types_of(node) and _PARTS.isdisjoint(node) and "$ref" not in node)
    others = node.get("additionalProperties", node.get("unevaluatedProperties", True))
    return is_object and others in (True, {}) and node.get("properties") != {}


def _lists_values(node: Node, description: str) -> bool:
    if not node.keys().isdisjoint(("enum", "const", "pattern")):
        return False
    text = _plain(description)
    return bool(_LISTS_VALUES.search(text)) and not _ONLY_EXAMPLES.search(text)


def _plain(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text[:5000].lower()) if not unicodedata.combining(c))
