"""`Toolbox` inside your own loop on the official `openai` SDK: you keep the loop, and it guards the calls.

Without a provider key:  python examples/offline.py examples/toolbox_loop.py
With one:                start `guarita serve`, set GUARITA_API_KEY, then  python examples/toolbox_loop.py

You are Ana. Try "Cancel order 1042", then the same again, then Bruno's order 2077.
"""

import os

from openai import OpenAI

from guarita import Principal, Toolbox
from guarita.demo.shop import Shop
from guarita.demo.tools import TOOLS

MODEL = os.environ.get("MODEL", "anthropic/claude-sonnet-5.5")

client = OpenAI(
    base_url=os.environ.get("GUARITA_URL", "http://127.0.0.1:8414/v1"), api_key=os.environ["GUARITA_API_KEY"]
)
shop = Shop()
ana = Principal("ana")  # From your login, never from the conversation.


def answer(toolbox: Toolbox, history: list) -> str:
    flow = toolbox.flow(principal=ana, deps=shop, history=history)  # One for each user message.
    for _ in range(8):
        reply = client.chat.completions.create(model=MODEL, messages=history, tools=flow.tools_sync())
        message = reply.choices[0].message
        history.append(message)
        if not message.tool_calls:
            return message.content or ""

        batch = flow.run_sync(reply)  # Validates, authorizes and runs each call, or holds it for a yes.
        batch.add_to(history)
        while batch.pending:  # A yes leads to a new question if the terms have changed meanwhile.
            asked = batch.pending[0]
            decide = toolbox.confirm_sync if input(f"{asked.text} [y/N] ").lower() == "y" else toolbox.decline_sync
            batch = decide(asked.id, principal=ana, deps=shop)
            batch.add_to(history)
    return "Sorry, I could not finish that."


with Toolbox(TOOLS, database="sqlite:///shop.db") as toolbox:
    history = [{"role": "system", "content": f"You are a shop's support assistant. {toolbox.instructions}"}]
    while text := input("You (Enter to quit): ").strip():
        history.append({"role": "user", "content": text})
        print(answer(toolbox, history))

print(f"Refunds: {shop.refund_count}, BRL {shop.refunded}")
