"""The recorded exchanges, each with the endpoint that it was made with."""

import json
import re
from typing import NamedTuple

import pytest

from tests.dialects.harness import endpoint
from tests.support.shared import SHARED

_SLUGS = {"openai-chat": "openai", "openai-responses": "openai", "gemini": "google", "other-compatible": None}


class Exchange(NamedTuple):
    place: object
    request: dict | None
    status: int
    reply: dict | str


def exchanges(wanted=lambda exchange: True):
    found = []
    for path in sorted(SHARED.glob("recordings/*/*.json")):
        folder = path.parent.name
        dialect = folder if folder in ("anthropic", "gemini", "openai-responses") else "openai-chat"
        if path.name.startswith("responses-api"):
            dialect = "openai-responses"
        for number, item in enumerate(json.loads(path.read_text("utf-8"))["exchanges"]):
            request, response = item["request"], item["response"]
            in_url = re.search(r"/models/([^:/]+):", request["url"] or "")
            model = in_url[1] if in_url else (request["body"] or {}).get("model", "unknown")
            place = endpoint(dialect, _SLUGS.get(folder, folder), model)
            exchange = Exchange(place, request["body"], response["status"], response["body"])
            if wanted(exchange):
                found.append(pytest.param(exchange, id=f"{folder}/{path.stem}#{number}"))
    return found or [pytest.param(None, marks=pytest.mark.skip(reason="../shared/recordings is absent"))]
