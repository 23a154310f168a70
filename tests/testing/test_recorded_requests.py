"""The fake is no stricter than the providers were with real traffic."""

import json
import re

import pytest

from guarita.testing.refusals import Received, Refusal, check
from tests.support.shared import shared_path

FOLDERS = {
    "openai-chat": ("openai", "openai-chat"),
    "openai-responses": ("openai", "openai-responses"),
    "anthropic": ("anthropic", "anthropic"),
    "gemini": ("google", "gemini"),
    "mistral": ("mistral", "openai-chat"),
    "deepseek": ("deepseek", "openai-chat"),
}
# Features that Guarita never uses, and the fake does not know.
OUT_OF_SCOPE = ("responses-api", "stream-server-and-client-tool")


@pytest.mark.parametrize("folder", FOLDERS)
def test_the_fake_gives_each_recorded_request_the_recorded_status(folder):
    wrong, count = [], 0
    for path in sorted(shared_path(f"recordings/{folder}").glob("*.json")):
        for index, exchange in enumerate(json.loads(path.read_text())["exchanges"]):
            body, url = exchange["request"]["body"], exchange["request"]["url"]
            if not body or path.stem.startswith(OUT_OF_SCOPE) or path.stem == "error-400-unknown-model":
                continue
            model = body.get("model") or re.search("models/(.+):", url)[1]
            headers = {"anthropic-version": "2023-06-01"}
            status, reason, count = 200, "", count + 1
            try:
                check(Received(*FOLDERS[folder], model, body, bool(body.get("stream")), headers))
            except Refusal as refusal:
                status, reason = refusal.status, refusal.message
            if status != exchange["response"]["status"]:
                wrong.append(f"{path.stem}[{index}]: {status} {reason}")
    assert count
    assert wrong == []
