"""Synthetic text in the markup of Qwen's and DeepSeek's chat templates."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guarita.router.toolset import MarkupScanner
from tests.support.toolsets import endpoint, load, obj, tool

SCHEMA = obj(["id"], id={"type": "string"}, n={"type": "number"}, note={"type": ["string", "null"]})
FITTED = load(tool("get", SCHEMA), tool("search")).fit(endpoint("qwen"))
CALL = ("get", '{"id":"12","n":0.10}')
JSON = '<tool_call>\n{"name": "get", "arguments": {"id": "12", "n": 0.10}}\n</tool_call>'
XML = (
    "<tool_call>\n<function=get>\n<parameter=id>\n12\n</parameter>\n<parameter=n>\n0.10\n</parameter>\n"
    "</function>\n</tool_call>"
)
DSML = (
    '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="get">\n'
    '<｜DSML｜parameter name="id" string="true">12</｜DSML｜parameter>\n'
    '<｜DSML｜parameter name="n" string="false">0.10</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>'
)


def scan(pieces, style="tool_call"):
    scanner = MarkupScanner(FITTED, style)
    forwarded = "".join(map(scanner.feed, pieces))
    rest, calls = scanner.close()
    return forwarded + rest, calls


@pytest.mark.parametrize(
    "before",
    [
        "",
        "Vou ver.\n\n",
        "Vou ver. ",
        "```\ncode\n```\n",
        "a < b\n",
        "Let me check:\n",
        "See example.com:\n",
        "A fine example. On it.\n",
    ],
)
@pytest.mark.parametrize(("markup", "style"), [(JSON, "tool_call"), (XML, "tool_call"), (DSML, "dsml")])
def test_calls_are_recovered_whole_or_letter_by_letter(before, markup, style):
    text = f"{before}{markup}\n{markup}\n"
    assert scan([text], style) == scan(text, style) == (before, [CALL, CALL])


def test_a_call_keeps_its_upstream_name():
    alias = FITTED.alias("search")
    assert scan([f'<tool_call>{{"name": "{alias}"}}</tool_call>']) == ("", [(alias, "{}")])


@pytest.mark.parametrize(
    "text",
    [
        f"```xml\n{JSON}\n```",
        f"````\n```\n{JSON}",
        f"~~~\n{JSON}",
        f"Write `{JSON}",
        f'He said "stop. {JSON}',
        f"> {JSON}",
        f"    {JSON}",
        f"For example: {JSON}",
        f"A call, e.g. {JSON}",
        f"You can call it, for example:\n{JSON}",
        f"Here is an example.\n\n{JSON}\n",
        f"Por exemplo, para o pedido 12:\n{XML}",
        f"The call would look like this:\n{JSON}",
        f"For example:\n{JSON}\nor\n{JSON}",
        f"{JSON}\nAnd then:\n{JSON}",
        JSON * 129,
        f"{JSON}\nis how a call looks.",
        f"{JSON}\n<tool_",
        JSON[:-1],
        JSON.replace("get", "other"),
        JSON.replace('"12"', "12"),
        JSON + JSON.replace('"id"', '"di"'),
        XML.replace("=n>", "=id>"),
        XML.replace("=n>\n0.10", "=note>\nnull"),
        DSML,
    ],
)
def test_anything_else_stays_text(text):
    assert scan([text]) == scan(text) == (text, [])


def test_only_what_could_be_markup_is_held():
    scanner = MarkupScanner(FITTED, "tool_call")
    pieces = ["Oi.\n<to", "p>\n", "<tool_call>", " is a tag\n", JSON, " Yes"]
    assert list(map(scanner.feed, pieces)) == ["Oi.\n", "<top>\n", "", "<tool_call> is a tag\n", "", f"{JSON} Yes"]


PARTS = st.sampled_from([JSON, XML, "<tool_call>", "</tool_call>", "<", "<tool", "{", "\n", " ", "```", "`", "a.", '"'])


@given(st.lists(PARTS, max_size=8).map("".join), st.lists(st.integers(0, 300), max_size=12))
def test_the_outcome_does_not_depend_on_the_cuts_and_no_text_is_lost(text, cuts):
    edges = [0, *sorted(cuts), None]
    rest, calls = scan([text])
    assert scan(text) == scan([text[a:b] for a, b in zip(edges, edges[1:], strict=False)]) == (rest, calls)  # noqa: RUF007
    assert text.startswith(rest) if calls else rest == text
