"""A gateway's console, with synthetic traffic on demand."""

import asyncio
import contextlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx

from guarita import Agent, Principal, Proposal, Timing, anyone, tool
from guarita.accounts import replace_admin_token
from guarita.store.database import Database
from guarita.testing import Call, ScriptedModel, each_question
from tests.support.gateway import Gateway, running

HOSTILE = "</textarea></title></pre>\"'><img src=x id=planted onerror=alert(1)><script>alert(2)</script>{{7*7}}"
HOSTILE_MODEL = "acme/../<img/src=x/id=planted>\"'\\$(echo${IFS}ran)`echo`?a=1#b%2F😀"
EXTRA = f"""
[providers.lab]
dialect = "openai-chat"
base_url = "FAKE/lab/v1"

[[models.{json.dumps(HOSTILE_MODEL, ensure_ascii=False)}.endpoints]]
provider = "lab"
model = "odd"
supported_parameters = ["tools", "max_tokens"]
price = {{ input = 1, output = 2 }}

[[models."acme/plain".endpoints]]
provider = "lab"
model = "plain"
supported_parameters = ["max_tokens"]
"""


@dataclass
class Site:
    gateway: Gateway
    db: Database
    admin: str

    @property
    def url(self):
        return self.gateway.url.removesuffix("/v1") + "/console"

    def stranger(self, **headers):
        return httpx.Client(base_url=self.url, headers=headers, verify=False, timeout=30)

    @contextlib.contextmanager
    def logged_in(self):
        """A client whose `form` is what a page's form would send besides its own fields."""
        with self.stranger() as client:
            assert client.post("/login", data={"token": self.admin}).status_code == 303
            client.form = {"form_token": re.search(r'name="form_token" value="(\w+)"', client.get("/keys").text)[1]}
            yield client

    def run(self, order, *, person="ana", confirm=True, breaks=False, settle_after=0):
        """One real run of an agent that shares the database. Returns it and the refunds that it made."""
        made = []

        @tool.write(
            authorize=anyone,
            same_action=["order"],
            propose=lambda order: Proposal(f"Refund {order}", "1250.50", "BRL", recipient=order),
        )
        def refund(order: str) -> str:
            """Refund an order."""
            if breaks:
                raise OSError("The line dropped.")
            made.append(order)
            return "a private result"

        async def converse():
            model = ScriptedModel(each_question(Call("refund", {"order": order}), "A private answer."))
            async with Agent(
                model, tools=[refund], database=self.db, timing=Timing(settle_after=settle_after)
            ) as agent:
                run = await agent.run("A private question", principal=Principal(person))
                if confirm and run.pending:
                    return await agent.confirm(run.pending[0].id, principal=Principal(person))
                return run

        with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop.
            return pool.submit(asyncio.run, converse()).result(), made


@contextlib.contextmanager
def opened(folder, database=None):
    env = {"GUARITA_DATABASE": database} if database else None
    with running(folder, EXTRA, env) as gateway, Database(gateway.config.database) as db:
        yield Site(gateway, db, replace_admin_token(db))
