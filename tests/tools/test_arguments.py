import enum
import json
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, BeforeValidator, Field, SecretStr, model_validator

from guarita import Cep, Cnpj, Cpf, Toolbox, anyone, tool
from guarita.tools.arguments import InvalidArguments
from guarita.tools.digests import digest, exact_digest
from tests.support.refunds import ANA, calls


class Level(enum.IntEnum):
    LOW = 1


class Period(BaseModel):
    start: date
    end: date

    @model_validator(mode="after")
    def ordered(self):
        if self.end < self.start:
            raise ValueError("end must not be before start")
        return self


class Pix(BaseModel):
    kind: Literal["pix"]
    key: str


class Card(BaseModel):
    kind: Literal["card"]
    last4: Annotated[str, Field(pattern=r"^\d{4}$")]


@tool.read(authorize=anyone, check=lambda ctx, cents, price: "Give cents or price." if cents and price else None)
async def pay(
    ctx,
    cents: Annotated[int, Field(ge=0)] = 0,
    rate: float = 0,
    price: Decimal | None = None,
    box: Literal[1, 2] = 1,
    level: Level = Level.LOW,
    speed: Literal["slow", "fast"] = "slow",
    day: Annotated[date, BeforeValidator(str.strip)] | None = None,
    period: Period | None = None,
    method: Annotated[Pix | Card, Field(discriminator="kind")] | None = None,
    note: str = "",
    tags: list[str] = [],  # noqa: B006
    extra: Any = None,
    cpf: Cpf | None = None,
    cnpj: Cnpj | None = None,
    cep: Cep | None = None,
) -> None:
    ctx.deps.append(locals())


async def attempt(target, arguments):
    ran = []
    [call] = (await Toolbox([target]).flow(principal=ANA, deps=ran).run(calls((target.name, arguments)))).calls
    return call, ran


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ('{"cents":1,"admin":true}', "'admin' was unexpected"),
        ('{"cents":true}', 'cents: the value is not of type "integer"'),
        ('{"cents":"12"}', "integer"),
        ('{"cents":1.5}', "integer"),
        ('{"cents":-1}', "cents: Input should be greater than or equal to 0"),
        ('{"box":true}', "box"),
        ('{"level":true}', "level"),
        ('{"speed":"warp"}', "'slow' or 'fast'"),
        ('{"rate":NaN}', "finite"),
        ('{"rate":-Infinity}', "finite"),
        ('{"rate":1e999}', "finite"),
        ('{"rate":' + "9" * 400 + "}", "rate"),
        ('{"price":"NaN"}', "finite"),
        ('{"price":"1e999999999"}', "price"),
        ('{"price":"1,50"}', "decimal"),
        ('{"cents":1,"cents":2}', '"cents" is given twice'),
        ('{"extra":{"a":1,"b":1,"a":2}}', '"a" is given twice'),
        ('{"cents":12', "not valid JSON"),
        ('{"cents":1}{"cents":2}', "not valid JSON"),
        ("[]", "one JSON object"),
        ("null", "one JSON object"),
        ('{"day":"0"}', "date"),
        ('{"day":"2027-02-30"}', "day"),
        ('{"period":{"start":"2027-01-02","end":"2027-01-01"}}', "end must not be before start"),
        ('{"period":{"start":"2027-01-01","end":"2027-01-02","x":1}}', "period: Additional properties"),
        ('{"method":{"kind":"card","last4":4242}}', "method.last4"),
        ('{"method":{"kind":"pix","last4":"4242"}}', "key"),
        ('{"note":"\\ud800"}', "surrogate"),
        ('{"note":"\\u0000"}', "NUL"),
        ('{"cents":1,"price":2}', "Give cents or price."),
        ('{"cpf":"529.982.247-24"}', "not a valid CPF"),
        ('{"cpf":"111.111.111-11"}', "not a valid CPF"),
        pytest.param(json.dumps({"note": "x" * 10_001}), "longer than 10000", id="long text"),
        pytest.param(json.dumps({"tags": [""] * 1_001}), "more than 1000 items", id="long list"),
        pytest.param(json.dumps({"tags": ["x" * 9_000] * 20}), "longer than 100000", id="large"),
        pytest.param('{"extra":' + "[" * 40 + "]" * 40 + "}", "nested", id="deep"),
        pytest.param('{"extra":' + "[" * 50_000, "nested", id="very deep"),
        pytest.param('{"cents":' + "9" * 5_000 + "}", "too large", id="long number"),
    ],
)
async def test_loose_arguments_do_not_run_and_the_model_is_told_why(arguments, hint):
    call, ran = await attempt(pay, arguments)
    assert (call.outcome, call.decision, call.executed, ran) == ("invalid_arguments", "invalid", False, [])
    assert hint in json.loads(call.content)["message"]


