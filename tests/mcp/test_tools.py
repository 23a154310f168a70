import json
import subprocess
import sys
from dataclasses import dataclass

import psutil
import pytest

from guarita import DefinitionError, NotFound, Toolbox, anyone
from guarita.mcp import McpServer
from guarita.wire.errors import SetupError
from tests.support.refunds import ANA, calls
from tests.support.shared import shared_path


async def run(tool, arguments, name=None):
    return (await Toolbox([tool]).flow(principal=ANA).run(calls((name or tool.name, arguments)))).calls[0]


async def test_every_page_is_listed_and_only_named_tools_are_offered(server, orders):
    assert len(server.names) == 13
    tool = server.read("order", authorize=anyone, name="look_up")
    [shown] = await Toolbox([tool]).flow(principal=ANA).tools()
    assert (shown["function"]["name"], shown["function"]["description"]) == ("look_up", "Look up an order.")
    assert (await run(tool, {"order_id": "1"})).data["total"] == "50.00"
    assert (await run(tool, {}, "drop_everything")).outcome == "unknown_tool"
    assert orders.refunds == []


@pytest.mark.parametrize(
    ("name", "arguments"), [("order", {"order_id": 1}), ("open", {"b": ""}), ("environment", {"b": 1})]
)
async def test_schemas_are_enforced_and_closed(server, name, arguments):
    assert (await run(server.read(name, authorize=anyone), arguments)).outcome == "invalid_arguments"


async def test_returns_keeps_other_fields_from_the_model(server):
    @dataclass
    class Order:
        total: str

    assert (await run(server.read("order", authorize=anyone, returns=Order), {"order_id": "1"})).data == {
        "total": "50.00"
    }


def words(text):
    return {"type": "text", "text": text}


@pytest.mark.parametrize(
    ("result", "data"),
    [
        ({"content": []}, ""),
        ({"content": [words("[1] ação"), words("b")]}, "[1] ação\nb"),
        ({"content": [words("ignored")], "structuredContent": {"ok": False}}, {"ok": False}),
        ({"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]}, "[image left out]"),
        ({"content": [{"type": "resource", "resource": {"uri": "note://1", "text": "Hi"}}]}, "Hi"),
        ({"content": [{"type": "resource_link", "uri": "note://1", "name": "n"}]}, "[link: note://1]"),
    ],
)
async def test_results_become_data(server, result, data):
    call = await run(server.read("echo", authorize=anyone), {"result": result})
    assert json.loads(call.content) == {"ok": True, "data": data}


async def test_an_errors_text_reaches_the_model_only_through_refusal(server, caplog):
    failing = {"result": {"content": [words("password=hunter2")], "isError": True}}
    call = await run(server.read("echo", authorize=anyone), failing)
    assert call.outcome == "error"
    assert "hunter2" not in call.content
    assert "hunter2" in caplog.text
    call = await run(server.read("echo", authorize=anyone, refusal=lambda text: NotFound("None.")), failing)
    assert call.outcome == "not_found"


async def test_invisible_text_is_removed(server):
    tool = server.read("sly", authorize=anyone)
    assert tool.description == "Fine."
    assert tool.parameters.schema["properties"] == {"a": {"type": "string", "description": "A."}}


async def test_mistakes_name_their_fix(server):
    write = {"authorize": anyone, "same_action": ["order_id"], "confirm": False}
    for declare, fix in [
        (lambda: server.read("ordr", authorize=anyone), "nearest are: 'order'"),
        (lambda: server.read("order"), "needs `authorize=`"),
        (lambda: server.write("refund", authorize=anyone), "needs `same_action=`"),
        (lambda: server.write("refund", authorize=anyone, same_action=["order_id"]), "needs `propose=`"),
        (lambda: server.write("refund", **write, transactional=True), "cannot be `transactional`"),
        (lambda: server.write("refund", **write, supply={"amout": anyone}), "names `amout`"),
        (lambda: server.write("refund", **write, supply={"amount": "5"}), "must be a function"),
        (lambda: server.read("wordy", authorize=anyone), "`description=`"),
        (lambda: server.read("remote_ref", authorize=anyone), "`parameters=`"),
        (lambda: server.read("broken", authorize=anyone), "`parameters=`"),
        (lambda: server.read("twin", authorize=anyone), "different tools"),
        (lambda: McpServer(), "either a URL"),
        (lambda: McpServer("server.py"), "begins with https"),
        (lambda: McpServer(command="python server.py"), "is a list"),
        (lambda: McpServer(command=["python"]).read("order", authorize=anyone), "Open the server first"),
    ]:
        with pytest.raises(DefinitionError, match=fix):
            declare()
    assert server.read("broken", authorize=anyone, parameters={"properties": {}}).parameters.names == []


async def test_a_server_that_cannot_be_used_is_a_setup_error_without_secrets(orders, tmp_path):
    async def fails(server, why):
        with pytest.raises(SetupError, match=why) as caught:
            await server.__aenter__()
        assert "hunter2" not in str(caught.value)

    await fails(McpServer(command=[tmp_path / "missing", "hunter2"]), "No such file")
    await fails(McpServer(command=[sys.executable, "-c", "pass"]), "closed")
    await fails(orders.client(headers={"Authorization": "Bearer hunter2"}), "credentials")
    await fails(orders.client(headers={"Authorization": "Bearer hunter2\n"}), "credentials")
    (orders.folder / "endless").touch()
    await fails(orders.client(), "repeats a page")
    (orders.folder / "stall").touch()
    await fails(orders.client(connect_timeout=0.3), "in time")


@pytest.mark.parametrize("orders", ["stdio"], indirect=True)
async def test_a_program_gets_no_provider_key_and_is_stopped(orders, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-1")
    async with orders.client(env={"SHOP": "1"}) as server:
        assert (await server.query("environment")).keys() & {"SHOP", "OPENAI_API_KEY"} == {"SHOP"}
    assert not psutil.pid_exists(orders.pid)


async def test_all_of_githubs_tools_can_be_declared(orders):
    functions = [
        each["function"] for each in json.loads((shared_path("schemas") / "github-mcp-tools.json").read_text())
    ]
    listed = [{"name": f["name"], "description": f["description"], "inputSchema": f["parameters"]} for f in functions]
    (orders.folder / "tools.json").write_text(json.dumps(listed))
    async with orders.client() as server:
        assert len([server.read(name, authorize=anyone) for name in server.names]) == 117


def test_the_missing_extra_is_named():
    program = "import sys; sys.modules['mcp'] = None; from guarita.mcp import McpServer; McpServer(command=['x'])"
    errors = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert errors.endswith("pip install '.[mcp]'\n")


async def test_a_program_that_never_answers_is_stopped(tmp_path):
    program = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(30)"
    with pytest.raises(SetupError, match="in time"):
        await McpServer(command=[sys.executable, "-c", program], cwd=tmp_path, connect_timeout=0.3).__aenter__()
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))
