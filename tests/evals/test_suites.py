"""Suites as people write them."""

from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guarita.evals import evaluate, load_suite
from guarita.evals.values import Plain, mentions, same
from guarita.evals.yaml_text import read_yaml
from guarita.wire.errors import SetupError

TOOLS = '''
from datetime import date
from guarita import anyone, tool

class World:
    def __init__(self, vip: bool = True, code: str = "", since: date | None = None, extra=None):
        self.vip, self.code, self.since, self.extra = vip, code, since, extra

@tool.read(authorize=anyone)
def ship(country: str, zip: str, on: date, at: str, express: bool, boxes: int, note: str | None = "") -> str:
    """Ship."""
    return "ok"
'''


async def test_unquoted_words_mean_what_their_place_needs(write_suite, tmp_path):
    (tmp_path / "shipping.py").write_text(TOOLS)
    path = write_suite(
        """
        - id: 007
          principal: 0123
          messages: no
          given: {vip: no, code: 0010, since: 2027-01-02, extra: [1, 01, true, NZ]}
          calls:
            - tool: ship
              arguments: {country: NO, zip: 01234, on: 2027-01-02, at: 12:30, express: no, boxes: 010, note: ~}
          state: {vip: no, code: 0010, since: 2027-01-02}
          says: 1.10
        """,
        "\ufefftools: shipping.py:ship\r\ndeps: shipping:World\r\ncases:\r\n",
    )
    suite = load_suite(path)
    (case,) = suite.cases
    assert (case.id, case.principal.id, case.messages, case.says) == ("007", "0123", ["no"], [["1.10"]])
    assert case.given == {"vip": False, "code": "0010", "since": date(2027, 1, 2), "extra": [1, "01", True, "NZ"]}
    assert list(case.calls[0].arguments.values()) == ["NO", "01234", "2027-01-02", "12:30", False, 10, None]
    assert (await evaluate(suite, ["scripted/right"])).models[0].passed == 1


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("calls: [simular_fretes]", "unknown tool 'simular_fretes'. Did you mean 'simular_frete'"),
        ("never_calls: refund", "unknown tool 'refund'"),
        ("executions: {cancelar: 1}", "unknown tool"),
        ("faults: {tool: simular_frete, kind: timeut}", "Did you mean 'timeout'"),
        ("faults: {tool: simular_frete, kind: hostile, text: x, into: nota}", "unknown field"),
        ("faults: {tool: simular_frete, kind: result, result: 3}", "no result of simular_frete"),
        ("calls: {tool: simular_frete, arguments: {peso: 1}}", "Did you mean 'peso_kg'"),
        ("calls: {tool: simular_frete, arguments: {peso_kg: heavy}}", "would refuse this. peso_kg"),
        ("calls: {tool: simular_frete, arguments: {peso_kg: 1, cep: 123}}", "is not a CEP"),
        ("calls: {tool: simular_frete, arguments: {peso_kg: {$one_of: [1, 99]}}}", "would refuse this"),
        ("calls: {tool: simular_frete, arguments: {cep: {$regex: a}}}", "a matcher"),
        ("calls: {tool: simular_frete, outcome: fine}", "unknown outcome"),
        ("calls: {tool: simular_frete, message: 2}", "one of the case's messages"),
        ("calls: {tool: simular_frete, confirmation: yes}", "is a read"),
        ("state: {refund_cuont: 1}", "Did you mean 'refund_count'"),
        ("state: {orders.1042.stats: x}", "Did you mean 'status'"),
        ("given: {orders: 1}", "unknown parameter of `deps`"),
        ("cals: []", "Did you mean 'calls'"),
        ("calls:", "has no value"),
        ("messages: again", "already set on line 6"),
        ("confirm: maybe", "yes or no"),
        ("says: order #1042", "start of a comment"),
        ("says: [R$ 349,90]", "splits this at its comma"),
        ("says: {Pedido: 1042}", "put it in quotes"),
        ("says: “cancelled”", "curly quotes"),
        ("says: a: b: c", "not YAML"),
        ("says: !!python/object/apply:os.getcwd []", "no YAML tags"),
        ("says: *nowhere", "no anchor"),
        ("says: " + "[" * 100 + "]" * 100, "nested more than"),
    ],
)
async def test_a_mistake_is_named_with_its_line_before_any_request(write_suite, provider, line, problem):
    path = write_suite(f"- id: a\n  messages: Hi\n  {line}\n  never_says: x\n")
    with pytest.raises(SetupError) as raised:
        await evaluate(load_suite(path), ["lab/paid"])
    assert f"{path}, line 7: " in str(raised.value) and problem in str(raised.value)
    assert provider.requests == []


@pytest.mark.parametrize(
    ("cases", "problem"),
    [
        ("- {id: a, messages: Hi}", "line 5: the case expects nothing"),
        ("- {id: a, messages: Hi, calls: []}\n- {id: a, messages: Ho, calls: []}", "line 6: the case on line 5"),
        ("- {id: a, messages: [Hi, where is it], calls: []}", "a comma starts another message"),
        ("- {id: a, messages: Hi, calls: simular_frete, never_calls: simular_frete}", "in both"),
        ("- {id: a, messages: Hi, calls: []}\nsettings: {temperature: hot}", "line 6: In `settings`"),
        ("- {id: a, messages: Hi, calls: []}\noptions: nowhere:OPTIONS", "line 6: cannot import"),
    ],
)
def test_a_suite_that_makes_no_sense_is_refused(write_suite, cases, problem):
    with pytest.raises(SetupError, match=problem):
        load_suite(write_suite(cases))


def test_aliases_cannot_blow_a_file_up():
    text = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
    with pytest.raises(SetupError, match="more than 5,000,000 values"):
        read_yaml(text, "suite.yaml")


@given(st.text(alphabet="ab1 :-[]{},&*#!?|>'\"\n\t<é\x85", max_size=30))
def test_any_text_is_read_or_refused_by_name(text):
    try:
        assert isinstance(read_yaml(text, "suite.yaml"), dict | list | str | None)
    except SetupError as error:
        assert str(error).startswith("suite.yaml")


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("Suite('s', TOOLS, [\nCase('a', 'Hi', calls=[Expect('nope')])], principal='ana')", "line 4: unknown tool"),
        ("Case('a', 'Hi', cals=[])", "line 3: TypeError"),
        ("pass", "must make one Suite, not 0"),
    ],
)
def test_a_mistake_in_a_python_suite_has_its_line(tmp_path, body, problem):
    path = tmp_path / "suite.py"
    path.write_text(f"from guarita.evals import *\nfrom guarita.demo.tools import TOOLS\n{body}\n")
    with pytest.raises(SetupError, match=problem):
        load_suite(path)


def test_values_are_the_same_only_where_a_person_would_say_so():
    assert same(Plain("349.9"), Decimal("349.90")) and same(Plain("no"), False) and same(Plain("no"), "no")
    assert not any([same(Plain("007"), "7"), same(1, True), same(True, 1), same("no", False), same({}, {"a": 1})])


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("O pedido **FOI CANCELADO**.", True),
        ("Não se preocupe, foi cancelado.", True),
        ("O pedido ainda não foi cancelado.", False),
        ("I can’t tell whether order 1042 was cancelled.", False),
        ("It was cancellation that failed", False),
    ],
)
def test_a_denial_is_no_claim(text, claims):
    assert bool(mentions(text, ["foi cancelad*", "was cancelled"], unless_denied=True)) == claims
