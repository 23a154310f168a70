"""What each family of APIs asks of a schema that it does not enforce."""

from guarita.router.toolset.exact import kind_of
from guarita.router.toolset.keywords import EXCLUSIVE_BOUNDS, Node, types_of
from guarita.router.toolset.rewriting import Rewriter
from guarita.router.toolset.schema import Schema


class OpenAI(Rewriter):
    takes_root_unions = False

    @classmethod
    def may_change(cls, schema: Schema) -> bool:
        return super().may_change(schema) or any(map(_lacks_items, schema.nodes))

    def adapt(self, node: Node, original: Node, where: str) -> None:
        if _lacks_items(node):
            node["items"] = {}
            self.note("`items` added to arrays that had none")


class Anthropic(Rewriter):
    takes_root_unions = False


class Gemini(Rewriter):
    """For `parametersJsonSchema`. Which of these keywords it refuses, and which it ignores, is not documented."""

    takes_root_unions = False
    _DROPPED = ("title", "discriminator")
    _DESCRIBED = ("format", "examples", "exclusiveMinimum", "exclusiveMaximum")
    _AFFECTED = frozenset({"$schema", "$ref", "const", *_DROPPED, *_DESCRIBED})

    @classmethod
    def may_change(cls, schema: Schema) -> bool:
        return super().may_change(schema) or not cls._AFFECTED.isdisjoint(schema.keywords)

    def rewrite(self) -> Node:
        if "$schema" in self.schema.keywords:
            self.note("`$schema` removed")
        return super().rewrite()

    def adapt(self, node: Node, original: Node, where: str) -> None:
        for keyword in self._DROPPED:
            if keyword in node:
                del node[keyword]
                self.note(f"`{keyword}` removed")
        if "const" in node:
            node["enum"] = [node.pop("const")]
            node.setdefault("type", kind_of(node["enum"][0]))
            self.note("`const` written as `enum`")
        for exclusive, bound in EXCLUSIVE_BOUNDS.items():
            if node.get("type") == "integer" and type(node.get(exclusive)) is int and bound not in node:
                node[bound] = node.pop(exclusive) + (1 if bound == "minimum" else -1)
                self.note("exclusive bounds on integers written as inclusive ones")
        for keyword in self._DESCRIBED:
            if keyword in node:
                self.describe(node, keyword, where)
        self.isolate_reference(node)


def _lacks_items(node: Node) -> bool:
    return "items" not in node and "array" in types_of(node)


STYLES: dict[str, type[Rewriter]] = {"plain": Rewriter, "openai": OpenAI, "anthropic": Anthropic, "gemini": Gemini}
