"""The plain four-step tool loop, on the official `openai` SDK, through the gateway.

Without a provider key:  python examples/offline.py examples/gateway_loop.py
With one:                start `guarita serve`, set GUARITA_API_KEY, then  python examples/gateway_loop.py

Set MODEL to any model in `guarita models`: nothing else changes.
"""

import json
import os

from openai import OpenAI

MODEL = os.environ.get("MODEL", "anthropic/claude-sonnet-5.5")
ORDERS = {"1041": {"status": "shipped", "tracking": "BR481516234"}}

# 1. Describe the tools.
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "order_status",
            "description": "Look up an order's status and tracking code.",
            "parameters": {
                "type": "object",
                "properties": {"order_id": {"type": "string"}},
                "required": ["order_id"],
                "additionalProperties": False,
            },
            "strict": True,  # The gateway returns only calls that fit this schema.
        },
    }
]


def order_status(order_id: str) -> dict[str, str]:
    return ORDERS.get(order_id, {"error": "not_found"})


client = OpenAI(
    base_url=os.environ.get("GUARITA_URL", "http://127.0.0.1:8414/v1"), api_key=os.environ["GUARITA_API_KEY"]
)
messages = [{"role": "user", "content": "Where is order 1041?"}]

for _ in range(8):
    # 2. The model answers or asks for calls. Send `tools` every time.
    [choice] = client.chat.completions.create(model=MODEL, messages=messages, tools=TOOLS).choices
    messages.append(choice.message)
    if choice.finish_reason != "tool_calls":
        print(choice.message.content)
        break
    for call in choice.message.tool_calls:
        # 3. Your code runs each call. The gateway never does.
        result = order_status(**json.loads(call.function.arguments))
        print(f"{call.function.name}({call.function.arguments}) -> {result}")
        # 4. Each result goes back under its call's id.
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
else:
    print("No answer after 8 steps.")
