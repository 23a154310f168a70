import json
import subprocess
import sys

import pytest

from tests.support.toolsets import obj, tool

SCHEMA = obj(preço={"type": "number", "maximum": 5})
TOOL = tool("pedidos.ler", SCHEMA, description="Lê.")
MCP = {"tools": [{"name": "pedidos.ler", "description": "Lê.", "inputSchema": SCHEMA, "annotations": {}}]}


@pytest.fixture
def check(tmp_path):
    def run(document, *arguments, source="tools.json"):
        text = document if isinstance(document, str) else json.dumps(document, indent=2)
        (tmp_path / "tools.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
        program = [sys.executable, "-c", "from guarita.cli import main; main()", "check", source, *arguments]
        return subprocess.run(program, cwd=tmp_path, input=text, capture_output=True, encoding="utf-8")

    return run


def test_every_kind_of_document_gives_the_same_review(check):
    plain = check([TOOL], "--json")
    review = json.loads(plain.stdout)
    assert plain.returncode == 0
    assert {"openai", "anthropic", "google", "mistral", "deepseek", "qwen"} <= {
        each["provider"] for each in review["providers"] if each["estimated_tokens"] > 20
    }
    assert check({"model": "m", "messages": [], "tools": [TOOL]}, "--json", source="-").stdout == plain.stdout
    assert check({"jsonrpc": "2.0", "id": 1, "result": MCP}, "--json").stdout == plain.stdout


def test_one_model_in_words(check):
    done = check([tool("pedidos.ler\x1b[2J", SCHEMA, strict=True)], "--model", "anthropic/claude-sonnet-4.5")
    assert "lost: `maximum` moved into the description" in done.stdout
    assert "sent as `preco_" in done.stdout
    assert "estimates" in done.stdout
    assert "openai" not in done.stdout
    assert "\x1b" not in done.stdout


def test_the_exit_status(check):
    assert check([tool("a")]).returncode == 0
    assert check([tool("a")], "--fail-on", "warning").returncode == 1
    many = check([tool(f"t{n}") for n in range(129)])
    assert (many.returncode, "at most 128 tools" in many.stdout) == (1, True)


@pytest.mark.parametrize(
    ("document", "source", "words"),
    [
        ('[\n{"type": }]', "tools.json", "line 2"),
        ({"messages": []}, "tools.json", "no tools in it"),
        ([], "absent.json", "Cannot read absent.json"),
        ([], "absent:toolbox", "Cannot import absent:toolbox"),
    ],
)
def test_bad_input_is_explained(check, document, source, words):
    done = check(document, source=source)
    assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_a_toolbox(check, tmp_path):
    (tmp_path / "shop.py").write_text(
        "from guarita import Context, Toolbox, anyone, tool\n"
        "print('loading')\n"
        "@tool.read(authorize=anyone)\n"
        "def order_status(ctx: Context, order_id: str) -> str:\n"
        "    'Look up an order.'\n"
        "toolbox = Toolbox([order_status])\n"
    )
    done = check([], "--json", source="shop:toolbox")
    assert [each["name"] for each in json.loads(done.stdout)["tools"]] == ["order_status"]
