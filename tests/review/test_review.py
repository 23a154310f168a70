import json

import pytest

from guarita.router.review import review_tools, tools_in
from tests.support.toolsets import obj, tool

SHORT = {"type": "string", "maxLength": 20}
WHEN = "Looks up an order. Use when the customer asks where it is."


def closed(**properties):
    return obj(**properties) | {"additionalProperties": False}


def findings(*tools):
    return review_tools(tools_in(json.dumps(tools)), []).findings


def codes(name="get_order", schema=None, description=WHEN):
    return [each.code for each in findings(tool(name, schema or closed(id=SHORT), description=description))]


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        (WHEN, []),
        ("Consulta um pedido. Útil para saber onde ele está.", []),
        ("Simula o frete. Use quando o cliente informar o CEP.", []),
        ("Consulta um pedido.", ["no_when_to_use"]),
        (" ", ["no_description"]),
        (None, ["no_description"]),
    ],
)
def test_descriptions(description, expected):
    assert codes(description=description) == expected


@pytest.mark.parametrize("name", ["executar_sql", "fazer_requisição", "runShellCommand", "http_request", "bash"])
def test_catch_alls(name):
    assert codes(name) == ["catch_all"]


@pytest.mark.parametrize("name", ["create_pull_request", "search_code", "consultar_status_pedido", "run_payroll"])
def test_narrow_tools_are_no_catch_alls(name):
    assert codes(name) == []


@pytest.mark.parametrize(
    ("description", "lists"),
    [
        ("One of: open, closed", True),
        ("The status: 'open' or 'closed'", True),
        ("Modalidade (pac, sedex ou retirada)", True),
        ("Pode ser pix ou boleto.", True),
        ("Valores possíveis: a, b", True),
        ("asc | desc", True),
        ("Repository owner (username or organization)", False),
        ("Required for 'add' or 'reply'", False),
        ("A city, for example: Recife or Natal", False),
    ],
)
def test_values_listed_in_prose(description, lists):
    optional = {"anyOf": [SHORT, {"type": "null"}], "description": description}
    assert codes(schema=closed(a=optional)) == ["values_in_prose"] * lists
    assert codes(schema=closed(a={"type": "string", "enum": ["a"], "description": description})) == []


def test_findings_follow_references_and_name_their_places():
    node = obj(note={"type": "string"}, next={"$ref": "#/$defs/n"})
    schema = closed(items={"type": "array", "items": {"$ref": "#/$defs/n"}}) | {"$defs": {"n": node}}
    found = [(each.code, each.places) for each in findings(tool("a", schema, description=WHEN))]
    assert found == [("open_object", ("items[]",)), ("unbounded_string", ("items[].note",))]


def test_counts():
    assert codes(schema=closed(**dict.fromkeys("abcdef", SHORT))) == ["many_required"]
    assert [each.code for each in findings(*(tool(f"t{n}", description=WHEN) for n in range(21)))] == ["too_many_tools"]


def test_every_refused_tool_is_named_and_the_rest_are_reviewed():
    found = findings(tool("a"), tool("b", {"type": "dict"}), {"type": "web_search"}, tool("a"))
    assert [(each.code, each.tool) for each in found] == [
        ("refused", "b"),
        ("refused", "tools[2]"),
        ("refused", "a"),
        ("no_description", "a"),
    ]
