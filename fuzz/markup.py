"""Recovery of calls from text. An input is a list of pieces of an answer."""

from random import Random

from fuzz.mutation import cut_up, parse
from guarita.router.toolset import MarkupScanner
from tests.support.toolsets import endpoint, load, obj, tool

SCHEMA = obj([], id={"type": "string"}, n={"type": ["number", "null"]}, tags={"type": "array"})
FITTED = load(tool("get", SCHEMA), tool("list", {"type": "array"})).fit(endpoint("qwen"))
XML = ["<function=get>", "<parameter=id>", "\n12\n", "</parameter>", "<parameter=n>", "None", "</parameter>"]
DSML = ['<｜DSML｜invoke name="get">', '<｜DSML｜parameter name="n" string="false">', "1", "</｜DSML｜parameter>"]
SEEDS = [
    ["Vou ver.", "\n", "<tool_call>", '{"name": "get", "arguments": ', '{"id": "1"}', "}", "</tool_call>", " "],
    ["```\n", "a < b", "\n```\n", "<tool_call>", *XML, "</function>", "</tool_call>"],
    ["<｜DSML｜tool_calls>", *DSML, "</｜DSML｜invoke>", "</｜DSML｜tool_calls>"],
    ["For example:", "> ", "`", '"', "“", "~~~", "    ", "e.g.", "<tool_", "<function=list>", "[1]"],
]


def scan(pieces, style):
    scanner = MarkupScanner(FITTED, style)
    forwarded = "".join(map(scanner.feed, pieces))
    rest, calls = scanner.close()
    return forwarded + rest, calls


def check(data):
    text = "".join(each for each in parse(data) or () if type(each) is str)
    for style in ("tool_call", "dsml"):
        rest, calls = scan([text], style)
        assert scan(cut_up(text, Random(data)), style) == (rest, calls)
        if not calls:
            assert rest == text
            continue
        assert text.startswith(rest)
        assert all(FITTED.check(name, arguments, repair=False).verdict == "valid" for name, arguments in calls)
        for spoiled in (text.rstrip()[:-1], f"{text} and so on", f"{'~' * 5000}\n{text}"):
            assert scan([spoiled], style) == (spoiled, [])
