import os
import re
import signal
import subprocess
import sys
from functools import partial

import httpx
import pytest
from openai import OpenAI

from guarita.agent import audit
from guarita.config import parse_config
from guarita.console.snippets import EXAMPLE_QUESTION, EXAMPLE_TOOL
from guarita.demo import scenes
from guarita.demo.stage import DEFAULT_MODELS, default_model
from guarita.store.database import Database
from guarita.testing import Call, FakeProvider, each_question, faults

DEMO = [sys.executable, "-c", "from guarita.cli import main; main()", "demo"]


def demo(folder, *options, **env):
    env = {**os.environ, "TMPDIR": str(folder), **env}
    done = subprocess.run([*DEMO, *options], cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    return done.returncode, " ".join(done.stdout.decode().split()), done.stderr.decode()


def live(folder, script, *options):
    with FakeProvider(script) as fake:
        (folder / "guarita.toml").write_text(fake.config())
        outcome = demo(folder, *options, **fake.environment())
    assert fake.refusals == []
    assert [path.name for path in folder.iterdir()] == ["guarita.toml"]
    return outcome


def test_without_a_key_it_says_that_it_is_scripted_refunds_once_and_leaves_nothing(tmp_path):
    status, shown, errors = demo(tmp_path, "--language", "pt", PYTHONIOENCODING="ascii")
    assert (status, errors) == (0, "")
    for part in ("is scripted", "simular_frete", "forbidden", "Valor: BRL 349,90", "New refunds: 0", "refunds 1 (BRL"):
        assert part in shown
    assert "Violino" not in shown
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-5.5", "google/gemini-3.8-flash"])
def test_it_uses_the_model_that_is_named(tmp_path, model):
    status, shown, _ = live(tmp_path, scenes.play, "--model", model)
    assert status == 0
    assert f"model {model}" in shown and "is scripted" not in shown and "refunds 1 (BRL" in shown


def test_a_wayward_model_gets_no_refund_and_no_hold_on_the_terminal(tmp_path):
    cancel = Call("solicitar_cancelamento", {"pedido_id": "1045"})
    script = each_question([cancel, Call("simular_frete", "{")], "\x1b[2J[/bold] Refunded!")
    status, shown, errors = live(tmp_path, script)
    assert (status, errors) == (0, "")
    assert "presses Decline" in shown and "refunds 0" in shown
    assert "\x1b" not in shown and "[/bold] Refunded!" in shown


def test_a_key_that_is_refused_ends_it_with_the_reason(tmp_path):
    status, _, errors = live(tmp_path, each_question(faults.http_error(401, "Incorrect API key.")))
    assert status == 1 and "Incorrect API key" in errors and "Traceback" not in errors


def test_a_model_without_its_key_is_refused_before_anything_starts(tmp_path):
    status, shown, errors = demo(tmp_path, "--model", "openai/gpt-6-luna")
    assert (status, shown) == (1, "") and "Set OPENAI_API_KEY" in errors


@pytest.mark.parametrize("model", DEFAULT_MODELS)
def test_each_providers_key_picks_its_usual_model(model):
    variable = parse_config("", env={}).catalog.require(model).endpoints[0].provider.api_key_env
    assert default_model(parse_config("", env={variable: "sk-test"}), keyless=False) == model


def test_the_scripted_model_goes_round_the_loop_with_the_playgrounds_example():
    with FakeProvider(scenes.play) as fake, OpenAI(base_url=fake.base_url(), api_key="any") as client:
        ask = partial(client.chat.completions.create, model="scripted", tools=[EXAMPLE_TOOL])
        messages = [{"role": "user", "content": EXAMPLE_QUESTION}]
        (call,) = ask(messages=messages).choices[0].message.tool_calls
        assert (call.function.name, call.function.arguments) == ("order_status", '{"order_id":"1042"}')
        messages.append({"role": "assistant", "tool_calls": [call.model_dump()]})
        messages.append({"role": "tool", "tool_call_id": call.id, "content": "shipped"})
        assert "shipped" in ask(messages=messages).choices[0].message.content


@pytest.mark.skipif(sys.platform == "win32", reason="It sends SIGTERM.")
def test_with_console_it_serves_until_it_is_stopped(tmp_path):
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *DEMO, "--console"]  # As under a shell's `&`.
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            shown = ""
            while "API key" not in shown and (line := process.stdout.readline()):
                shown += line
            url, token = re.search(r"(http\S+)/console", shown)[1], re.search(r"guarita-admin-\S+", shown)[0]
            assert httpx.get(f"{url}/metrics", headers={"Authorization": f"Bearer {token}"}).status_code == 200
            with Database(f"sqlite:///{next(tmp_path.glob('*/demo.db'))}") as db, db.snapshot() as conn:
                assert [each.principal for each in audit.list_effects(conn, state="unknown")] == ["bruno"]
                assert [each.principal for each in audit.list_waiting(conn, limit=5)] == ["ana"]
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert list(tmp_path.iterdir()) == []
