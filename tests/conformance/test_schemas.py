"""Schemas as pydantic and zod write them are accepted everywhere, and a valid call comes back as the original."""

import datetime
import enum
import json
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, TypeAdapter

from guarita.testing import Call
from tests.conformance.shop import ANSWER, QUESTION, every_host
from tests.support.gateway import calls


class Speed(enum.IntEnum):
    SLOW = 1
    FAST = 2


class Card(BaseModel):
    kind: Literal["card"]
    last4: Annotated[str, Field(pattern=r"^\d{4}$")]


class Pix(BaseModel):
    kind: Literal["pix"]


class Order(BaseModel):
    payment: Annotated[Card | Pix, Field(discriminator="kind")]
    speed: Speed = Field(Speed.SLOW, description="How fast.")
    note: str | None = None
    due: datetime.date
    tags: set[str]
    counts: dict[str, Annotated[int, Field(gt=0)]]
    point: tuple[float, str]


class Category(BaseModel):
    name: str
    children: list["Category"] = []


ZOD = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "properties": {
        "home": {"type": ["object", "null"], "properties": {"cep": {"type": "string"}}, "additionalProperties": False},
        "work": {"$ref": "#/properties/home"},
        "pair": {"type": "array", "items": [{"type": "number"}, {"type": "string"}], "minItems": 2, "maxItems": 2},
        "mail": {"type": "string", "format": "email", "pattern": "^(?!\\.)[a-z.]+@[a-z.]+$"},
        "anything": {},
    },
    "required": ["home", "work"],
    "additionalProperties": False,
}
ORDER = {"payment": {"kind": "pix"}, "speed": 2, "due": "2027-01-02", "tags": ["a"], "counts": {"b": 1}}
CASES = {
    "nested": (Order.model_json_schema(), ORDER | {"point": [1.5, "c"], "note": None}),
    "recursive": (Category.model_json_schema(), {"name": "a", "children": [{"name": "b", "children": []}]}),
    "a union at the root": (TypeAdapter(Card | Pix).json_schema(), {"kind": "card", "last4": "1234"}),
    "zod": (ZOD, {"home": None, "work": {"cep": "1"}, "pair": [1, "a"], "mail": "a@b.c", "anything": [1]}),
}


def tool(schema, strict):
    return {"type": "function", "function": {"name": "save", "parameters": schema, "strict": strict}}


def offered(request):
    """The schema that the provider was given."""
    [given] = request.body["tools"]
    given = given.get("function") or given.get("functionDeclarations", [given])[0]
    return given.get("parameters") or given.get("input_schema") or given["parametersJsonSchema"]


@every_host
@pytest.mark.parametrize("strict", [False, True], ids=["loose", "strict"])
@pytest.mark.parametrize("name", CASES)
def test_a_valid_call_comes_back_as_the_original(gateway, model, name, strict):
    schema, arguments = CASES[name]

    def script(seen):
        properties = list(offered(gateway.fake.requests[-1])["properties"])
        wrapped = len(properties) == 1 and properties[0] not in arguments
        return ANSWER if seen.step else Call("save", {properties[0]: arguments} if wrapped else arguments)

    gateway.fake.play(script)
    reply, _ = gateway.loop(model, [QUESTION], tools=[tool(schema, strict)], stream=strict)
    assert calls(reply) == [("save", arguments)]


@every_host
def test_accented_properties_are_restored_and_the_model_sees_its_own_call(gateway, model, stream):
    names = ["preço", "preco", "endereço de entrega"]
    schema = {"type": "object", "properties": {name: {"type": "integer"} for name in names}, "required": names}

    def written():
        return {name: index for index, name in enumerate(offered(gateway.fake.requests[0])["required"])}

    gateway.fake.play(lambda seen: ANSWER if seen.step else Call("save", written()))
    reply, _ = gateway.loop(model, [QUESTION], tools=[tool(schema, False)], stream=stream)
    assert calls(reply) == [("save", {name: index for index, name in enumerate(names)})]
    [call] = gateway.fake.requests[1].conversation.messages[1].tool_calls
    assert json.loads(call.function.arguments) == written()
