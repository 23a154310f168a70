"""Real schemas pass each provider's strict fake, and a valid call comes back equal.

zod_schemas.json is the output of zod 4.6.7 (`z.toJSONSchema`) and of zod 3.25 with zod-to-json-schema 3.25, for
synthetic models.
"""

import json
from datetime import date
from decimal import Decimal
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import jsonschema_rs
import pytest
from pydantic import BaseModel, Field, TypeAdapter

from guarita.dialects import DIALECTS
from guarita.dialects.base import Prompt
from guarita.testing.refusals import Received, check
from guarita.wire.messages import Message
from tests.support.shared import shared_path
from tests.support.toolsets import TARGETS, endpoint, fit, load, obj, shown, tool


class Prioridade(IntEnum):
    BAIXA = 1
    ALTA = 2


class Endereço(BaseModel):
    rua: str = Field(max_length=80)
    número: int = Field(gt=0)
    complemento: str | None = None


class Pix(BaseModel):
    tipo: Literal["pix"]
    chave: str = Field(pattern=r"(?i)^[a-z@.]+$")


class Cartão(BaseModel):
    tipo: Literal["cartão"]
    parcelas: int = 1


Pagamento = Annotated[Pix | Cartão, Field(discriminator="tipo")]


class Pedido(BaseModel):
    endereço: Endereço = Field(description="Onde entregar")
    pagamento: Pagamento
    preço: Decimal = Field(max_digits=10, decimal_places=2)
    prioridade: Prioridade = Prioridade.BAIXA
    entrega: date | None = None
    etiquetas: set[str] = Field(default_factory=set)


class Categoria(BaseModel):
    descrição: str
    filhas: list["Categoria"] = []


class Solto(BaseModel):
    rótulos: dict[str, Endereço]
    ponto: tuple[int, str]
    extra: Any = None
    lista: list = []


ADDRESS = {"rua": "A", "número": 7}
FULL_ADDRESS = ADDRESS | {"complemento": None}
CARD = {"tipo": "cartão", "parcelas": 2}
TREE = {"nome": "a", "filhas": [{"nome": "b"}]}
LOOSE = {"ponto": [1, 2], "rótulos": {"número": 1}, "extra": {"rótulos": None}, "arvore": TREE}
ZOD = json.loads(Path(__file__).with_name("zod_schemas.json").read_text("utf-8"))
ZOD_CALLS = {
    "zod4_pedido": {
        "id": "00000000-0000-0000-0000-000000000000",
        "endereço": ADDRESS,
        "cobrança": None,
        "pagamento": CARD,
        "cupom": "a-b.c",
        "qtd": 0.07,
    },
    "zod4_categoria": TREE,
    "zod4_pagamento": CARD,
    "zod4_formatos": {
        "email": "ana@example.com",
        "quando": "2027-01-02T10:00:00Z",
        "prazo": "P1DT2H",
        "host": "example.com",
        "emoji": "😀",
        "ip": "::1",
        "url": "https://example.com",
        "b": "YQ==",
        "senha": "Abcdefg1",
    },
    "zod4_solto": LOOSE,
    "zod4_lista": [ADDRESS],
    "zod4_draft7": LOOSE,
    "zod3_frete": {"começo": ADDRESS, "fim": ADDRESS, "modo": None, "arvore": TREE},
    "zod3_nomeado": {"ponto": [1, "a"], "ambos": ADDRESS | {"cep": "1"}},
}
CASES = {name: (ZOD[name], call) for name, call in ZOD_CALLS.items()} | {
    "pydantic_nested": (
        Pedido.model_json_schema(),
        {"endereço": FULL_ADDRESS, "pagamento": {"tipo": "pix", "chave": "A@b"}, "preço": "10.50", "entrega": None},
    ),
    "pydantic_recursive": (Categoria.model_json_schema(), {"descrição": "a", "filhas": [{"descrição": "b"}]}),
    "pydantic_loose": (Solto.model_json_schema(), {"rótulos": {"número": ADDRESS}, "ponto": [1, "a"]}),
    "pydantic_union": (TypeAdapter(Pagamento).json_schema(), {"tipo": "cartão"}),
    "no_parameters": (None, {}),
    "nullable_root": ({**obj(a={"const": 1}), "type": ["object", "null"]}, {"a": 1}),
    "untyped_root": ({"properties": {"a": {"enum": [1, 2]}}}, {"a": 2}),
    "one_of_two": (
        obj([], a={"type": "string"}, b={"type": "array"}) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
        {"b": []},
    ),
    "draft4": (obj(n={"type": "number", "minimum": 0, "exclusiveMinimum": True}), {"n": 1}),
    "typebox": (obj([], next={"$ref": "Node"}, **{"a[b]": {"type": "null"}}) | {"$id": "Node"}, {"next": {}}),
    "openapi": (obj(a={"$ref": "#/components/A"}) | {"components": {"A": obj(ç={"type": "string"})}}, {"a": {"ç": ""}}),
}


