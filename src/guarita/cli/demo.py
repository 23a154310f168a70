"""`guarita demo`."""

import asyncio
import json
import logging
import signal
import sys
import textwrap
from collections.abc import AsyncIterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators
from rich.console import Console
from rich.text import Text

from guarita.agent.events import CallFinished, RunEvent, RunFinished
from guarita.agent.runs import Run
from guarita.cli.options import Flag
from guarita.cli.output import printable
from guarita.config import Config, load_config
from guarita.demo.loose_ends import leave_loose_ends
from guarita.demo.scenes import SCENES
from guarita.demo.shop import Shop
from guarita.demo.stage import SCRIPTED, Stage, default_model, staged
from guarita.tools.context import Principal
from guarita.tools.records import Call, Confirmation

_TENANT = "demo-shop"
_WIDTH = 110
_LONGEST = 600  # Of anything that a model wrote.


def command(
    *,
    model: str | None = None,
    config: Path | None = None,
    language: Literal["en", "pt"] = "en",
    console: Flag = False,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 0,
) -> None:
    """Watch an order-support conversation pass through the gateway.

    It needs no key, and leaves no files.

    Parameters
    ----------
    model
        The model to talk to. The default is one of a provider whose key is set, or else a scripted one.
    config
        The configuration file, for its providers and models. Its database is not touched.
    language
        The customer's language.
    console
        Keep serving afterwards, so that you can look at the traffic in the console.
    port
        The gateway's port on loopback. 0 picks a free one.
    """
    settings = load_config(config)
    model = model or default_model(settings, keyless=config is not None)
    if model is not None:
        from guarita.evals.models import require_usable

        require_usable(settings, model)
    logging.getLogger("guarita").addHandler(logging.NullHandler())  # What goes wrong is shown in its place.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's `&` leaves it ignored.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # So the database is deleted.
    with suppress(KeyboardInterrupt):
        asyncio.run(_demo(settings, model, language, console, port))


async def _demo(config: Config, model: str | None, language: str, console: bool, port: int) -> None:
    async with staged(config, model, port) as stage:
        show = _Show(stage, Principal("ana", tenant=_TENANT, language=language))
        await show.play()
        if console:
            await leave_loose_ends(stage.database, _TENANT)
            show.invite()
            await asyncio.Event().wait()


