"""The callers. Each scene is one thing that a client or a provider does, and checks the answer that it gets."""

import asyncio
import random
import re
import socket
import struct
from collections import Counter
from decimal import Decimal

import aiohttp

from benchmarks import script
from benchmarks.gateway.bodies import Json
from benchmarks.machine import BenchError
from benchmarks.rig import COMPLETIONS, MODELS, REASONERS, Server, bodies
from benchmarks.rig.provider import FAULTS
from guarita.wire.money import Picos

STAGES = ("connected", "headers", "body", "sent", "waiting", "streaming")
PATIENCE = 60
MOST_OPEN = 500


class Traffic:
    def __init__(self, server: Server, session: aiohttp.ClientSession) -> None:
        self.server, self.session, self.chance = server, session, random.Random(1)
        self.seen: dict[str, Picos | None] = {}  # Each generation's id, and its cost if the client was told.
        self.played: Counter[str] = Counter()
        self.wrong: Counter[str] = Counter()

    async def run(self, seconds: float, rate: float) -> None:
        weights = {self.answer: 6, self.reasoning: 4, self.hang_up: 4, self.fault: 4, self.correction: 1, self.bad: 3}
        loop, places = asyncio.get_running_loop(), asyncio.Semaphore(MOST_OPEN)

        async def play(scene) -> None:
            self.played[scene.__name__] += 1
            try:
                await asyncio.wait_for(scene(), PATIENCE)
            except (BenchError, OSError, aiohttp.ClientError) as error:
                self.wrong[f"{scene.__name__}: {error!r}"] += 1
            finally:
                places.release()

        began = loop.time()
        async with asyncio.TaskGroup() as scenes:
            for number in range(int(seconds * rate)):
                await asyncio.sleep(began + number / rate - loop.time())
                if loop.time() > began + seconds:
                    break
                await places.acquire()
                scenes.create_task(play(*self.chance.choices(list(weights), list(weights.values()))))

    def request(self, models: dict[str, str] = MODELS, *, strict: bool | None = None, **wishes: object) -> Json:
        """Its tools, and a pattern in them, are new to the server."""
        chance, new = self.chance, script.new_ticket("soak")
        tools = bodies.tools(3, new=new, strict=chance.random() < 0.3 if strict is None else strict)
        tools[2]["function"]["parameters"]["properties"]["reference"]["pattern"] = f"^({new}|[a-z]{{1,40}})-[0-9]+$"
        model = chance.choice(list(models.values()))
        return bodies.asking(model, tools=tools, stream=chance.random() < 0.5, wishes=wishes)

    async def post(self, body: bytes, *expected: int, key: str | None = None) -> list[Json]:
        headers = {"authorization": f"Bearer {self.server.site.key if key is None else key}"}
        async with self.session.post(COMPLETIONS, data=body, headers=headers) as reply:
            parts = bodies.chunks(await reply.read())
        error = parts[-1].get("error", {})
        usage = parts[-1].get("usage") or error.get("metadata", {}).get("usage")
        if generation := reply.headers.get("x-generation-id"):
            self.seen[generation] = usage and round(Decimal(str(usage["cost"])) * 10**12)
        if reply.status not in expected or (reply.status != 200 and not error):
            raise BenchError(f"it answered {reply.status}, not {expected}: {error.get('message')}")
        return parts

    async def turn(self, body: Json, ticket: str) -> Json:
        return bodies.checked(await self.post(bodies.encode(body, ticket), 200), ticket)

    async def answer(self) -> None:
        body = self.request(text=400) if self.chance.random() < 0.5 else self.request()
        await self.turn(body, script.new_ticket("soak"))

    async def reasoning(self) -> None:
        """Long thoughts fill the state's cache. They are not streamed, which would be most of the server's work."""
        long, ticket = self.chance.random() < 0.6, script.new_ticket("soak")
        body = self.request(REASONERS, thoughts=120_000 if long else 300)
        body |= {"reasoning": {"effort": "low", "summary": "auto"}, "stream": not long}
        await self.turn(bodies.with_result(body, await self.turn(body, ticket)), ticket)

    async def correction(self) -> None:
        """Told that its call broke a strict schema, the fake answers in text."""
        parts = await self.post(bodies.encode(self.request(strict=True, history="not a boolean")), 200)
        if parts[-1].get("guarita", {}).get("attempts") != 2 or "not a boolean" in str(parts):
            raise BenchError("an invalid strict call was not corrected")

    async def fault(self) -> None:
        kind, late = self.chance.choice(FAULTS), self.chance.random() < 0.5
        status = self.chance.choice((400, 401, 404, 429, 500, 503, 529))
        body = self.request(fault=kind, late=late, status=status)
        if self.chance.random() < 0.3:
            body["models"] = [self.chance.choice(list(MODELS.values()))]
        expected = (200,) if kind == "slow" else (200, 400, 404, 429, 502, 503, 504)
        parts = await self.post(bodies.encode(body), *expected)
        if ("error" in parts[-1]) == (kind == "slow"):
            raise BenchError(f"`{kind}` from {body['model']} ended {'in an' if kind == 'slow' else 'with no'} error")

    async def bad(self) -> None:
        body = self.request()
        good = bodies.encode(body)
        orphan = {"role": "tool", "tool_call_id": script.new_ticket("soak"), "content": "ok"}
        unresolved = {"type": "function", "function": {"name": "f", "parameters": {"$ref": "#/$defs/none"}}}
        key, sent, status = self.chance.choice(
            [
                (f"{self.server.site.key[:-8]}{self.chance.getrandbits(32):08x}", good, 401),
                ("", good, 401),
                (None, good[: self.chance.randrange(len(good))], 400),
                (None, self.chance.randbytes(200), 400),
                (None, bodies.encode(body | {"temprature": 1}), 400),
                (None, bodies.encode(body | {"messages": [orphan]}), 400),
                (None, bodies.encode(body | {"tools": [unresolved]}), 400),
                (None, bodies.encode(body | {"model": script.new_ticket("soak")}), 400),
            ]
        )
        await self.post(sent, status, key=key)

    async def hang_up(self) -> None:
        stage = self.chance.choice(STAGES)
        body = self.request(text=400) if stage == "sent" else self.request(fault="slow", text=400)
        sent = bodies.encode(body | ({"stream": True} if stage == "streaming" else {}))
        head = self.server.head(f"content-length: {len(sent)}")
        upto = {"connected": 0, "headers": len(head) // 2, "body": len(head) + len(sent) // 2}.get(stage)
        reader, writer = await asyncio.open_connection("127.0.0.1", self.server.port)
        try:
            writer.write((head + sent)[:upto])
            if stage == "streaming":
                if not (found := re.search(rb"x-generation-id: (\S+)", await reader.readuntil(b"\r\n\r\n"))):
                    raise BenchError("a stream began with no generation id")
                self.seen[found[1].decode()] = None
            # Each wait spans its whole stage, so that some hang-ups meet the end of the reply and the ledger's write.
            await asyncio.sleep(self.chance.uniform(0, {"waiting": 0.25, "streaming": 1.3}.get(stage, 0.01)))
            if self.chance.random() < 0.5:  # A reset, as from a killed client, in place of an orderly close.
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        finally:
            writer.close()