@pytest.mark.parametrize(
    ("arguments", "name", "value"),
    [
        ("", "cents", 0),
        ('{"price":19.90}', "price", Decimal("19.90")),
        ('{"price":"19.90"}', "price", Decimal("19.90")),
        ('{"price":12345678901234567.89}', "price", Decimal("12345678901234567.89")),
        ('{"rate":0.30000000000000001}', "rate", 0.3),
        ('{"day":"2027-01-02 "}', "day", date(2027, 1, 2)),
        ('{"level":1}', "level", Level.LOW),
        ('{"method":{"kind":"card","last4":"4242"}}', "method", Card(kind="card", last4="4242")),
        ('{"cpf":"529.982.247-25"}', "cpf", "52998224725"),
        ('{"cpf":" 52998224725"}', "cpf", "52998224725"),
        ('{"cnpj":"11.222.333/0001-81"}', "cnpj", "11222333000181"),
        ('{"cnpj":"12.abc.345/01de-35"}', "cnpj", "12ABC34501DE35"),
        ('{"cep":"01310-100"}', "cep", "01310100"),
    ],
)
async def test_good_arguments_arrive_typed(arguments, name, value):
    call, ran = await attempt(pay, arguments)
    assert call.outcome == "ok", call.content
    assert (ran[0][name], type(ran[0][name])) == (value, type(value))


async def test_a_stated_length_raises_the_default_cap():
    @tool.read(authorize=anyone)
    def size(text: Annotated[str, Field(max_length=500_000)]) -> int:
        return len(text)

    assert (await attempt(size, {"text": "x" * 500_000}))[0].data == 500_000


async def test_a_tool_from_a_schema_passes_the_same_checks():
    schema = {"properties": {"ctx": {"type": "integer", "maximum": 5}, "per-page": {"type": "integer"}}}
    echo = tool.read(name="echo", parameters=schema, authorize=lambda ctx, /, **given: given.get("ctx") != 4)(
        lambda ctx, /, **given: given
    )
    assert (await attempt(echo, {"ctx": 1, "per-page": 2}))[0].data == {"ctx": 1, "per-page": 2}
    assert (await attempt(echo, {"ctx": 4}))[0].outcome == "forbidden"
    for wrong in ('{"ctx":6}', '{"ctx":true}', '{"other":1}', '{"ctx":NaN}'):
        assert (await attempt(echo, wrong))[0].outcome == "invalid_arguments"


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=12)
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner))


@given(st.dictionaries(st.sampled_from(pay.parameters.names), values, max_size=3), st.integers(0, 400))
def test_any_text_is_accepted_or_explained(arguments, cut):
    text = json.dumps(arguments)
    try:
        valid = pay.parameters.validate(pay.parameters.parse(text[: len(text) if cut > 100 else cut + 1]))
    except InvalidArguments as problem:
        assert 0 < len(str(problem).encode()) < 20_000
    else:
        assert type(valid["cents"]) is int
        assert digest(valid) and json.dumps(pay.parameters.as_json(valid), allow_nan=False)


def test_digests_follow_meaning():
    at = datetime.fromisoformat
    assert digest(Decimal("10.0"), {"a", "b"}, "é") == digest(Decimal("1E+1"), {"b", "a"}, "e\u0301")
    assert digest(at("2027-01-02T12:00Z")) == digest(at("2027-01-02T09:00-03:00"))
    different = [1, "1", True, [1], 10, -1, 10**30, 10**30 + 1, SecretStr("a"), SecretStr("b"), {"number": "1e0"}]
    assert len(set(map(digest, different))) == len(different)


def test_digests_never_change():
    """Stored actions are found by them, so a change would make every past effect repeatable."""
    assert (
        exact_digest("shop", "ana", digest({"order_id": "1", "amount": Decimal("9.50")}))
        == "9466f48fd29c339ee99b27337bffc5cb"
    )
