"""Following a schema's references, inside that schema only, and measuring what they multiply."""

from collections import defaultdict
from functools import cache
from typing import Any
from urllib.parse import quote, unquote, urljoin

from guarita.router.toolset.keywords import APPLICATORS, HOLDERS, IDENTIFIERS, IN_PLACE, REFERENCES, Node, subschemas

MAX_TARGETS = 500
MAX_EXPANSION = 100_000
MAX_CHAIN = 32

_OF_NOTE = HOLDERS | IDENTIFIERS | set(REFERENCES)
_BASE = "https://schema.invalid/"  # Only something to resolve relative ids against.


class BadSchema(ValueError):
    """The message completes "The schema ..."."""


class References:
    def __init__(self, root: Node) -> None:
        self.nodes: list[Node] = []
        self.targets: dict[int, Node | bool] = {}  # By the id of the node that refers.
        self.outlying: list[Node] = []  # Targets under keywords that no draft knows, such as `components`.
        self._seen: set[int] = set()
        self._named: dict[str, Node] = {_BASE: root}
        self._pending: list[tuple[Node, str, str]] = []
        self._visit(root, _BASE)
        resolve, escape = cache(self._resolve), cache(_escape)  # Many nodes name the same few targets.
        for node, reference, base in self._pending:  # It grows as outlying targets are visited.
            self.targets[id(node)] = resolve(reference, base)
            if "$ref" in node:
                node["$ref"] = escape(reference)
        if len({id(target) for target in self.targets.values()}) > MAX_TARGETS:
            raise BadSchema(f"refers to more than {MAX_TARGETS} definitions")

        in_place = self._measure(IN_PLACE)
        if len(in_place) < len(self.nodes):
            raise BadSchema("has references that lead only to each other")
        if max(height for _, height in in_place.values()) > MAX_CHAIN:
            raise BadSchema(f"chains more than {MAX_CHAIN} references and unions for one value")
        whole = self._measure(APPLICATORS)
        if max(size for size, _ in [*in_place.values(), *whole.values()]) > MAX_EXPANSION:
            raise BadSchema(f"expands to more than {MAX_EXPANSION:,} subschemas once its references are followed")
        self.recursive = id(root) not in whole

    def _visit(self, node: Node, base: str) -> None:
        if id(node) in self._seen:
            return
        self._seen.add(id(node))
        self.nodes.append(node)
        if _OF_NOTE.isdisjoint(node):
            return
        if type(name := node.get("$id")) is str:
            base, anchor = _locate(name, base)
            self._named.setdefault(f"{base}#{anchor}" if anchor else base, node)
        for keyword in ("$anchor", "$dynamicAnchor"):
            if keyword in node:
                self._named[f"{base}#{node[keyword]}"] = node
        references = [node[keyword] for keyword in REFERENCES if keyword in node]
        if len(references) > 1 or any(type(each) is not str for each in references):
            raise BadSchema("has a reference that is not one string")
        self._pending += [(node, each, base) for each in references]
        for child in subschemas(node, HOLDERS):
            self._visit(child, base)

    def _resolve(self, reference: str, base: str) -> Node | bool:
        base, fragment = _locate(reference, base)
        if base not in self._named:
            raise BadSchema(
                f"refers to {reference[:200]!r}, which is outside it. Nothing is fetched: put it under `$defs`"
            )
        found: Any = self._named[base]
        try:
            if fragment.startswith("/"):
                for step in unquote(fragment).split("/")[1:]:
                    found = found[int(step) if type(found) is list else step.replace("~1", "/").replace("~0", "~")]
            elif fragment:
                found = self._named[f"{base}#{fragment}"]
        except (LookupError, TypeError, ValueError):
            found = None
        target: Node | bool | None = found if isinstance(found, dict | bool) else None
        if target is None:
            raise BadSchema(f"refers to {reference[:200]!r}, where it has no schema")
        if isinstance(target, dict) and id(target) not in self._seen:
            self.outlying.append(target)
            self._visit(target, base)
        return target

    def _measure(self, keywords: frozenset[str]) -> dict[int, tuple[int, int]]:
        """The size and height of each node with its references written out. Nodes that lead to a cycle have none."""
        children: dict[int, list[int]] = {}
        parents = defaultdict(list)
        for node in self.nodes:
            below = children[id(node)] = [] if keywords.isdisjoint(node) else list(map(id, subschemas(node, keywords)))
            if type(target := self.targets.get(id(node))) is dict:
                below.append(id(target))
            for child in below:
                parents[child].append(id(node))
        waiting = {key: len(below) for key, below in children.items()}
        ready = [key for key, count in waiting.items() if not count]
        measures: dict[int, tuple[int, int]] = {}
        for key in ready:
            size = height = 0
            for child in children[key]:
                size, height = size + measures[child][0], max(height, measures[child][1])
            measures[key] = (min(size, MAX_EXPANSION) + 1, height + 1)
            for parent in parents[key]:
                waiting[parent] -= 1
                if not waiting[parent]:
                    ready.append(parent)
        return measures


def _escape(reference: str) -> str:
    """zod leaves a name such as `endereço` unescaped, which the validator would refuse."""
    address, mark, fragment = reference.partition("#")
    return address + mark + quote(unquote(fragment), safe="/$")


def _locate(reference: str, base: str) -> tuple[str, str]:
    address, _, fragment = reference.partition("#")
    try:
        return urljoin(base, address) if address else base, fragment
    except ValueError:
        raise BadSchema(f"has {reference[:200]!r} where an address belongs") from None
