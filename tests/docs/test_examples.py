"""Runs the manual's examples against a real gateway, with the fake provider behind it."""

import asyncio
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress

import httpx
import pytest

from guarita.agent import audit
from guarita.config import parse_config
from guarita.demo.loose_ends import leave_loose_ends
from guarita.store.database import Database
from guarita.testing import Call
from tests.support.gateway import function, running
from tests.support.processes import eventually
from tests.support.shared import ROOT, shared_path

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("[eb]*/README.md")])


def blocks(page, *languages):
    found = re.findall(r"(?ms)^( *)```(\w*)\n(.*?)^\1```$", page.read_text("utf-8"))
    return [textwrap.dedent(text) for _, language, text in found if language in languages]


def pages_with(*languages):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, *languages)], ids=lambda page: str(page.relative_to(ROOT))
    )


def obliging(conversation):
    known = {
        "cancel_order": {"order_id": "123", "reason": "late"},
        "order_status": {"order_id": "123"},
        "consultar_status_pedido": {"pedido_id": "123"},
    }
    name = next((name for name in known if name in conversation.tools), None)
    return Call(name, known[name]) if name and not conversation.step else "It has shipped."


def stand_ins(command):
    """For what a reader downloads: a local model, and BFCL's files."""
    command = command.replace("local/smol", "scripted/right")
    return re.sub(r"BFCL_\S+", lambda name: shlex.quote(str(shared_path(f"bfcl/{name[0]}"))), command)


def with_real_ids(command, folder):
    """A synthetic run whose effect is unknown takes the place of RUN and EFFECT."""
    if not re.search(r"\b(RUN|EFFECT)\b", command):
        return command
    with Database(f"sqlite:///{folder / 'guarita.db'}") as db:
        asyncio.run(leave_loose_ends(db, os.urandom(4).hex()))
        with db.snapshot() as conn:
            effect = audit.list_effects(conn, state="unknown")[0]
    return command.replace("RUN", effect.flow).replace("EFFECT", effect.id)


@pytest.fixture
def reader(tmp_path):
    """Runs a command as a reader of the manual would: in a folder with a gateway's files, and its keys set."""
    with running(tmp_path) as gateway:
        gateway.fake.play(obliging)
        env = os.environ | gateway.fake.environment() | {"GUARITA_API_KEY": gateway.key}
        env["PATH"] = f"{os.path.dirname(sys.executable)}{os.pathsep}{env['PATH']}"  # noqa: PTH120

        def run(*command, text, statuses=(0,)):
            (tmp_path / "example").write_text(text.replace("http://127.0.0.1:8414/v1", gateway.url), "utf-8")
            done = subprocess.run(
                [*command, "example"], cwd=tmp_path, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL
            )
            assert done.returncode in statuses and "guarita: " not in done.stderr, (
                f"{text}\n{done.stdout}\n{done.stderr}"
            )
            assert not gateway.fake.refusals
            return done.stdout

        def serve(command):
            """Starts it on a free loopback port, opens the console where it says, and presses Ctrl-C."""
            command = command.replace("0.0.0.0", "127.0.0.1").replace("http://127.0.0.1:4318", gateway.fake.url)
            log = tmp_path / "served"
            words = ["env", *shlex.split(command.removesuffix("&"), comments=True), "--port", "0"]
            with log.open("wb") as out:
                process = subprocess.Popen(words, cwd=tmp_path, env=env, stdout=out, stderr=out, start_new_session=True)
            try:
                ready = re.compile(r"listening on (\S+)/v1|(http\S+)/console")
                eventually(lambda: ready.search(log.read_text()) or process.poll() is not None, 120)
                assert (found := ready.search(log.read_text())), log.read_text()
                assert httpx.get(f"{found[1] or found[2]}/console/login", timeout=120).status_code == 200
                process.send_signal(signal.SIGINT)
                assert process.wait(120) == 0, log.read_text()
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # The group is its own, and holds its workers.
                process.wait()

        run.serve = serve
        yield run


@pages_with("python")
def test_python_examples_run(page, reader):
    output = reader(sys.executable, text="\n".join(blocks(page, "python")))
    if page.name.startswith("README") and page.parent == ROOT:
        assert output.count(" 89.90\n") == 1


@pages_with("sh", "console")
def test_commands_run(page, reader, tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps([function("status", "Use it to look an order up.")]))
    (tmp_path / "suite.yaml").write_text("".join(blocks(page, "yaml")), "utf-8")
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "tools.py").write_text("from guarita.demo.tools import TOOLS as toolbox")
    for line in "".join(blocks(page, "sh", "console")).splitlines():
        command = re.sub(r"^scripts/run ", "guarita ", line.removeprefix("$ "))
        if not re.search(r"(^|=\S+ |\$\()guarita ", command):
            continue
        if {"serve", "--console"}.intersection(shlex.split(command, comments=True)):
            reader.serve(command)
        else:
            # The stand-in model is no good at the evals, and a missed threshold is status 1.
            statuses = (0, 1) if "--min-success" in command else (0,)
            reader("bash", text=with_real_ids(stand_ins(command), tmp_path), statuses=statuses)


@pages_with("toml")
def test_configurations_load(page):
    for text in blocks(page, "toml"):
        assert parse_config(text, env={}, require_keys=False).catalog


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
