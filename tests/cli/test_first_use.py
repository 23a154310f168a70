import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from decimal import Decimal

import pytest

from guarita.accounts.keys import parse_budget
from tests.support.processes import GUARITA


@pytest.fixture
def run(tmp_path):
    def run(*words, program=GUARITA, stdout=subprocess.PIPE):
        env = {**os.environ, "XDG_STATE_HOME": str(tmp_path)}
        return subprocess.run(
            [*program, *words], cwd=tmp_path, env=env, stdout=stdout, stderr=subprocess.PIPE, text=True
        )

    return run


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("words", [["models"], ["models", "openai/gpt-4o"]], ids=["long", "short"])
def test_a_closed_pipe_ends_it_quietly(run, closed_pipe, words):
    done = run(*words, stdout=closed_pipe)
    assert (done.returncode, done.stderr) == (141, "")


def test_a_closed_pipe_loses_no_report(run, closed_pipe, tmp_path):
    done = run("eval", "shop", "--model=scripted/right", "--json", "--save=saved.json", stdout=closed_pipe)
    assert done.returncode == 141 and "Traceback" not in done.stderr
    assert json.loads((tmp_path / "saved.json").read_text())["models"][0]["passed"] == 48


@pytest.mark.parametrize("module", ["cyclopts", "guarita.config"])
def test_ctrl_c_while_it_starts_ends_it_quietly(run, module):
    hook = f"lambda event, about: event == 'import' and about[0] == {module!r} and signal.raise_signal(signal.SIGINT)"
    setup = f"import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); sys.addaudithook({hook})"
    done = run("models", program=[sys.executable, "-c", f"{setup}; from guarita.cli import main; main()"])
    assert (done.returncode, done.stderr) == (130, "")


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("help keys", "revoke"),
        ("check tools.py", "tools:TOOLS"),
        ("models --usable", "OPENAI_API_KEY"),
        ("effects settle eff_1 --reason why", "--did-not-happen"),
        ("serve --port 99999", "<= 65535"),
        ("eval absent.yaml --model scripted/right", "Check the path"),
        ("eval empty.py --model scripted/right", "suite = guarita.evals.Suite("),
    ],
)
def test_a_newcomers_mistake_is_told_what_to_do(run, tmp_path, words, advice):
    (tmp_path / "empty.py").write_text("pass")
    done = run(*words.split())
    assert advice in done.stdout + done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("text", ["2.5", " $ 2.50 ", "$2.5", "25e-1"])
def test_a_budget_is_read_as_people_type_it(text):
    assert parse_budget(text) == Decimal("2.5")


@pytest.mark.parametrize("command", ["runs", "effects"])
def test_a_list_makes_no_tables_in_the_wrong_database(run, tmp_path, command):
    with closing(sqlite3.connect(tmp_path / "other.db")) as conn:
        conn.execute("create table orders (id)")
        done = run(command, "--database", "sqlite:///other.db")
        assert conn.execute("select name from sqlite_master").fetchall() == [("orders",)]
    assert done.returncode == 1 and "--database" in done.stderr
