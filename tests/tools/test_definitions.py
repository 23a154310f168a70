import dataclasses
import json
import subprocess
import sys
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

import guarita
from guarita import Agent, Context, DefinitionError, Limits, Principal, Timing, Toolbox, anyone, tool
from guarita.testing import ScriptedModel
from guarita.tools.arguments import InvalidArguments
from tests.support.refunds import describe, owns, refund, status
from tests.support.shared import shared_path

BankContext = Context["Bank"]


class Bank:
    def balance(self, bank: "BankContext") -> str: ...


def takes_a_principal(who: Principal) -> None: ...


def takes_an_iterable(orders: Iterable[str]) -> None: ...


def mistyped(order: "str") -> bool:
    return order != "9"


class Address(BaseModel):
    street: str
    title: str = "home"


@dataclasses.dataclass
class Line:
    sku: str


def test_the_signature_and_docstring_give_a_closed_schema():
    @tool.read(authorize=anyone)
    def quote(
        ctx: "Context[NotImported]",  # noqa: F821
        to: Address,
        lines: list[Line],
        day: date,
        speed: Literal["slow", "fast"] = "slow",
        boxes: Annotated[int, Field(ge=1, le=9)] = 1,
        insured: Decimal = Field(default=Decimal(0), ge=0),  # noqa: B008
    ):
        """Quote a delivery.

        Args:
            day: When it leaves.
        """

    shown = json.loads(quote.definition)["function"]
    schema = shown["parameters"]
    assert (shown["name"], shown["description"], schema["required"]) == (
        "quote",
        "Quote a delivery.",
        ["to", "lines", "day"],
    )
    assert schema["properties"]["day"] == {"description": "When it leaves.", "format": "date", "type": "string"}
    assert schema["properties"]["speed"]["enum"] == ["slow", "fast"]
    assert schema["properties"]["boxes"] == {"default": 1, "maximum": 9, "minimum": 1, "type": "integer"}
    assert "title" in schema["$defs"]["Address"]["properties"]
    assert [node["additionalProperties"] for node in (schema, *schema["$defs"].values())] == [False] * 3


@pytest.mark.parametrize(
    "docstring",
    [
        "Find it.\n\nArgs:\n    name: Its name.",
        "Find it.\n\nParameters\n----------\nname : str\n    Its name.",
        "Find it.\n\n:param name: Its name.",
    ],
)
def test_docstring_styles(docstring):
    def find(name: str): ...

    find.__doc__ = docstring
    found = tool.read(authorize=anyone)(find)
    assert (found.description, found.parameters.schema["properties"]["name"]["description"]) == (
        "Find it.",
        "Its name.",
    )


def test_local_types_in_string_annotations():
    class Local(BaseModel):
        n: int

    @tool.read(authorize=anyone)
    def count(item: "Local", schema: str, json: int = 0) -> "Local": ...

    assert count.parameters.names == ["item", "schema", "json"]


def body(ctx, order_id: str): ...


WRITE = {"authorize": owns, "same_action": ["order_id"], "propose": describe}


@pytest.mark.parametrize(
    ("define", "fix"),
    [
        (lambda: tool(body), "@tool.read"),
        (lambda: tool.read(body), "authorize=anyone"),
        (lambda: tool.read(), "authorize=anyone"),
        (lambda: tool.read(authorize=True)(body), "must be a function"),
        (lambda: tool.read(authorize=lambda ctx, order: True)(body), "any of: order_id"),
        (lambda: tool.read(authorize=lambda ctx, order=None: True)(body), "any of: order_id"),
        (lambda: tool.read(authorize=anyone, timout=3), "no option `timout`"),
        (lambda: tool.read(authorize=anyone, timeout=0), "above 0"),
        (lambda: tool.read(authorize=anyone, name="f")(lambda ctx, x: 1), "needs a type"),
        (lambda: tool.read(authorize=anyone, parameters={"type": "text"})(body), "not a usable JSON Schema"),
        (lambda: tool.read(authorize=anyone)(takes_a_principal), "use `ctx.principal`"),
        (lambda: tool.read(authorize=anyone)(takes_an_iterable), "Use `list`"),
        (lambda: tool.read(authorize=anyone)(Bank.balance), "Declare it bound"),
        (lambda: tool.read(authorize=mistyped)(body), "asks for `order`"),
        (lambda: tool.write(authorize=owns, propose=describe), "same_action="),
        (lambda: tool.write(authorize=owns, same_action=[]), "confirm=False"),
        (lambda: tool.write(**WRITE | {"same_action": "order_id"})(body), "is a list"),
        (lambda: tool.write(**WRITE | {"same_action": ["order"]})(body), "parameters are: order_id"),
        (lambda: tool.write(**WRITE, confirm=False, approver="boss"), "contradicts"),
        (lambda: tool.write(**WRITE, transactional=True)(refund.function.target), "plain `def`"),
        (lambda: Agent(ScriptedModel([]), tools=[refund]), "database="),
        (lambda: Agent(ScriptedModel([]), settings={"temprature": 0}), "Did you mean `temperature`"),
        (lambda: Toolbox([body]), "is not a tool"),
        (lambda: Toolbox([status, status.wrap(print)]), "Two tools"),
        (lambda: Limits(steps=0), "positive"),
        (lambda: Timing(lease=float("nan")), "positive"),
    ],
)
def test_a_mistake_fails_at_definition_and_names_its_fix(define, fix):
    with pytest.raises(DefinitionError) as raised:
        define()
    assert fix in str(raised.value)


def test_what_a_partial_binds_is_hidden_from_the_model():
    def pay(cents: int, *, account: str, api_key: str = "") -> None:
        """Pay."""

    made = tool.read(authorize=anyone, name="pay")(partial(pay, account="ana", api_key="hunter2"))
    assert (made.description, made.parameters.names) == ("Pay.", ["cents"])
    assert b"hunter2" not in made.definition
    with pytest.raises(InvalidArguments):
        made.parameters.validate({"cents": 1, "account": "bob"})


def test_the_context_is_known_by_an_alias():
    made = tool.read(authorize=anyone)(Bank().balance)
    assert (made.function.target.__name__, made.parameters.names) == ("balance", [])


def test_a_role_is_a_string():
    """`roles=[user.role]` with no role must not match the confirmations that need no approver."""
    with pytest.raises(TypeError, match="A role is a string"):
        Principal("eve", roles=[None])


def test_real_schemas_can_be_declared():
    for item in json.loads(shared_path("schemas/github-mcp-tools.json").read_text()):
        made = tool.read(authorize=anyone, **item["function"])(lambda ctx, /, **arguments: None)
        assert made.parameters.names == list(item["function"]["parameters"].get("properties", {}))


def test_every_public_name_exists():
    assert sorted(guarita._HOMES) == sorted(guarita.__all__)
    assert all(getattr(guarita, name) for name in guarita.__all__)


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("from guarita import Agent, tool", {"sqlalchemy", "alembic", "griffe", "aiohttp"}),
        ("import guarita.cli, guarita.cli.runs, guarita.cli.effects", {"pydantic", "griffe"}),
    ],
)
def test_imports_stay_light(statement, unwanted):
    command = [sys.executable, "-c", f"{statement}; import sys; print(*sys.modules)"]
    assert not unwanted & set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
