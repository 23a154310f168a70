"""What is stored: that it lasts, what an operator sees of it, and that a person can take it back."""

import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from sqlalchemy import event, insert, select

from guarita import Agent, NotFound, Timing
from guarita.agent import audit
from guarita.cli import effects as effects_command
from guarita.cli import runs as runs_command
from guarita.store.database import Database
from guarita.store.tables import metadata
from guarita.testing import Call, ScriptedModel, each_question
from guarita.tools import retention
from guarita.tools.digests import digest
from guarita.wire.errors import SetupError
from tests.support.refunds import ANA, BOB, assert_valid_history, refund, refund_tool, status

SAMPLES = sorted(Path(__file__).with_name("records").glob("*.json"))


def restore(url, sample, edit=lambda text: text):
    with Database(url) as database:
        database.migrate()
        with database.transaction() as conn:
            for table, rows in json.loads(edit(sample.read_text()))["tables"].items():
                conn.execute(insert(metadata.tables[table]), rows)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
async def test_the_records_of_every_release_still_work(database_url, shop, sample):
    restore(database_url, sample)
    again = [Call("refund", {"order_id": order}) for order in "13"]
    async with Agent(ScriptedModel(["Done.", again]), [status, refund], database=database_url) as agent:
        run = await agent.run("Refund my three orders", principal=ANA, deps=shop, request_id="r")
        run = await agent.confirm(run.pending[0].id, principal=ANA, deps=shop)
        assert (run.text, len(run.effects), len(run.unsettled)) == ("Done.", 2, 1)
        run = await agent.run("Again", principal=ANA, deps=shop, conversation=run.conversation)
        assert_valid_history(await agent.history(run.conversation, principal=ANA))
    assert [call.outcome for call in run.calls] == ["needs_confirmation", "unknown"]
    assert (run.pending[0].why, shop.refunds) == ("already_done", [("2", 50)])


async def test_a_record_from_a_newer_release_is_not_acted_on(sqlite_url):
    restore(sqlite_url, SAMPLES[0], lambda text: text.replace(r"\"version\":1", r"\"version\":999"))
    async with Agent(ScriptedModel([]), [refund], database=sqlite_url) as agent:
        with pytest.raises(SetupError, match="newer Guarita"):
            await agent.pending(ANA)


async def test_export_erase_and_expiry(database_url, shop):
    model = ScriptedModel(each_question(Call("refund", {"order_id": "1"}), "No."))
    with Database(database_url) as database:
        async with Agent(model, [refund], database=database, timing=Timing(keep_runs=1)) as agent:
            run, _ = [await agent.run(f"I am {who.id}", principal=who, deps=shop) for who in (ANA, BOB)]
            exported = json.dumps(await agent.export(ANA))
            assert "I am ana" in exported and run.pending[0].id in exported and "bob" not in exported
            erasure = await agent.erase(ANA)
            assert (erasure.runs, erasure.confirmations) == (1, 1)
            assert await agent.export(ANA) == {"runs": [], "confirmations": [], "effects": []}
            with pytest.raises(NotFound):
                await agent.confirm(run.pending[0].id, principal=ANA, deps=shop)
        assert [run.principal for run in await database.read(audit.list_runs)] == ["bob"]
        await asyncio.sleep(1)
        await database.run(retention.sweep)
        assert await database.read(audit.list_runs) == []


async def test_erased_text_is_gone_from_the_files(sqlite_url, tmp_path, shop):
    model = ScriptedModel(each_question(Call("refund", {"order_id": "1", "note": "Rua Secreta"}), "Done."))
    async with Agent(model, [refund], database=sqlite_url) as agent:
        run = await agent.run("I live at Rua Secreta. " * 500, principal=ANA, deps=shop)
        await agent.confirm(run.pending[0].id, principal=ANA, deps=shop)
        await agent.erase(ANA)
        assert not [path for path in tmp_path.iterdir() if b"Secreta" in path.read_bytes()]


async def test_a_yes_that_can_no_longer_run_keeps_no_sensitive_argument(database_url, shop, monkeypatch):
    async def lose_the_request(proceed, ctx, arguments):
        raise ConnectionError

    model = ScriptedModel([Call("refund", {"order_id": "1", "note": "pin 7777"}), "Unsure."])
    stored = select(metadata.tables["guarita_confirmations"].c.record)
    with Database(database_url) as database:
        async with Agent(model, [refund_tool(sensitive=["note"]).wrap(lose_the_request)], database=database) as agent:
            run = await agent.run("Refund 1", principal=ANA, deps=shop)
            await agent.confirm(run.pending[0].id, principal=ANA, deps=shop)
        assert "pin 7777" in await database.read(lambda conn: conn.scalar(stored))
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3600)
        await database.run(retention.sweep)
        assert "pin 7777" not in await database.read(lambda conn: conn.scalar(stored))


