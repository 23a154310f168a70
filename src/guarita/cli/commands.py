"""The subcommands. Each is imported only when it runs, so none pays for the others."""

from cyclopts import App

COMMANDS = {
    "serve": "Run the gateway.",
    "demo": "Watch an order-support conversation pass through the gateway.",
    "models": "List the models, their prices and what they support.",
    "keys": "Create, list, limit and revoke API keys.",
    "usage": "Report requests, tokens and cost from the ledger.",
    "check": "Show what each provider would make of your tools.",
    "eval": "Judge models on a suite of cases.",
    "runs": "List and show an agent's runs.",
    "effects": "List effects, and settle those whose outcome is unknown.",
    "db": "Look after the database.",
}

app = App(name="guarita", help="LLM tool calling that works on every provider and does no harm.")
for order, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"guarita.cli.{name}:command", name=name, help=summary, sort_key=order)
