"""A first request to a model, to copy."""

import json
import shlex
from textwrap import indent
from typing import Any

EXAMPLE_QUESTION = "Where is order 1042?"
EXAMPLE_TOOL = {
    "type": "function",
    "function": {
        "name": "order_status",
        "description": "Look up an order. Use it when the customer asks where one is.",
        "parameters": {
            "type": "object",
            "properties": {"order_id": {"type": "string", "description": "The order's number.", "maxLength": 20}},
            "required": ["order_id"],
            "additionalProperties": False,
        },
    },
}
_WIDTH = 56


def snippets(url: str, model: str, *, tools: bool) -> dict[str, str]:
    """By language. Whatever the address and the id hold stays inside a string."""
    question = EXAMPLE_QUESTION if tools else "Hello"
    body: dict[str, Any] = {"model": model, "messages": [{"role": "user", "content": question}]}
    body |= {"tools": [EXAMPLE_TOOL]} if tools else {}
    shown = "tool_calls" if tools else "content"
    arguments = "".join(f"{name}={write(value, '    ', python=True)},\n" for name, value in body.items())
    return {
        "curl": (
            f"curl {shlex.quote(f'{url}/chat/completions')} \\\n"
            '  -H "Authorization: Bearer $GUARITA_API_KEY" \\\n'
            '  -H "Content-Type: application/json" \\\n'
            f"  -d {shlex.quote(write(body))}"
        ),
        "Python": (
            "import os\n\nfrom openai import OpenAI\n\n"
            f'client = OpenAI(base_url={write(url)}, api_key=os.environ["GUARITA_API_KEY"])\n'
            f"reply = client.chat.completions.create(\n{indent(arguments, '    ')})\n"
            f"print(reply.choices[0].message.{shown})"
        ),
        "TypeScript": (
            'import OpenAI from "openai";\n\n'
            f"const client = new OpenAI({{ baseURL: {write(url)}, apiKey: process.env.GUARITA_API_KEY }});\n"
            f"const reply = await client.chat.completions.create({write(body)});\n"
            f"console.log(reply.choices[0].message.{shown});"
        ),
    }


def write(value: Any, step: str = "  ", *, python: bool = False) -> str:
    """JSON, or Python's spelling of it, with each part that is short on one line."""
    if not isinstance(value, dict | list):
        return repr(value) if python and isinstance(value, bool) else json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        (opening, closing), parts = (
            ("{", "}"),
            [f"{write(k)}: {write(v, step, python=python)}" for k, v in value.items()],
        )
    else:
        (opening, closing), parts = ("[", "]"), [write(each, step, python=python) for each in value]
    if len(line := ", ".join(parts)) <= _WIDTH and "\n" not in line:
        return f"{opening}{line}{closing}"
    return "\n".join([opening, indent(",\n".join(parts), step), closing])
