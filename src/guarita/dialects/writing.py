"""What every dialect's writer shares."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from guarita.catalog.rules import Rules
from guarita.dialects.base import Prompt
from guarita.wire.errors import invalid

_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)(?:;[\w-]+=[^;,]{0,100}){0,8};base64,", re.I)
_encode = msgspec.json.Encoder().encode


def encode(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        raise invalid("The request holds text that is not valid Unicode (half of a surrogate pair).") from None


def json_headers(**others: str | None) -> dict[str, str]:
    named = {name.replace("_", "-"): value for name, value in others.items() if value}
    return {"content-type": "application/json", **named}


def settings_of(prompt: Prompt, rules: Rules, names: Mapping[str, str]) -> dict[str, Any]:
    """The settings that the endpoint takes, under its own `names` where they differ."""
    refused = rules.unsupported_settings
    return {names.get(name, name): value for name, value in prompt.settings.items() if name not in refused}


def inline_image(url: str) -> tuple[str, str] | None:
    """The media type and base64 text of a data URL. None for a link, which is passed on and never fetched."""
    if url[:5].lower() != "data:":
        return None
    if not (match := _DATA_URL.match(url)):
        raise invalid("An image's data URL must start like `data:image/png;base64,`.", "messages")
    return match[1].lower().replace("image/jpg", "image/jpeg"), url[match.end() :]
