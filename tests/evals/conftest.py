import sys
import textwrap

import pytest

from guarita.cli.commands import app
from guarita.demo import SUITE
from guarita.evals import load_suite
from guarita.testing import FakeProvider

SHOP = """\
tools: guarita.demo.tools:TOOLS
deps: guarita.demo.shop:Shop
principal: ana
cases:
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture(scope="session")
def shop():
    return load_suite(SUITE)


@pytest.fixture
def write_suite(tmp_path):
    """Cases for the shop's tools. Their first line is the file's fifth."""

    def write(cases, head=SHOP):
        path = tmp_path / "suite.yaml"
        path.write_text(head + textwrap.dedent(cases).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def cli(capfd):
    def run(*arguments):
        status = 0
        try:
            app(["eval", *map(str, arguments)])
        except SystemExit as end:
            status = end.code or 0
        return status, *capfd.readouterr()

    return run


@pytest.fixture
def provider(tmp_path):
    """Behind lab/paid, at $1,000 for a million output tokens, and lab/unpriced."""
    with FakeProvider() as fake:
        config = f'[routing]\nretries = 0\n[providers.lab]\nbase_url = "{fake.base_url()}"\n'
        for name, price in (("paid", "price = { input = 0, output = 1000 }"), ("unpriced", "")):
            config += f'[[models."lab/{name}".endpoints]]\nprovider = "lab"\nmodel = "{name}"\n{price}\n'
            config += 'supported_parameters = ["tools", "max_tokens"]\n'
        (tmp_path / "guarita.toml").write_text(config)
        yield fake
