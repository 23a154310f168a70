"""Older drafts' spellings, put into Draft 2020-12.

Every schema is read as the latest draft: `$schema` is often absent or wrong, and under an older draft constraints
that the author wrote would be ignored.
"""

import re

from guarita.router.toolset.keywords import EXCLUSIVE_BOUNDS, Node

# Without one of these a schema has nothing to put right, unless it is invalid as it stands.
OLD_KEYWORDS = frozenset({"additionalItems", "$recursiveRef", "$recursiveAnchor"})


def modernize(node: Node) -> None:
    rest = node.pop("additionalItems", None)
    if type(node.get("items")) is list:
        if prefix := node.pop("items"):
            node["prefixItems"] = prefix
        if rest is not None:
            node["items"] = rest
    for exclusive, bound in EXCLUSIVE_BOUNDS.items():
        if type(node.get(exclusive)) is bool and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    if type(node.get("$id")) is str and re.fullmatch(r"#[\w.-]+", node["$id"]):
        node["$anchor"] = node.pop("$id")[1:]
    node.pop("$recursiveAnchor", None)
    if "$recursiveRef" in node:
        node["$ref"] = node.pop("$recursiveRef")
    if type(node.get("$ref")) is str:
        node["$ref"] = re.sub(r"/items/(?=\d)", "/prefixItems/", node["$ref"])
