"""Runs the manual's examples against a real gateway, with the fake provider behind it."""

import json
import os
import re
import shlex
import subprocess
import sys
import textwrap

import pytest

from guarita.cli.commands import app
from guarita.config import parse_config
from guarita.testing import Call
from tests.support.gateway import function, running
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

        yield run


@pages_with("python")
def test_python_examples_run(page, reader):
    output = reader(sys.executable, text="\n".join(blocks(page, "python")))
    if page.name.startswith("README") and page.parent == ROOT:
        assert output.count(" 89.90\n") == 1


@pages_with("sh", "console")
def test_commands_run(page, reader, tmp_path):
    """Servers, and commands with a placeholder, are only parsed here. Their own tests run them."""
    (tmp_path / "tools.json").write_text(json.dumps([function("status", "Use it to look an order up.")]))
    (tmp_path / "suite.yaml").write_text("".join(blocks(page, "yaml")), "utf-8")
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "tools.py").write_text("from guarita.demo.tools import TOOLS as toolbox")
    for line in "".join(blocks(page, "sh", "console")).splitlines():
        if found := re.search(r"(?:^|^\$ |=\S+ )(guarita .*)", line):
            words = shlex.split(found[1].partition(" <")[0].removesuffix("&"), comments=True)
            app.parse_args(words[1:], exit_on_error=False)
            if not {"serve", "--console", "RUN", "EFFECT"}.intersection(words):
                # The stand-in model is no good at the evals, and a missed threshold is status 1.
                reader("bash", text=stand_ins(found[1]), statuses=(0, 1) if "--min-success" in words else (0,))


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