@pytest.mark.parametrize(("filters", "index"), [({}, "tenant"), ({"principal": "ana"}, "principal")])
def test_a_tenants_runs_come_from_an_index(sqlite_url, filters, index):
    restore(sqlite_url, SAMPLES[0])
    with Database(sqlite_url) as database, database.snapshot() as conn:
        sent = []
        event.listen(conn, "before_cursor_execute", lambda *given: sent.append(given[2:4]))
        assert len(audit.list_runs(conn, tenant="shop", **filters)) == 1
        sql, values = sent[0]
        assert f"ix_guarita_runs_{index}" in str(conn.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", values).all())


async def test_an_operator_follows_a_run_and_settles_its_effect(database_url, shop, capsys):
    async def lose_the_reply(proceed, ctx, arguments):
        await proceed()
        raise ConnectionError

    def guarita(command, *arguments):
        command([*arguments, "--database", database_url], result_action="return_value", exit_on_error=False)
        return capsys.readouterr().out

    model = ScriptedModel([Call("x\x1b[2J"), Call("refund", {"order_id": "1", "note": "pin 7777"}), "Private words."])
    async with Agent(model, [refund_tool(sensitive=["note"]).wrap(lose_the_reply)], database=database_url) as agent:
        run = await agent.run("Private words.", principal=ANA, deps=shop)
        [effect] = (await agent.confirm(run.pending[0].id, principal=ANA, deps=shop)).unsettled

    runs, effects = runs_command.command, effects_command.command
    assert run.id in guarita(runs) and run.id not in guarita(runs, "--status", "stopped")
    assert json.loads(guarita(runs, "--json", "--principal", "ana"))["runs"][0]["calls"][1]["decision"] == "confirmed"
    printed = guarita(effects) + guarita(effects, "--json") + guarita(effects, "show", effect.id)
    assert "unknown" in printed and shop.keys[0] in printed
    with pytest.raises(SetupError, match="may still be at work"):
        guarita(effects, "settle", effect.id, "--did-not-happen", "--reason", "Not in the bank")
    guarita(effects, "settle", effect.id, "--happened", "--reason", "Seen in the bank", "--by", "eva")
    with pytest.raises(SetupError, match="is done"):
        guarita(effects, "settle", effect.id, "--did-not-happen", "--reason", "On second thoughts")

    shown = guarita(runs, "show", run.id)
    kinds = ["model", "call", "model", "call", "asked", "decided", "claimed", "model", "settled"]
    assert [line.split()[2] for line in shown.splitlines()[4:]] == kinds
    assert "done, eva, Seen in the bank" in shown
    printed += shown + guarita(runs, "show", run.id, "--json")
    guesses = digest({"order_id": "1", "note": "pin 7777"})
    assert not any(text in printed for text in ("pin 7777", guesses, "Private words", "\x1b"))


def test_a_mistyped_path_is_not_an_empty_list(sqlite_url):
    with pytest.raises(SetupError, match="There is no database"):
        effects_command.list_effects(database=sqlite_url)


TRACED = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
from guarita import Agent
from guarita.testing import Call, ScriptedModel
from tests.support.refunds import ANA, Shop, status

trace.set_tracer_provider(provider := TracerProvider())
exporter = export.ConsoleSpanExporter(formatter=lambda span: span.to_json(None) + "\\n")
provider.add_span_processor(export.SimpleSpanProcessor(exporter))
model = ScriptedModel([Call("status", {"order_id": "private"}), "private"])
Agent(model, [status], name="support").run_sync("private", principal=ANA, deps=Shop())
"""


def test_spans_have_no_content(request):
    pytest.importorskip("opentelemetry.sdk")
    command = [sys.executable, "-c", TRACED]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, cwd=request.config.rootpath).stdout
    call, run = map(json.loads, printed.splitlines())
    assert (call["name"], run["name"]) == ("execute_tool status", "invoke_agent support")
    assert (call["parent_id"], call["attributes"]["error.type"]) == (run["context"]["span_id"], "not_found")
    assert "private" not in printed
