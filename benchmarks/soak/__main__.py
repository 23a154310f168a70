"""The command line of `scripts/bench soak`."""

import argparse
import asyncio
import json
import sys
import time
from pathlib import Path

import aiohttp
import uvloop

from benchmarks import machine, soak
from benchmarks.install import cache
from benchmarks.report import table
from benchmarks.rig import MODELS, Server, bodies, fake_provider, serving, site
from benchmarks.soak import verdicts
from benchmarks.soak.traffic import Traffic
from benchmarks.soak.verdicts import Sample

FILLING = 4000  # Scenes, after which each bounded cache has been filled.
# Stalls end, and reasoning state expires, many times within a run.
SETTINGS = "[routing]\nstall_timeout = 3\nthinking_timeout = 3\n[retention]\nreasoning_hours = 0.05\n"


async def load(server: Server, seconds: float, rate: float) -> tuple[Traffic, list[Sample]]:
    samples, began, process = [], time.monotonic(), server.process
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=5)
    async with aiohttp.ClientSession(f"http://127.0.0.1:{server.port}", connector=connector) as session:
        traffic = Traffic(server, session)
        running = asyncio.create_task(traffic.run(seconds, rate))
        while not running.done() and (now := time.monotonic() - began) < seconds:
            samples.append(Sample(now, process.memory_mb(), process.descriptors(), process.cpu_seconds()))
            if len(samples) % 15 == 0:
                machine.log("{:.0f} s: {:.1f} MB, {} descriptors, {:.0f} s of CPU".format(*samples[-1]))
            await asyncio.sleep(1)
        await running
    return traffic, samples


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench soak", description=soak.__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="(%(default)s)")
    parser.add_argument("--rate", type=float, default=40, help="scenes a second (%(default)s)")
    parser.add_argument("-o", "--out", type=Path, default=cache() / "results", help="(%(default)s)")
    given = parser.parse_args()
    seconds = given.minutes * 60
    if given.rate <= 0 or seconds < FILLING / given.rate + 30:
        parser.error(f"the caches take {FILLING:,} scenes to fill, and 30 s must follow. Raise --minutes or --rate")
    machine.become_load()
    given.out.mkdir(parents=True, exist_ok=True)

    with fake_provider() as fake, site(fake, settings=SETTINGS) as at:
        with serving(at) as server:
            with server.connect() as connection:
                server.ask(connection, bodies.encode(bodies.asking(MODELS["Chat"])))
            greeting = server.process.output.read_text(encoding="utf-8")
            traffic, samples = uvloop.run(load(server, seconds, given.rate))
            checks = [
                ("Each answer was as expected", f"{traffic.wrong.total()} wrong", not traffic.wrong),
                *verdicts.flatness(
                    [each for each in samples if each.seconds >= max(FILLING / given.rate, seconds / 3)]
                ),
                *verdicts.accounts(server, traffic),
                verdicts.closed(server, samples[0]),
            ]
        status, text = server.process.popen.returncode, server.process.output.read_text(encoding="utf-8")
    checks += [verdicts.log(text.removeprefix(greeting)), ("It stops cleanly", f"exit status {status}", status == 0)]

    scenes = ", ".join(f"{count:,} {name.replace('_', '-')}" for name, count in traffic.played.most_common())
    share = (samples[-1].cpu_seconds - samples[0].cpu_seconds) / samples[-1].seconds
    rows = [[name, found.strip(), "yes" if passed else "NO"] for name, found, passed in checks]
    report = f"{table(['Check', 'Found', 'Holds'], rows)}\n\n"
    report += f"{given.minutes:g} minutes at {share:.0%} of a core. Scenes: {scenes}.\n"
    report += "".join(f"\n- **Wrong, {count} times:** {what}\n" for what, count in traffic.wrong.most_common(10))
    files = {"soak.md": report, "soak.json": json.dumps([sample._asdict() for sample in samples]), "soak.log": text}
    for name, content in files.items():
        (given.out / name).write_text(content, encoding="utf-8")
    print(f"\n{report}", flush=True)
    machine.log(f"Wrote {', '.join(files)} in {given.out}")
    return 0 if all(passed for _, _, passed in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
