"""Each snippet is run as a reader would run it."""

import html
import os
import re
import shutil
import subprocess

import pytest

from guarita.console.formats import segment
from guarita.console.snippets import EXAMPLE_TOOL
from guarita.testing import each_question
from tests.console.site import HOSTILE_MODEL
from tests.support.programs import missing

# Stands in for the SDK's import, so that the test needs no npm install.
NODE_CLIENT = """class OpenAI { constructor({ baseURL, apiKey }) { this.chat = { completions: { create: async (body) =>
  (await fetch(`${baseURL}/chat/completions`,
    { method: "POST", headers: { authorization: `Bearer ${apiKey}` }, body: JSON.stringify(body) })).json() } }; } }"""


@pytest.mark.parametrize("language", ["curl", "Python", "TypeScript"])
@pytest.mark.parametrize(
    ("model", "name", "tools"), [(HOSTILE_MODEL, "odd", [EXAMPLE_TOOL]), ("acme/plain", "plain", None)]
)
def test_a_snippet_calls_its_model_whatever_the_id(site, client, monkeypatch, language, model, name, tools):
    page = client.get(f"/models/{segment(model)}").text
    code = html.unescape(re.search(rf'<pre id="snippet-{language}"[^>]*>(.*?)</pre>', page, re.DOTALL)[1])
    site.gateway.fake.play(each_question("Hello."))
    monkeypatch.setenv("GUARITA_API_KEY", site.gateway.key)
    if language == "Python":
        names = {}
        exec(code, names)
        names["client"].close()
    else:
        program, command = "curl", ["sh", "-c", code]
        if language == "TypeScript":
            code = code.replace('import OpenAI from "openai";', NODE_CLIENT)
            program, command = "node", ["node", "--input-type=module", "-e", code]
        if not shutil.which(program):
            missing(f"{program} is not on PATH.")
        subprocess.run(command, check=True, capture_output=True, env=os.environ, timeout=60)
    [sent] = site.gateway.fake.requests
    assert (sent.model, sent.body.get("tools")) == (name, tools)