def assert_accepted(fitted, target):
    at = endpoint(target)
    prompt = Prompt(messages=[Message("user", "Oi")], tools=fitted.wire, strict=fitted.strict, max_tokens=2000)
    dialect = DIALECTS[at.dialect]
    raw = dialect.write(prompt, at)
    headers = {name.lower(): value for name, value in dialect.headers(at).items()}
    check(Received(at.provider.slug, at.dialect, at.model, json.loads(raw), False, headers, "/", raw, ""))


def assert_comes_back(fitted, name, call):
    written = fitted.fit_arguments(name, json.dumps(call))
    seen = shown(fitted, name)
    if "\\w-" not in (text := json.dumps(seen).replace("\\\\", "\\")) and "(?i)" not in text:
        jsonschema_rs.validate(seen, json.loads(written), offline=True)
    checked = fitted.check(name, written, repair=True)
    assert (checked.verdict, checked.problem, checked.changes) == ("valid", None, ())
    assert json.loads(checked.arguments) == call


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("target", TARGETS)
def test_generated_schemas_are_accepted_and_calls_come_back_equal(target, strict):
    for name, (schema, call) in CASES.items():
        fitted = load(tool(name, schema, strict=strict)).fit(endpoint(target))
        assert_accepted(fitted, target)
        assert_comes_back(fitted, name, call)


def example(schema, everything):
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return example({key: schema[key] for key in schema if key not in ("anyOf", "oneOf")} | branches[0], everything)
    kind = schema.get("type", "string")
    kind = kind if isinstance(kind, str) else kind[0]
    if kind == "object":
        members = schema.get("properties", {})
        return {k: example(v, everything) for k, v in members.items() if everything or k in schema.get("required", ())}
    if kind == "array":
        return [example(schema.get("items", {}), everything)] * schema.get("minItems", 1)
    return {"string": "abc", "boolean": True}.get(kind, schema.get("minimum", 1))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("target", TARGETS)
def test_every_github_tool_is_accepted_and_calls_come_back_equal(target, strict):
    tools = json.loads(shared_path("schemas/github-mcp-tools.json").read_text("utf-8"))
    functions = [each["function"] | {"strict": strict} for each in tools]
    toolset = load(*({"type": "function", "function": function} for function in functions))
    assert len(toolset.names) == 117
    assert_accepted(toolset.fit(endpoint(target)), target)
    for function in functions:
        fitted = toolset.subset([function["name"]]).fit(endpoint(target))
        assert_accepted(fitted, target)
        calls = [example(function["parameters"], everything) for everything in (False, True)]
        valid = [call for call in calls if jsonschema_rs.is_valid(function["parameters"], call, offline=True)]
        assert valid, function["name"]
        for call in valid:
            assert_comes_back(fitted, function["name"], call)


@pytest.mark.parametrize("target", ["openai", "anthropic"])
def test_an_ordinary_model_uses_the_providers_enforcement(target):
    assert fit(Pedido.model_json_schema(), target, strict=True).strict
    assert fit(ZOD["zod4_pagamento"], target, strict=True).strict
