"""The four-step loop with the official SDK for Node."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.conformance.shop import ANSWER, FIRST, GENERATIONS, QUESTION, SCRIPT, SECOND, TOOLS
from tests.support.programs import missing

PROJECT = Path(__file__).with_name("node")


@pytest.fixture(scope="module")
def node():
    if not (shutil.which("node") and shutil.which("npm")):
        missing("Node and npm are not installed")
    if not (PROJECT / "node_modules/openai").exists():
        install = subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], cwd=PROJECT, capture_output=True, text=True)
        if install.returncode:
            missing(f"npm could not install the OpenAI SDK: {install.stderr[-300:]}")
    return shutil.which("node")


def test_the_loop_runs_on_every_generation(gateway, node):
    gateway.fake.play(SCRIPT)
    job = {"baseURL": gateway.url, "apiKey": gateway.key, "models": GENERATIONS, "tools": TOOLS, "question": QUESTION}
    outcomes = json.loads(subprocess.check_output([node, "loop.js", json.dumps(job)], cwd=PROJECT))
    right = {"calls": [list(call) for call in FIRST + SECOND], "answer": ANSWER, "priced": True}
    assert outcomes == {f"{model} {way}": right for model in GENERATIONS for way in ("plain", "streamed")}