class _Show:
    def __init__(self, stage: Stage, customer: Principal) -> None:
        self._stage, self._customer, self._shop = stage, customer, Shop()
        self._out = Console(highlight=False)
        self._out.width = min(self._out.width, _WIDTH) if self._out.is_terminal else _WIDTH
        self._runs: list[Run] = []
        self._confirmed: list[Confirmation] = []

    async def play(self) -> None:
        stage = self._stage
        self._heading("Guarita: the model proposes, deterministic code decides")
        self._line("gateway", f"{stage.url}, with a temporary database")
        if stage.model == SCRIPTED:
            advice = "Set a key such as OPENAI_API_KEY, or pass --model, for a real one."
            self._line("model", f"This model is scripted, and its prices are made up. {advice}", "yellow")
        else:
            self._line("model", stage.model)
        for number, scene in enumerate(SCENES, 1):
            self._heading(f"{number}. {scene.title}")
            if scene is SCENES[-1] and self._confirmed:
                await self._confirm_again(self._confirmed[-1])
            await self._say(scene.portuguese if self._customer.language == "pt" else scene.english)
        self._receipt()

    def invite(self) -> None:
        self._heading("The gateway is still serving. Ctrl-C stops it and deletes its database")
        self._line("", "Two more scripted runs have left a confirmation waiting and an effect to settle, under Runs.")
        self._line("console", f"{self._stage.url.removesuffix('/v1')}/console", "bold")
        self._line("admin token", self._stage.admin_token, "bold")
        self._line("API key", self._stage.key)

    async def _say(self, message: str) -> None:
        agent, customer, shop = self._stage.agent, self._customer, self._shop
        self._line("Ana", message, "bold cyan")
        # A conversation that a model has filled up or derailed would spoil the scenes that follow.
        conversation = next((run.conversation for run in self._runs[-1:] if run.status != "stopped"), None)
        run = await self._follow(agent.stream(message, principal=customer, deps=shop, conversation=conversation))
        while run.pending:
            asked = run.pending[0]
            self._line("confirm?", asked.text, "bold yellow")
            # She says yes only to what she asked for, whatever the model has proposed.
            wanted = asked.arguments.get("pedido_id") == "1042" and "1042" in message
            self._line("Ana", "[presses Confirm]" if wanted else "[presses Decline: she did not ask for this]", "cyan")
            if wanted:
                self._confirmed.append(asked)
            decide = agent.stream_confirm if wanted else agent.stream_decline
            run = await self._follow(decide(asked.id, principal=customer, deps=shop), asked.call_id)
        self._runs.append(run)
        if run.error is not None and run.reason in ("model_unavailable", "model_error"):
            raise run.error
        self._line("assistant", _short(run.text), "bold")
        if run.reason:
            self._line("stopped", f"The runtime ended this run: {run.reason}.", "red")
        elif not run.calls:
            self._line("", "The model called no tool, so it neither looked up nor changed anything.", "yellow")
        requests = (f"{step.tokens.prompt:,} in + {step.tokens.completion:,} out" for step in run.steps)
        self._line("cost", f"{_money(run.cost)} (tokens of each request: {', '.join(requests)})", "dim")

    async def _confirm_again(self, asked: Confirmation) -> None:
        self._line("Ana", "[presses the same Confirm button again]", "cyan")
        before = self._shop.refund_count
        await self._stage.agent.confirm(asked.id, principal=self._customer, deps=self._shop)
        self._line("result", f"Answered from the record. New refunds: {self._shop.refund_count - before}.", "green")

    async def _follow(self, events: AsyncIterator[RunEvent], shown: str | None = None) -> Run:
        async for event in events:
            if isinstance(event, CallFinished):
                self._call(event.call, announce=event.call.id != shown)
            elif isinstance(event, RunFinished):
                run = event.run
        return run

    def _call(self, call: Call, *, announce: bool) -> None:
        if announce:
            arguments = "(unreadable arguments)" if call.arguments is None else _compact(call.arguments)
            self._line("call", _short(f"{call.tool} {arguments}"), "magenta")
        if call.outcome == "ok":
            self._line("result", ("(already done) " if call.repeat else "") + _compact(call.data), "green")
        elif call.outcome != "needs_confirmation":
            self._line("refused", _short(f"{call.outcome}: {json.loads(call.content)['message']}"), "red")

    def _receipt(self) -> None:
        shop, runs = self._shop, self._runs
        self._heading("What really happened, from the shop's own books")
        calls = [call for run in runs for call in run.calls]
        refunds = ", ".join(f"BRL {refund.amount} for order {refund.order}" for refund in shop.refunds)
        costs = [run.cost for run in runs if run.cost is not None]
        total = _money(sum(costs, Decimal(0)) if len(costs) == len(runs) else None)
        self._line("refunds", f"{shop.refund_count}" + (f" ({refunds})" if refunds else ""), "bold green")
        self._line("calls", f"{len(calls)} proposed, {sum(call.executed for call in calls)} run")
        self._line("cost", f"{total}, over {sum(len(run.steps) for run in runs)} requests through the gateway")
        self._line("next", "guarita demo --console   or   guarita eval shop --model scripted/right", "dim")

    def _heading(self, text: str) -> None:
        self._out.print(Text(f"\n{text}", "bold"))

    def _line(self, label: str, text: str, style: str = "") -> None:
        encoding = sys.stdout.encoding or "utf-8"
        text = printable(text).encode(encoding, "replace").decode(encoding)
        # Long words stay whole, so that a token or a URL can be copied.
        lines = textwrap.wrap(text, max(30, self._out.width - 13), break_long_words=False, break_on_hyphens=False)
        for number, line in enumerate(lines):
            self._out.print(Text.assemble((f"{'' if number else label:>11}  ", "dim"), (line, style)), soft_wrap=True)


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]} [and {len(text) - _LONGEST:,} more characters]"


def _money(cost: Decimal | None) -> str:
    return "price unknown" if cost is None else f"${cost:f}"
